"""From a user's segmentation set to a store for each of its parts."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from secondsight.data import fitting, store, tiles
from secondsight.data.sample import Entry, Sample
from secondsight.data.sources.labelled import SegmentationSet
from secondsight.io.formats import open_raster
from secondsight.io.images import IGNORE, Size
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError, noting, refuse_if_any
from secondsight.runtime.parallel import each
from secondsight.settings.data import SegmentationData

_GIVEN = {"modality", "metres_per_unit", "sensor_bands", "homography", "drawn_on"}


def ingest(
    data: SegmentationData,
    part: str,
    size: Size,
    prepared: Path,
    places: dict[str, Path] | None = None,
) -> None:
    """`places` are the folders of `data`, given apart so that moving them changes no setting."""
    data, problems = data.model_copy(update=places), list[str]()
    reader = SetReader(SegmentationSet(data, problems), size)
    description = reader.dataset.legend.describe() | {"reading": reader.reading.model_dump()}
    store.write(prepared, reader.items(part), reader.most_items(part), description)
    refuse_if_any(f"{data.folder} needs these changes:", problems)


class SetReader:
    """Reads every part alike, and notes each faulty file among the set's problems."""

    def __init__(self, dataset: SegmentationSet, size: Size | None = None) -> None:
        """With no `size`, the working size is chosen to suit the images."""
        self.dataset, self.problems, data = dataset, dataset.problems, dataset.data
        self.classes = list(dataset.legend.classes.values())
        dataset.require_named_sensor()
        parts = dataset.parts.values()
        files = ([entry.sensor for entry in entries if entry.sensor] for entries in parts)
        sensors = next(filter(None, files), [])
        images = [entry.image for entry in dataset.parts["train"]]
        self.fit = fitting.fit_colour(images, data, bool(sensors) and data.modality == "depth")
        if data.tiles is not None:
            self.fit.is_tiled, self.fit.reason = data.tiles, "segmentation.data.tiles says so"
        self.size = size or (tiles.tile_size if self.fit.is_tiled else tiles.working_size)(
            self.fit.size
        )
        settled = data.model_dump(include=_GIVEN) | {
            "sensor_in_colour": dataset.sensor_in_colour,
            "image_size": self.fit.size,
            "tile": self.size if self.fit.is_tiled else None,
        }
        reading = self.fit.reading.model_copy(update=settled)
        bands = (
            len(data.sensor_bands) if data.sensor_bands else fitting.count_bands(sensors, reading)
        )
        self.reading = reading.model_copy(update={"bands": bands})

    def most_items(self, part: str) -> int:
        if not self.reading.tile:
            return len(self.dataset.parts[part])
        count = 0
        for entry in self.dataset.parts[part]:
            with suppress(UserError), closing(open_raster(entry.image)) as raster:
                count += tiles.count_tiles(raster.size, self.size)
        return count

    def items(self, part: str) -> Iterator[store.Item]:
        entries, has_sensor = self.dataset.entries(part), self.dataset.has_sensor(part)
        shown, count = set[int](), 0
        for item in read_items(entries, self.reading, self.size, has_sensor, self.problems):
            if item.truth is not None and len(shown) < 2:
                shown |= set(np.unique(item.truth).tolist()) - {IGNORE}
            count += 1
            yield item
        if not count and not self.problems:
            self.problems.append(f"The {part} part holds nothing but nodata and void.")
        if part == "train" and len(shown) < 2 and not self.problems:
            self.problems.append("The training masks show fewer than two classes. 255 is void.")


def read_items(
    entries: list[Entry], reading: Reading, size: Size, has_sensor: bool, problems: list[str]
) -> Iterator[store.Item]:
    """Each image or tile that holds data, at `size`. A missing sensor file gives only holes."""
    holes = np.full((*size, reading.bands or 1), np.nan, np.float32) if has_sensor else None

    def item(sample: Sample, source_size: Size) -> store.Item:
        sample = replace(sample, sensor=holes) if sample.sensor is None else sample
        return store.Item.of(sample, size, reading.modality, pixel_size=source_size[::-1])

    def scaled(entry: Entry) -> store.Item | None:
        with entry.open(reading) as stack:
            sample = stack.read()
        return item(sample, sample.size) if sample.has_data else None

    if not reading.tile:
        yield from filter(None, each(scaled, entries, problems))
        return
    for entry in entries:
        with noting(problems), entry.open(reading) as stack:
            yield from (item(tile, stack.size) for tile in tiles.cut(stack, reading.tile))
