"""An export's files, and what the readers of all formats need to know about them."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources import layout
from secondsight.data.sources.pairing import is_image, match_sensors, name_below, unique
from secondsight.io.images import IGNORE
from secondsight.io.legends import read_legend
from secondsight.io.masks import VOID, Legend, plain_name
from secondsight.runtime.errors import UserError, reading
from secondsight.runtime.files import readable

MALFORMED = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)
"""What a file of the wrong structure raises."""
_MAX_JSON_BYTES = 2**30


@dataclass
class Export:
    folder: Path
    files: list[Path]
    root: Path
    """The whole set's folder, where the classes may be named for all its parts."""
    problems: list[str]
    default_legend: Legend | None

    @cached_property
    def images(self) -> list[Path]:
        return list(filter(is_image, self.files))

    @cached_property
    def documents(self) -> dict[Path, dict[str, Any]]:
        """The JSON objects."""
        found = {path: _read_json(path) for path in self.with_suffix(".json")}
        return {path: content for path, content in found.items() if isinstance(content, dict)}

    def take(self, folder_names: set[str]) -> list[Path]:
        """Set apart the images in folders of these names, at any depth."""
        taken = {path for path in self.files if folder_names & set(self.folders_of(path))}
        self.files = [path for path in self.files if path not in taken]
        return sorted(filter(is_image, taken))

    def with_sensors(
        self, entries: list[Entry], sensors: list[Path], max_gap: float
    ) -> list[Entry]:
        """Pair by stem; within each split, if the sensor's files are split too."""
        is_split = all(map(self.split_of, sensors))

        def key(path: Path) -> str:
            return readable(f"{self.split_of(path) if is_split else ''}/{path.stem}")

        images, others = (
            unique(((key(path), path) for path in paths), self.problems)
            for paths in ([entry.image for entry in entries], sensors)
        )
        if not (partners := match_sensors(images, others, max_gap)):
            self.problems.append(f"No file in {sensors[0].parent} pairs with an image.")
        return [replace(entry, sensor=partners.get(key(entry.image))) for entry in entries]

    def split_of(self, path: Path) -> str | None:
        return next(filter(None, map(layout.split_of, self.folders_of(path))), None)

    def with_suffix(self, suffix: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() == suffix]

    def folders_of(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.folder.parts) : -1]

    def legend(self, near: Path | None = None) -> Legend | None:
        """From the nearest file at or above the folder `near`, or else from the topmost."""
        above = (
            [each for each in (near, *near.parents) if each.is_relative_to(self.folder)]
            if near
            else []
        )
        inner = [path.parent for path in self.files if path.name in layout.LEGEND_FILES]
        inner.sort(key=lambda folder: len(folder.parts))
        paths = layout.legend_files(*above, *inner, self.root)
        return read_legend(paths[0]) if paths else None

    def required_legend(self, near: Path | None = None) -> Legend:
        if legend := self.legend(near) or self.default_legend:
            return legend
        raise UserError(f"{self.root} needs a classes.txt, a label map or a data.yaml.")

    def entry(self, image: Path, labels: Annotation, split: str | None = None) -> Entry:
        name = name_below(self.folder, image.with_suffix(""))
        return Entry(name, image, labels=labels, part=split or self.split_of(image))


def legend_for_shapes(names: dict[int, str], source: Path) -> Legend:
    """Add `background` for what no shape covers. The tool's numbers are kept where 0 is free."""
    classes = {value: name for value, name in names.items() if name.lower() not in VOID}
    others = {value: name for value, name in classes.items() if plain_name(name) != "background"}
    distinct = list(dict.fromkeys(others.values()))
    if len(distinct) >= IGNORE:
        raise UserError(f"{source} has {len(distinct)} classes, and the limit is 254.")
    if len(distinct) < len(others) or not all(0 < value < IGNORE for value in others):
        others = dict(enumerate(distinct, 1))
    return Legend({0: "background"} | dict(sorted(others.items())), source=source)


def value_of(name: str, legend: Legend) -> int:
    values = {plain_name(known): value for value, known in legend.lines.items()}
    return IGNORE if name.lower() in VOID else values[plain_name(name)]


def _read_json(path: Path) -> Any:
    with reading(path, OSError, ValueError, RecursionError):
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise UserError(f"{path} is over the limit of 1 GiB.")
        return json.loads(path.read_bytes())
