"""An image with its sensor's readings and its labels: first as files, and then as arrays."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from secondsight.io.alignment import Alignment, turn_like
from secondsight.io.formats import open_raster
from secondsight.io.images import IGNORE, Size, resize_plane
from secondsight.io.masks import Legend, unknown_label, value_reader
from secondsight.io.raster import ArrayRaster, Raster, Window, require_readable
from secondsight.io.reading import Reading
from secondsight.io.sensors import resize_readings


@dataclass(frozen=True)
class Sample:
    """The sensor and the labels cover the image's view, but may have their own resolution."""

    name: str
    rgb: np.ndarray
    sensor: np.ndarray | None = None
    labels: np.ndarray | None = None
    """Class indices, or IGNORE."""
    valid: np.ndarray | None = None
    """Where the image has data. None if it has everywhere."""
    window: Window | None = None
    group: str | None = None

    @property
    def size(self) -> Size:
        return self.rgb.shape[0], self.rgb.shape[1]

    @property
    def has_data(self) -> bool:
        return self.valid is None or bool(self.valid.any())

    @property
    def has_sensor(self) -> bool:
        return self.sensor is not None and not np.isnan(self.sensor).all()

    def resized(self, size: Size, modality: str = "depth") -> dict[str, np.ndarray]:
        """`rgb`, and any `sensor` and `labels`, as a store holds them."""
        image = Image.fromarray(self.rgb).resize(size[::-1], Image.Resampling.BILINEAR)
        arrays = {"rgb": np.array(image)}
        if self.sensor is not None:
            arrays["sensor"] = resize_readings(np.atleast_3d(self.sensor), size, modality)
        if self.labels is not None:
            arrays["labels"] = resize_plane(self.labels, size)
        return arrays


@dataclass(frozen=True)
class Annotation:
    """A mask file, or shapes from the file at `path`, which `draw` turns into label values."""

    path: Path
    legend: Legend
    draw: Callable[[Size], np.ndarray] | None = None
    size: Size | None = None
    """What the shapes were drawn on, if their file says."""
    drawn_on: str | None = None
    classes: Sequence[str] | None = None
    """The classes to number the labels by, if not the legend's own."""
    is_binary: bool = False
    """Whether 255 is the second class, and not void."""

    def open(self, image_size: Size) -> Raster:
        if self.draw is None:
            return open_raster(self.path)
        require_readable(self.path, self.size or image_size, 1)
        return ArrayRaster.of(self.path, self.draw(self.size or image_size))

    def reader(self, raster: Raster) -> Callable[[Window], np.ndarray]:
        read_values, table = value_reader(raster, self.legend), self.legend.table(self.classes)
        if self.is_binary:
            table[IGNORE] = table[1]

        def read(window: Window) -> np.ndarray:
            values = read_values(window)
            indices = table[values]
            if indices.min() < 0:
                raise unknown_label(self.path, values[indices < 0].max(), self.legend)
            return indices.astype(np.uint8)

        return read


@dataclass(frozen=True)
class Entry:
    """The files of one image."""

    name: str
    image: Path
    sensor: Path | None = None
    labels: Annotation | None = None
    label: str | None = None
    """The class of the whole image."""
    group: str | None = None
    """What a split must keep together."""
    part: str | None = None

    def open(self, reading: Reading) -> "RasterStack":
        return RasterStack(reading, self.image, self.sensor, self.labels, self.name, self.group)


class RasterStack:
    """An image's open files or arrays, read whole or by its windows. Use it in a `with` block."""

    def __init__(
        self,
        reading: Reading,
        image: Path | Raster,
        sensor: Path | Raster | None = None,
        labels: Annotation | None = None,
        name: str = "",
        group: str | None = None,
    ) -> None:
        self.name, self.group = name, group
        self._sensor = self._labels = None
        with ExitStack() as held:
            self.image = held.enter_context(closing(open_raster(image)))
            self.size, self.grid = self.image.size, self.image.grid
            self.colour = reading.colour_reader(self.image)
            if sensor is not None:
                raster = held.enter_context(closing(open_raster(sensor)))
                raster = turn_like(raster, self.image, reading.drawn_on or "upright")
                if (
                    len(reading.sensor_bands or [])
                    == len(raster.tags)
                    < max(reading.sensor_bands or [])
                ):
                    reading = reading.model_copy(update={"sensor_bands": None})  # chosen already
                alignment = Alignment(raster, self.image, reading.homography)
                self._sensor = alignment, reading.sensor_reader(raster).read
            elif reading.sensor_in_colour and max(reading.sensor_bands or []) <= len(
                self.image.tags
            ):
                self._sensor = (
                    Alignment(self.image, self.image),
                    reading.sensor_reader(self.image).read,
                )
            if labels:
                raster = held.enter_context(closing(labels.open(self.size)))
                raster = turn_like(raster, self.image, labels.drawn_on or reading.drawn_on)
                self._labels = Alignment(raster, self.image), labels.reader(raster)
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def read(self, window: Window | None = None) -> Sample:
        rgb, valid = self.colour.read(window)
        sample = Sample(self.name, rgb, valid=valid, window=window, group=self.group)
        if self._sensor:
            alignment, read_sensor = self._sensor
            sample = replace(sample, sensor=alignment.read(read_sensor, window, np.nan))
        if self._labels:
            alignment, read_labels = self._labels
            labels = alignment.read(read_labels, window, IGNORE)
            if valid is not None:
                labels[~resize_plane(valid, labels.shape)] = IGNORE
            sample = replace(sample, labels=labels)
        return sample
