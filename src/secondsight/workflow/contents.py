"""Digests of files and folders by content, hashed again only when their metadata moves."""

from contextlib import suppress
from pathlib import Path

from secondsight.runtime.errors import reading
from secondsight.runtime.files import (
    CACHE,
    digest,
    file_digest,
    read_json,
    visible_files,
    write_json,
)

_WORTH_REMEMBERING = 2**20


def content_digest(path: Path) -> str | None:
    """None if there is nothing at `path`. A folder's covers its files' names and contents."""
    if not path.exists():
        return None
    if path.is_file() and path.stat().st_size < _WORTH_REMEMBERING:
        return _read(path)
    memo = CACHE / "digests" / f"{digest(str(path))}.json"
    before, now = {}, dict[str, list]()
    with suppress(OSError, ValueError):
        before = read_json(memo)
    for file in [path] if path.is_file() else visible_files(path):
        name, status = file.relative_to(path).as_posix(), file.stat()
        # The change time catches an edit that puts the modification time back.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        known_stamp, known = before.get(name, (None, None))
        now[name] = [stamp, known if known_stamp == stamp else _read(file)]
    if now != before:
        with suppress(OSError):
            write_json(memo, now)
    return now["."][1] if path.is_file() else digest({name: each[1] for name, each in now.items()})


def _read(path: Path) -> str:
    with reading(path, OSError):
        return file_digest(path)
