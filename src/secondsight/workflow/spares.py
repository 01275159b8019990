"""Hard links to the results that a cluster's jobs are about to replace.

When a job fails there, each of the Snakemakes around it tries to restore the old outputs from one
backup, and those that come too late delete them.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def keep_spares(files: Iterable[Path], folder: Path) -> None:
    put_back(folder)
    for file in filter(Path.exists, files):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # a file system without hard links
            (folder / file).hardlink_to(file)


def put_back(folder: Path) -> None:
    """Restore the files that are gone, and drop the other spares."""
    for spare in [path for path in folder.rglob("*") if path.is_file()]:
        if not (file := spare.relative_to(folder)).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(spare, file)
    shutil.rmtree(folder, ignore_errors=True)
