"""NYU Depth V2's labelled file, with the official split and the usual class mappings."""

import re
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from secondsight.data import store
from secondsight.data.sample import Sample
from secondsight.data.sources.download import archive_of
from secondsight.io.images import Size
from secondsight.io.masks import Legend
from secondsight.runtime.errors import UserError, reading

_EIGEN_CROP = (45 / 480, 471 / 480, 41 / 640, 601 / 640)
"""Top, bottom, left and right of where depth is scored by convention."""


def ingest(
    labelled: Path,
    splits: Path,
    to_40: Path,
    to_13: Path,
    classes: int,
    size: Size,
    part: str,
    prepared: Path,
) -> None:
    names, mapping = _class_mapping(archive_of(to_40), archive_of(to_13), classes)
    rows = _official_rows(archive_of(splits), part)
    with _open(archive_of(labelled)) as file:
        items = _frames(file, rows, names.table()[mapping].astype(np.uint8), size)
        store.write(prepared, items, len(rows), names.describe() | {"depth_region": _EIGEN_CROP})


def scenes_of_test(labelled: Path, splits: Path) -> set[str]:
    with _open(archive_of(labelled)) as file:
        return {_scene(file, row) for row in _official_rows(archive_of(splits), "test")}


def scene_of(video: str) -> str:
    """`bookstore_0001d` and `bookstore_0001k` are two videos of one scene."""
    return re.sub(r"(?<=\d)[a-z]$", "", video)


def _frames(
    file: h5py.File, rows: list[int], table: np.ndarray, size: Size
) -> Iterator[store.Item]:
    for row in rows:
        # MATLAB stores every axis in reverse.
        with reading(f"Frame {row + 1} of {file.filename}", OSError, KeyError, IndexError):
            rgb, depth, labels = (file[key][row].T for key in ("images", "depths", "labels"))
        if labels.max() >= len(table):
            raise UserError(
                f"Frame {row + 1} of {file.filename} holds label {labels.max()}, "
                f"but the class list ends at {len(table) - 1}."
            )
        depth = np.where(depth > 0, depth, np.nan).astype(np.float32)
        sample = Sample(f"{row + 1:04}", rgb, depth, table[labels], group=_scene(file, row))
        yield store.Item.of(sample, size)


def _scene(file: h5py.File, row: int) -> str:
    # The `scenes` field does not always match the raw folder's name; the raw file's path does.
    codes = file[file["rawRgbFilenames"][0, row]][()]
    return scene_of("".join(map(chr, codes.ravel())).split("/")[-2])


def _class_mapping(to_40: Path, to_13: Path, classes: int) -> tuple[Legend, np.ndarray]:
    """The classes, and each of the 894 raw labels' value among them. 0 is void throughout."""
    forty = _read_mat(to_40)
    names, mapping = forty["className"], np.r_[0, forty["mapClass"]].astype(np.uint8)
    if classes == 13:
        thirteen = _read_mat(to_13)["classMapping13"]
        names, mapping = thirteen["classNames"], np.r_[0, thirteen["labels13"]][mapping]
    return Legend.of(["void", *map(str, names)]), mapping.astype(np.uint8)


def _official_rows(splits: Path, part: str) -> list[int]:
    return [int(number) - 1 for number in np.atleast_1d(_read_mat(splits)[f"{part}Ndxs"])]


def _read_mat(path: Path) -> dict:
    with reading(path, OSError, ValueError, MatReadError):
        return loadmat(path, simplify_cells=True)


def _open(path: Path) -> h5py.File:
    with reading(path, OSError):
        return h5py.File(path, locking=False)
