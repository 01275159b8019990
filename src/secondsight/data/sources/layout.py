"""Which parts a user's data has. Quick enough to run while planning."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import is_folder, require_folder, subfolders
from secondsight.settings.data import ImageSet, SegmentationData

PARTS = ("train", "unlabelled", "test")
LEGEND_FILES = (
    *("classes.txt", "labelmap.txt", "class_names.txt", "labels.txt", "label_colors.txt"),
    *("_classes.csv", "classes.csv", "class_dict.csv", "obj.names", "data.yaml", "dataset.yaml"),
)
_SPLITS = {
    "train": r"train(ing)?",
    "val": r"val(id|idation)?",
    "test": r"test(ing)?",
    "unlabelled": r"unlabell?ed",
}


@dataclass(frozen=True)
class Part:
    has_sensor: bool
    """Whether any of its frames has the sensor's readings."""
    paths: tuple[Path, ...]
    """The files and folders that its store depends on."""


def parts_of(data: SegmentationData) -> dict[str, Part]:
    """Of `train`, `unlabelled` and `test`, those that there are."""
    assert data.folder is not None
    folders, legends = split_folders(data), legend_files(data.folder)
    usual = {split for split, folder in folders.items() if recordings_in(folder)}
    if "train" in usual and usual == set(folders) and not data.sensor_bands:
        roles = parts_for(folders)
        own = {
            part: [folders[split] for split in folders if roles[split] == part] for part in PARTS
        }
        sensed = [
            part for part in PARTS if any(_has_sensor(each, data.modality) for each in own[part])
        ]
        # The reading is fitted on the training images, and on the first part with a sensor.
        shared = [*legends, *own["train"], *(own[sensed[0]] if sensed else [])]
        return {
            part: Part(part in sensed, tuple(dict.fromkeys(shared + own[part])))
            for part in PARTS
            if own[part]
        }
    from secondsight.data.sources.labelled import SegmentationSet  # only the files can tell

    dataset = SegmentationSet(data, [])
    paths = (
        [*legends, *folders.values()]
        if "train" in usual
        else [data.folder, data.unlabelled, data.test]
    )
    return {
        part: Part(dataset.has_sensor(part), tuple(filter(None, paths))) for part in dataset.parts
    }


def image_set_paths(image_set: ImageSet) -> list[Path]:
    """The folders that a classification set is read from: its own or its table's, and its pool."""
    folder = image_set.folder
    home = folder.parent if folder and folder.is_file() else folder
    return [path for path in (home, image_set.unlabelled) if path]


def split_of(name: str) -> str | None:
    """`train`, `val`, `test` or `unlabelled`, if one word says so: `seg_train`, `val2017`."""
    words = re.findall(r"[a-z]+", name.lower())
    named = [split for split, word in _SPLITS.items() if any(re.fullmatch(word, w) for w in words)]
    return named[0] if len(named) == 1 else None


def parts_for(splits: Iterable[str]) -> dict[str, str]:
    """A validation split is scored if there is no test split, and is otherwise trained on."""
    splits = list(splits)
    role = "train" if "test" in splits or "train" not in splits else "test"
    return {split: role if split == "val" else split for split in splits}


def split_folders(data: SegmentationData) -> dict[str, Path]:
    """The subfolders that are named after a split, and those that the settings add."""
    assert data.folder is not None
    given = {"unlabelled": data.unlabelled, "test": data.test}
    return splits_in(data.folder) | {
        split: _existing(path) for split, path in given.items() if path
    }


def splits_in(root: Path) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for folder in subfolders(_existing(root)):
        for split, word in _SPLITS.items():
            if (
                re.fullmatch(word, folder.name.lower())
                and folders.setdefault(split, folder) != folder
            ):
                raise UserError(f"Both {folders[split]} and {folder} are the {split} part.")
    return folders


def legend_files(*folders: Path) -> list[Path]:
    """The files there that may name the classes, the likeliest first."""
    paths = (folder / name for folder in folders for name in LEGEND_FILES)
    return [path for path in paths if path.is_symlink() or path.is_file()]


def recordings_in(folder: Path) -> list[Path]:
    """The folders that hold an `rgb` folder: this one, or else those directly in it."""
    if is_folder(folder / "rgb"):
        return [folder]
    return [each for each in subfolders(folder) if is_folder(each / "rgb")]


def sensor_folder(folder: Path, modality: str) -> Path | None:
    """It has the modality's name, or is called `depth`."""
    names = () if modality == "none" else (modality, "depth")
    return next(filter(is_folder, (folder / name for name in names)), None)


def _has_sensor(folder: Path, modality: str) -> bool:
    return any(sensor_folder(recording, modality) for recording in recordings_in(folder))


def _existing(folder: Path) -> Path:
    require_folder(folder)
    return folder
