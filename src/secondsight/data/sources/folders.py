"""A user's segmentation folder: pair its files by stem, check them, and store them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from secondsight.data import store
from secondsight.data.sources.layout import part_folders
from secondsight.io import images
from secondsight.runtime.errors import UserError, reading, refuse_if_any
from secondsight.runtime.files import visible_files
from secondsight.runtime.parallel import each


@dataclass(frozen=True)
class Classes:
    lines: list[str]

    @classmethod
    def read(cls, path: Path) -> "Classes":
        with reading(path, OSError, UnicodeError):
            lines = [line.strip() for line in path.read_text("utf-8-sig").rstrip().splitlines()]
        classes = cls(lines)
        problems = [f"line {at + 1} is blank" for at, line in enumerate(lines) if not line]
        problems += [
            f"`{name}` is there twice"
            for name in sorted(set(classes.names))
            if name and classes.names.count(name) > 1
        ]
        if len(classes.names) < 2 or len(lines) > images.IGNORE:
            problems.append(f"it names {len(classes.names)}, and the limits are 2 and 255")
        refuse_if_any(f"{path} must name one class a line, from label value 0:", problems)
        return classes

    @property
    def values(self) -> list[int]:
        return [value for value, name in enumerate(self.lines) if name.lower() != "void"]

    @property
    def names(self) -> list[str]:
        return [self.lines[value] for value in self.values]

    def to_indices(self, labels: np.ndarray) -> np.ndarray:
        table = np.full(256, images.IGNORE, np.uint8)
        table[self.values] = range(len(self.values))
        return table[labels]

    def describe(self) -> dict[str, list]:
        return {"classes": self.names, "label_values": self.values}


def ingest(
    folder: Path,
    part: str,
    size: images.Size,
    modality: str,
    metres_per_unit: float | None,
    prepared: Path,
) -> None:
    problems: list[str] = []
    reader = PartReader(folder, part, modality, metres_per_unit, problems)
    store.write(prepared, reader.items(size), len(reader.frames), reader.classes.describe())
    refuse_if_any(f"{folder / part} needs these changes:", problems)


class PartReader:
    """Reads `train`, `unlabelled` or `test`, and notes every faulty file in `problems`."""

    def __init__(
        self,
        folder: Path,
        part: str,
        modality: str,
        metres_per_unit: float | None,
        problems: list[str],
    ) -> None:
        self.classes = Classes.read(folder / "classes.txt")
        self.modality, self.metres_per_unit, self.problems = modality, metres_per_unit, problems
        self.part = part
        self.frames = pair_by_stem(part_folders(folder, part, modality), problems)

    def items(self, size: images.Size) -> Iterator[store.Item]:
        shown: set[int] = set()
        for item in each(lambda stem: self._read(stem, size), self.frames, self.problems):
            if item.truth is not None and len(shown) < 2:
                shown |= set(np.unique(item.truth).tolist()) - {images.IGNORE}
            yield item
        if self.part == "train" and len(shown) < 2 and not self.problems:
            self.problems.append(
                "The masks in train/labels show fewer than two classes. 255 means `ignore`, so a "
                "black and white mask must hold 0 and 1."
            )

    def _read(self, stem: str, size: images.Size) -> store.Item:
        files = self.frames[stem]
        rgb, planes = images.read_rgb(files["rgb"]), {}
        if "depth" in files:
            planes["depth"] = images.read_sensor(
                files["depth"], self.modality, self.metres_per_unit
            )
        if "labels" in files:
            labels = images.read_labels(files["labels"], len(self.classes.lines))
            planes["labels"] = self.classes.to_indices(labels)
        for kind, plane in planes.items():
            images.require_same_shape(files[kind], plane, rgb)
        return store.Item.resized(
            stem, size, rgb, planes.get("depth"), planes.get("labels"), pixel_size=rgb.size
        )


def image_files(folder: Path, skip: Path | None = None) -> list[Path]:
    """Every file that may be an image. Notes and tables beside them are passed over."""
    sidecars = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".xmp", ".tfw", ".aae"}
    return [path for path in visible_files(folder, skip) if path.suffix.lower() not in sidecars]


def pair_by_stem(
    folders: dict[str, Path], problems: list[str], skip: Path | None = None
) -> dict[str, dict[str, Path]]:
    """Stem → its file in each folder. Stems with a file too many or too few go to `problems`."""
    found: dict[str, dict[str, list[Path]]] = defaultdict(lambda: {kind: [] for kind in folders})
    for kind, folder in folders.items():
        if not (files := image_files(folder, skip)):
            raise UserError(f"{folder} holds no image.")
        for path in files:
            found[normal(path.relative_to(folder).with_suffix("").as_posix())][kind].append(path)
    paired = {}
    for stem, kinds in sorted(found.items()):
        present = next(paths[0] for paths in kinds.values() if paths)
        faults = [
            f"{' and '.join(map(str, paths))} share a stem."
            if paths
            else f"{present} has no partner in {folders[kind]}."
            for kind, paths in kinds.items()
            if len(paths) != 1
        ]
        problems += faults
        if not faults:
            paired[stem] = {kind: paths[0] for kind, paths in kinds.items()}
    return paired


def normal(name: str) -> str:
    """macOS spells accents in file names apart from their letters; other systems join them."""
    return unicodedata.normalize("NFC", name)
