"""Fetch an archive once, and prove that it is the right one.

The step's output is a checksum file beside the archive, not the archive. Snakemake deletes a
job's outputs before it runs, and must never delete a large download or a hand-placed file.
"""

import shutil
from pathlib import Path

import requests

from secondsight.data.sources import web
from secondsight.runtime.errors import UserError, listing
from secondsight.runtime.files import file_digest, read_json
from secondsight.runtime.progress import track


def download(
    archive: Path,
    sources: list[str],
    checksum: str | None,
    verified: Path,
    manifest: Path | None = None,
) -> None:
    """Try each source, a URL or a folder, until `archive` has the checksum (or the manifest's)."""
    checksum = read_json(manifest)[archive.name] if manifest else checksum
    assert checksum is not None
    if manifest and archive.exists() and _mismatch(archive, checksum):
        archive.unlink()  # a copy of data that has been generated anew
    if not archive.exists():
        _fetch(archive, sources, checksum)
    elif problem := _mismatch(archive, checksum):
        raise UserError(f"{archive} {problem}. Replace it, or remove it to download it again.")
    verified.write_text(f"{checksum}\n")


def archive_of(verified: Path) -> Path:
    archive = verified.with_suffix("")
    if not archive.exists():
        raise UserError(f"{archive} is gone. Put it back, or remove {verified} to download it.")
    return archive


def _fetch(archive: Path, sources: list[str], checksum: str) -> None:
    partial = archive.with_name(f".download-{archive.name}")
    failures = []
    for source in sources:
        place = f"{source.rstrip('/')}/{archive.name}"
        try:
            if web.is_url(place):
                _resume(place, partial)
            else:
                shutil.copyfile(Path(place).expanduser(), partial)
        except (requests.RequestException, FileNotFoundError, UserError) as error:
            failures.append(f"{place}: {_reason(error)}")
            continue
        if problem := _mismatch(partial, checksum):
            failures.append(f"{place} {problem}")
            partial.unlink()
            continue
        partial.replace(archive)
        return
    heading = f"{archive.name} could not be fetched. You can put it in {archive.parent} by hand."
    raise UserError(listing(heading, failures))


@web.patiently
def _resume(url: str, partial: Path) -> None:
    held = partial.stat().st_size if partial.exists() else 0
    try:
        response = web.get(url, held)
    except requests.HTTPError as error:
        if web.status_of(error) == 416:  # nothing lies beyond what is held
            return
        raise
    with response:
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise UserError("the server sent a web page in place of the file")
        held = held if response.status_code == 206 else 0
        total = held + int(response.headers.get("Content-Length", 0))
        name = url.rpartition("/")[2]
        with (
            partial.open("ab" if held else "wb") as file,
            track(None, name, initial=held, total=total, unit="B", unit_scale=True) as bar,
        ):
            for block in response.iter_content(2**16):
                bar.update(file.write(block))


def _mismatch(path: Path, checksum: str) -> str | None:
    algorithm = checksum.partition(":")[0]
    found = f"{algorithm}:{file_digest(path, algorithm)}"
    if found == checksum:
        return None
    return f"has the wrong checksum ({path.stat().st_size:,} bytes, {found}; expected {checksum})"


def _reason(error: Exception) -> str:
    if isinstance(error, requests.RequestException):
        status = web.status_of(error)
        return f"HTTP {status}" if status else f"no complete answer ({type(error).__name__})"
    return "no such file" if isinstance(error, FileNotFoundError) else str(error)
