"""A folder of results, in which a command replaces only what it wrote itself."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from os.path import lexists
from pathlib import Path

import numpy as np
from PIL import Image

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import file_digest, replacing

LEDGER = ".secondsight-outputs"
"""A JSON line for each file written: its name in the folder, and the digest of its content."""
_RESULTS = (".labels.png", ".labels.tif", ".overlay.jpg", ".gradcam.jpg")
_LONGEST_NAME = 255


class Outputs:
    def __init__(self, folder: Path) -> None:
        if lexists(folder) and not folder.is_dir():
            raise UserError(f"--out must be a folder, and {folder} is not one.")
        self.folder, self._written = folder, _entries(folder)

    def require_free(self, *names: str) -> None:
        for name in names:
            path = self.folder / name
            if len(os.fsencode(path.name)) > _LONGEST_NAME:
                raise UserError(f"{path} would be too long a file name. Shorten the image's.")
            if lexists(path) and not (
                path.is_file() and (name, file_digest(path)) in self._written
            ):
                raise UserError(
                    f"{path} is kept: secondsight did not write it, or it was changed since. "
                    "Move it, or choose another --out."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a scratch path, which becomes the file `name` if the block succeeds."""
        self.require_free(name)
        with replacing(self.folder / name) as scratch:
            yield scratch
            # Noted before the file takes its name, so that a kill leaves no result unlisted.
            with (self.folder / LEDGER).open("a") as ledger:
                ledger.write("\n" + json.dumps([name, file_digest(scratch)]))

    def save_picture(self, name: str, pixels: np.ndarray) -> None:
        with self.writing(name) as scratch:
            Image.fromarray(pixels).save(scratch, compress_level=1)


def result_finder() -> Callable[[Path], bool]:
    """A test of whether a file is named as results are, or a ledger above it lists it."""
    listed = cache(lambda folder: {folder / name for name, _ in _entries(folder)})

    def is_result(path: Path) -> bool:
        path = path.absolute()
        return path.name.endswith(_RESULTS) or any(path in listed(up) for up in path.parents)

    return is_result


def _entries(folder: Path) -> set[tuple[str, str]]:
    entries = set()
    with suppress(OSError):
        for line in (folder / LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that a full disk cut short
                name, digest = json.loads(line)
                entries.add((name, digest))
    return entries
