"""Images sorted into one folder a class, on disk or inside an archive."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from secondsight.data import store
from secondsight.data.sources.catalogue import ClassArchive
from secondsight.data.sources.download import archive_of
from secondsight.data.sources.folders import image_files, normal
from secondsight.data.sources.layout import require_folder
from secondsight.io import images
from secondsight.runtime.errors import UserError, reading, refuse_if_any
from secondsight.runtime.files import is_clutter
from secondsight.runtime.parallel import each

_PARTS = {"train", "val", "valid", "validation", "test"}


def ingest_folder(folder: Path, size: int, prepared: Path) -> None:
    problems: list[str] = []
    files = classify_files(folder, problems)
    store.write(prepared, read_files(folder, files, size, problems), len(files), {})
    refuse_if_any(f"{folder} needs these changes:", problems)


def classify_files(folder: Path, problems: list[str]) -> dict[Path, dict[str, str]]:
    """Each image's `label`, and its `part` if the folder comes split into train and test."""
    require_folder(folder)
    places = {path: path.relative_to(folder).parts for path in image_files(folder)}
    tops = {parts[0].lower() for parts in places.values() if len(parts) > 1}
    is_split = "train" in tops and tops <= _PARTS
    inner = {parts[:2] for parts in places.values() if len(parts) > 2}
    is_nested = all(len(parts) != 2 for parts in places.values())
    if not is_split and is_nested and len({name for _, name in inner}) < len(inner):
        raise UserError(
            f"The folders in {folder} ({', '.join(sorted(tops))}) share subfolder names, so they "
            "may be parts of a split or classes. Name the parts train, val and test, or put each "
            "class's images directly in its folder."
        )
    files = {}
    for path, parts in places.items():
        if len(parts) > 1 + is_split:
            files[path] = {"label": normal(parts[is_split])}
            if is_split and len(tops) > 1:
                # A validation folder is scored if there is no test folder, and else trained on.
                scored = {"test"} if "test" in tops else tops - {"train"}
                files[path]["part"] = "test" if parts[0].lower() in scored else "train"
        elif path.suffix.lower() in images.SUFFIXES:
            problems.append(f"{path} is in no class folder.")
    trained = {facts["label"] for facts in files.values() if facts.get("part", "train") == "train"}
    untrained = {facts["label"] for facts in files.values()} - trained
    problems += [f"The class `{label}` has no image under train." for label in sorted(untrained)]
    if len(trained) < 2:
        problems.append(f"{folder} needs one subfolder of images a class, and two classes or more.")
    return files


def read_files(
    folder: Path, files: dict[Path, dict[str, str]], size: int, problems: list[str]
) -> Iterator[store.Item]:
    def read(path: Path) -> store.Item:
        rgb = images.read_rgb(path)
        name = normal(path.relative_to(folder).as_posix())
        return store.Item.resized(
            name, (size, size), rgb, None, None, pixel_size=rgb.size, **files[path]
        )

    return each(read, files, problems)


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
            and PurePosixPath(name).suffix.lower() in images.SUFFIXES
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
            rgb, label = images.read_rgb(name, content), name.partition("/")[0]
            return store.Item.resized(name, (size, size), rgb, None, None, label=label, **facts)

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
        if size > images.MAX_BYTES:
            raise UserError(f"{archive} is refused: its member {name} is over the limit of 1 GiB.")
    return {name: partial(read, name) for name in sizes}
