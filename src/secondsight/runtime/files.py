"""Writing files whole, and naming things by their content."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from secondsight.runtime.errors import UserError, reading

CACHE = Path("cache")
"""Everything under it can be recomputed, so DVC leaves it out."""
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "lost+found", "@eadir", "$recycle.bin"}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A name may have 255 bytes, so a long one gives way to its digest.
    name = path.name if len(os.fsencode(path.name)) < 200 else digest(path.name) + path.suffix[:9]
    scratch = path.with_name(f".partial-{os.getpid()}-{name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that operating systems leave among people's images."""
    return name.startswith(".") or name.lower() in _CLUTTER


def is_folder(path: Path) -> bool:
    """A link that leads nowhere is an error, so that an unplugged disk is not taken for no data."""
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to {path.readlink()}, which is not there.")
    return path.is_dir()


def require_folder(folder: Path) -> None:
    if not is_folder(folder):
        raise UserError(f"The folder {folder} is missing.")


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _visible(folder) if entry.is_dir()]


def visible_files(folder: Path) -> list[Path]:
    """Every file at any depth, in order. What cannot be listed is an error."""

    def walk(parent: Path, above: set[Path]) -> Iterator[Path]:
        if (real := parent.resolve()) not in above:
            for entry in _visible(parent):
                path = parent / entry.name
                yield from walk(path, above | {real}) if entry.is_dir() else [path]

    return list(walk(folder, set()))


def readable(name: str) -> str:
    """A file's name as text that can be shown and saved.

    A name that is not UTF-8 is taken for Latin-1. macOS spells accents apart from their letters,
    and here they are joined.
    """
    text = re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)
    return unicodedata.normalize("NFC", text)


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with reading(folder, OSError), os.scandir(folder) as listed:
        entries = [entry for entry in listed if not is_clutter(entry.name)]
        for link in filter(os.DirEntry.is_symlink, entries):
            is_folder(Path(link))
    return sorted(entries, key=lambda entry: entry.name)
