"""Read a user's folders as a run would, and say what is in them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from secondsight.cli.contact_sheet import COLUMNS
from secondsight.data.fitting import ColourFit, fit_colour
from secondsight.data.sources import class_folders
from secondsight.data.sources.folders import SetReader
from secondsight.data.sources.labelled import SegmentationSet
from secondsight.data.store import Item
from secondsight.io.images import IGNORE
from secondsight.runtime.progress import track
from secondsight.settings.data import ImageSet, SegmentationData

_THUMBNAIL = 128


@dataclass
class Survey:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    examples: dict[str, list[Item]] = field(default_factory=dict)

    def segmentation(self, data: SegmentationData) -> dict[str, Any]:
        """Return the settings that suit the data."""
        dataset, chosen = SegmentationSet(data, self.problems), {}
        if not any(map(dataset.has_sensor, dataset.parts)) and data.modality != "none":
            chosen = _spare_bands(dataset)
            dataset.data = data = data.model_copy(update=chosen)
        reader, pixels = SetReader(dataset), {}
        self.lines.append(f"Segmentation: {data.folder}")
        for part, entries in dataset.parts.items():
            tally = self._tally(part, reader.items(part), reader.most_items(part))
            tiles = f", in {tally.count} tiles" if reader.reading.tile else ""
            count = len(entries) if tiles else tally.count
            self.lines.append(f"  {part}: {_images(count)}, {tally.sizes()}{tiles}")
            if dataset.has_sensor(part):
                self.lines.append(f"    {data.modality}: {tally.readings(data.modality)}")
            if tally.pixels.any():
                pixels[part] = tally.pixels
        self.lines += [f"  {line}" for line in _shares(reader.classes, pixels) if pixels]
        self.lines += [f"  {line}" for line in _choices(reader) + dataset.notes + _gaps(dataset)]
        return {"size": list(reader.size), "data": chosen | {"tiles": reader.fit.is_tiled}}

    def classification(self, image_set: ImageSet) -> None:
        assert image_set.folder is not None
        found = class_folders.ClassSet(image_set.folder, self.problems)
        parts = {image_set.name: (entries := found.for_training())}
        if image_set.unlabelled:
            parts["unlabelled"] = class_folders.unlabelled_entries(image_set.unlabelled)
        fit = class_folders.fit_colour(entries, image_set)
        self.lines.append(f"Classification: {image_set.folder}")
        for name, part in parts.items():
            items = class_folders.read_items(part, fit.reading, _THUMBNAIL, self.problems)
            tally = self._tally(
                name if part is entries else f"{image_set.name}, {name}", items, len(part)
            )
            self.lines.append(f"  {name}: {_images(tally.count)}, {tally.sizes()}")
        sizes = Counter(entry.label for entry in entries)
        listed = ", ".join(f"{name} ({count})" for name, count in sorted(sizes.items()))
        self.lines.append(f"  {len(sizes)} classes: {listed}")
        self.lines += [f"  {line}" for line in _colour(fit) + found.notes]
        if tested := sum(entry.part == "test" for entry in entries):
            self.lines.append(f"  Your own split is kept: {tested} images are scored.")

    def _tally(self, title: str, items: Iterable[Item], total: int) -> "_Tally":
        tally, shown = _Tally(), np.linspace(0, total - 1, COLUMNS).round()
        for row, item in enumerate(track(items, "check", total=total, disable=None, leave=False)):
            tally.add(item)
            if row in shown:
                self.examples.setdefault(title, []).append(item)
        return tally


class _Tally:
    def __init__(self) -> None:
        self.count = 0
        self.pixels = np.zeros(256, int)
        self._sizes: set[tuple[int, int]] = set()
        self._ranges: list[tuple[float, float, float]] = []
        self._bands = 0

    def add(self, item: Item) -> None:
        self.count += 1
        self._sizes.add(item.facts["pixel_size"])
        if "labels" in item.arrays:
            self.pixels += np.bincount(item.arrays["labels"].ravel(), minlength=256)
        if item.facts.get("has_sensor"):
            readings = item.arrays["sensor"]
            self._ranges.append(
                (np.nanmin(readings), np.nanmax(readings), np.isnan(readings).mean())
            )
            self._bands = readings.shape[2]

    def sizes(self) -> str:
        if not self._sizes:
            return "none usable"
        ends = ("{}×{}".format(*pick(self._sizes, key=sum)) for pick in (min, max))
        return " to ".join(dict.fromkeys(ends))

    def readings(self, modality: str) -> str:
        if not self._ranges:
            return "no reading"
        lows, highs, holes = zip(*self._ranges, strict=True)
        unit = " m" if modality == "depth" else ""
        facts = [f"{self._bands} bands"] if self._bands > 1 else []
        facts += [f"{min(lows):.5g} to {max(highs):.5g}{unit}", f"{np.mean(holes):.0%} holes"]
        if len(lows) < self.count:
            facts.append(f"in {len(lows)} of the {self.count}")
        return ", ".join(facts)


def _images(count: int) -> str:
    return f"{count} image{'s' * (count != 1)}"


def _spare_bands(dataset: SegmentationSet) -> dict[str, Any]:
    """With no sensor files, the bands that are neither colour nor transparency are the sensor."""
    data = dataset.data
    for entries in dataset.parts.values():
        if spare := fit_colour([entry.image for entry in entries], data).spare_bands:
            name = data.modality if "modality" in data.model_fields_set else "bands"
            return {"modality": name, "sensor_bands": spare}
    return {}


def _shares(classes: list[str], pixels: dict[str, np.ndarray]) -> list[str]:
    """A table of each class's share of the pixels, in which a shifted name stands out."""
    rows = dict(enumerate(classes)) | {IGNORE: "(void)"}
    heading = f"{len(classes)} classes"
    width = max(len(heading), *(len(name) + 2 for name in rows.values()))

    def share(counts: np.ndarray, index: int) -> str:
        return f"{counts[index] / counts.sum():.2%}" if counts[index] else "none"

    return [heading.ljust(width) + "".join(f"{part:>9}" for part in pixels)] + [
        f"  {name}".ljust(width) + "".join(f"{share(each, index):>9}" for each in pixels.values())
        for index, name in rows.items()
    ]


