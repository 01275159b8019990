"""The public classification sets, read straight from their archives."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from secondsight.data import store
from secondsight.data.sample import Sample
from secondsight.data.sources.catalogue import ClassArchive
from secondsight.data.sources.download import archive_of
from secondsight.io.formats import SUFFIXES
from secondsight.io.raster import MAX_BYTES
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError, reading, refuse_if_any
from secondsight.runtime.files import is_clutter
from secondsight.runtime.parallel import each


def ingest_archive(
    verified: Path,
    layout: ClassArchive,
    size: int,
    official_split: bool,
    prepared: Path,
    lists: list[Path] | None = None,
) -> None:
    archive, problems = archive_of(verified), list[str]()
    with _open_archive(archive) as members:
        wanted = {
            name: "/".join(parts[-2:])
            for name in members
            if "/".join((parts := PurePosixPath(name).parts)[:-2]).endswith(layout.root)
            and not any(map(is_clutter, parts))
            and PurePosixPath(name).suffix.lower() in SUFFIXES
        }
        parts_by_name = {}
        if official_split:
            texts = members | {path.stem: archive_of(path).read_bytes for path in lists or []}
            parts_by_name = _official_parts(layout, texts)
            wanted = {member: name for member, name in wanted.items() if name in parts_by_name}
            problems += [f"{name} is missing." for name in parts_by_name.keys() - wanted.values()]
        if not wanted:
            raise UserError(f"{archive} holds no image under {layout.root}/<class>/.")

        def decode(member: tuple[str, bytes]) -> store.Item:
            name, content = member
            facts = {"part": parts_by_name[name]} if official_split else {}
            sample, label = Sample(name, Reading().image(name, content)), name.partition("/")[0]
            return store.Item.of(sample, (size, size), "depth", label=label, **facts)

        # Read in the archive's own order: going back in a .tar.gz unpacks it from the start.
        contents = ((name, members[member]()) for member, name in wanted.items())
        store.write(prepared, each(decode, contents, problems), len(wanted), {})
    refuse_if_any(f"{archive} is damaged:", problems)


def _official_parts(layout: ClassArchive, texts: dict[str, Callable[[], bytes]]) -> dict[str, str]:
    return {
        line.strip(): part
        for part, names in (("train", layout.train_lists), ("test", layout.test_lists))
        for name in names
        for line in texts[name]().decode().splitlines()
        if line.strip()
    }


@contextmanager
def _open_archive(path: Path) -> Iterator[dict[str, Callable[[], bytes]]]:
    """Member name → a function that reads it. Nothing is unpacked to disk."""
    with reading(path, zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as zipped:
                sizes = {info.filename: info.file_size for info in zipped.infolist()}
                yield _checked(path, sizes, zipped.read)
        else:
            with tarfile.open(path) as tar:
                infos = {info.name: info for info in tar if info.isfile()}
                sizes = {name: info.size for name, info in infos.items()}
                yield _checked(path, sizes, lambda name: tar.extractfile(infos[name]).read())  # type: ignore[union-attr]


def _checked(
    archive: Path, sizes: dict[str, int], read: Callable[[str], bytes]
) -> dict[str, Callable[[], bytes]]:
    for name, size in sizes.items():
        if name.startswith("/") or ".." in name.replace("\\", "/").split("/"):
            raise UserError(f"{archive} is refused: its member {name} points outside its folder.")
        if size > MAX_BYTES:
            raise UserError(f"{archive} is refused: its member {name} is over the limit of 1 GiB.")
    return {name: partial(read, name) for name in sizes}