def _colour(fit: ColourFit) -> list[str]:
    lines, scale = [], fit.reading.colour_range
    if fit.spare_bands or fit.bands not in ([], [1], [1, 2, 3]):
        lines.append(f"Colour is read from bands {fit.bands} (setting: colour_bands).")
    if fit.values and scale:
        lines.append(
            "Colour values run from {:.5g} to {:.5g}. Black is {:.5g} and white is {:.5g} "
            "(setting: colour_range).".format(*fit.values, *scale)
        )
    return lines


def _choices(reader: SetReader) -> list[str]:
    fit, reading, (height, width) = reader.fit, reader.reading, reader.size
    lines = _colour(fit)
    if reading.sensor_in_colour:
        lines.append(
            f"The sensor is the images' bands {reading.sensor_bands} (setting: sensor_bands)."
        )
    how = (
        f"cut into tiles of {width}×{height} at their own resolution"
        if fit.is_tiled
        else f"scaled to {width}×{height}"
    )
    return [*lines, f"Images are {how}, because {fit.reason} (setting: tiles)."]


def _gaps(dataset: SegmentationSet) -> list[str]:
    """What follows from the parts that are missing."""
    data, parts, lines = dataset.data, dataset.parts, []
    scored = "test" if "test" in parts else "train"
    if scored == "train":
        lines.append(
            "No test part: of five labelled frames or more, a fifth is held out and scored."
        )
    if not any(map(dataset.has_sensor, parts)):
        lines.append("No sensor: only the RGB models are trained.")
    elif not dataset.has_sensor(scored):
        lines.append(
            f"No {scored} frame has {data.modality}, so the models that read it cannot be scored. "
            "A few labelled frames with it, as a test part, would score them."
        )
    if "unlabelled" not in parts and data.labelled_fraction == 1:
        lines.append("No unlabelled part: only the supervised models are trained.")
    return lines
