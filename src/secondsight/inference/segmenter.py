"""A trained segmenter, or an estimator of its sensor, opened from its file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from secondsight.data.sample import RasterStack, Sample
from secondsight.data.tiles import padded, should_tile
from secondsight.inference.inputs import Source, Sources, is_batch, paired, raster_of, reading_for
from secondsight.inference.tiles import LARGEST_TILE, blend, enlarge, square
from secondsight.io.images import IGNORE
from secondsight.io.raster import MAX_PIXELS, Raster, Size, Window
from secondsight.io.reading import Reading
from secondsight.models.segmenter import Segmenter, to_classes
from secondsight.runtime.errors import UserError

T = TypeVar("T")
_MOST_VALUES = 2**30


class Piece(NamedTuple):
    """A window of an image, and the network's outputs (C, h, w) there, at any resolution."""

    window: Window
    sample: Sample
    outputs: Tensor


class DensePredictor(ABC):
    """What models with a result for each pixel share. `module` is the plain `nn.Module`."""

    def __init__(self, path: Path) -> None:
        self.module = Segmenter.load(path)
        self.spec = self.module.spec

    @property
    def needs(self) -> str | None:
        """The modality that the model reads beside colour, if any."""
        return self.spec.sensor.modality if self.spec.sensor and self.spec.arm != "rgb" else None

    def reading(self, metres_per_unit: float | None = None) -> Reading:
        changes = {"metres_per_unit": metres_per_unit} if metres_per_unit else {}
        return self.spec.reading.model_copy(update=changes)

    def tile_for(self, stack: RasterStack, side: int | None = None) -> Size | None:
        """The tiles to cut an image into, or None to scale it whole. A `side` of 0 means whole."""
        if side is not None:
            return square(side)
        reading, area = self.spec.reading, prod(stack.size)
        if reading.tile:
            return reading.tile
        # A model that was trained on tiles cut by its user meets a whole map.
        usual = reading.image_size
        if usual and max(usual) <= LARGEST_TILE and area >= 4 * prod(usual):
            return usual if should_tile(stack.image, self.needs == "depth")[0] else None
        return self.spec.size if area > MAX_PIXELS else None

    def pieces(self, stacks: list[RasterStack], side: int | None = None) -> list[Iterable[Piece]]:
        """For each image, pieces that cover it once. Those of a tiled one come as they are read."""
        tiles = {stack: self.tile_for(stack, side) for stack in stacks}
        scaled = self.outputs(stack.read() for stack, tile in tiles.items() if not tile)
        return [
            self._tiled(stack, tile) if tile else [Piece(stack.image.whole, *next(scaled))]
            for stack, tile in tiles.items()
        ]

    def outputs(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Tensor]]:
        """Each sample with the network's outputs, from the very arrays that a store would hold."""
        for batch in self._batches(samples):
            frames = [each.resized(self.spec.size, self.spec.reading.modality) for each in batch]
            rgb, sensor = torch.from_numpy(np.stack([frame["rgb"] for frame in frames])), None
            if known := [frame["sensor"] for frame in frames if self.needs and "sensor" in frame]:
                holes = np.full_like(known[0], np.nan)
                sensor = torch.from_numpy(np.stack([each.get("sensor", holes) for each in frames]))
            with torch.no_grad():
                outputs = self.module(rgb, sensor)
            yield from zip(batch, outputs, strict=True)

    def predict(
        self,
        image: Sources,
        sensor: Sources | None = None,
        metres_per_unit: float | None = None,
        *,
        depth: Sources | None = None,
        probabilities: bool = False,
        tile: int | None = None,
    ) -> Any:
        """The result at the image's own size: a list for a list, and an array for an array batch.

        `depth` is another name for `sensor`. An image without one is predicted from its colour.
        """
        if sensor is not None and depth is not None:
            raise UserError("Give `sensor` or `depth`, which are the same, and not both.")
        results = []
        for batch in self._batches(paired(image, depth if sensor is None else sensor)):
            with ExitStack() as held:
                stacks = [held.enter_context(self._open(*pair, metres_per_unit)) for pair in batch]
                for stack, pieces in zip(stacks, self.pieces(stacks, tile), strict=True):
                    convert = dense if probabilities else self.result
                    results.append(assemble(stack, ((p.window, convert(p)) for p in pieces)))
        if not is_batch(image):
            return results[0]
        return np.stack(results) if results and not isinstance(image, Sequence) else results

    @property
    @abstractmethod
    def channels(self) -> int: ...

    @abstractmethod
    def result(self, piece: Piece) -> np.ndarray: ...

    def _open(self, image: Source, sensor: Source | None, unit: float | None) -> RasterStack:
        colour, readings = raster_of(image), None
        if sensor is not None and self.needs:
            readings = raster_of(sensor, "The sensor's array")
        is_converted = isinstance(readings, Raster) and readings.dtype.kind == "f"
        if is_converted and self.spec.reading.metres_per_unit:
            unit = unit or 1  # `read_sensor` gives metres, whatever the files' unit
        return RasterStack(reading_for(colour, self.reading(unit)), colour, readings)

    def _tiled(self, stack: RasterStack, tile: Size) -> Iterator[Piece]:
        def outputs_of(windows: list[Window]) -> Iterator[Tensor]:
            samples = (padded(stack.read(window), tile) for window in windows)
            height, width = windows[0].size
            return (enlarge(each, tile)[:height, :width] for _, each in self.outputs(samples))

        for window, outputs in blend(stack.size, tile, self.channels, outputs_of):
            yield Piece(window, stack.read(window), outputs.permute(2, 0, 1))

    def _batches(self, items: Iterable[T]) -> Iterator[list[T]]:
        """On a CPU, one image at a time is as fast, and takes the least memory."""
        left, count = iter(items), 1 if self.module.device.type == "cpu" else 8
        return iter(lambda: list(islice(left, count)), [])


class SegmentPredictor(DensePredictor):
    @property
    def classes(self) -> dict[int, str]:
        """Label value → name, as in the classes.txt that it was trained with."""
        return dict(zip(self.spec.label_values, self.spec.classes, strict=True))

    @property
    def channels(self) -> int:
        return len(self.spec.classes)

    def result(self, piece: Piece) -> np.ndarray:
        """Label values (H, W), with 255 where the image has no data."""
        classes = to_classes(piece.outputs, piece.window.size).cpu().numpy()
        return _voided(np.array(self.spec.label_values, np.uint8).take(classes), piece, IGNORE)


class SensorPredictor(DensePredictor):
    @property
    def channels(self) -> int:
        return self.spec.sensor.bands if self.spec.sensor else 1

    def result(self, piece: Piece) -> np.ndarray:
        """Metres, or another sensor's own unit: (H, W), or (H, W, bands) for several bands."""
        readings = dense(piece)
        return readings[..., 0] if readings.shape[2] == 1 else readings


def dense(piece: Piece) -> np.ndarray:
    """The outputs at the piece's size, (H, W, C), with NaN where the image has no data."""
    _require_room("An image", (*piece.window.size, len(piece.outputs)))
    return _voided(enlarge(piece.outputs, piece.window.size).cpu().numpy(), piece, np.nan)


def assemble(stack: RasterStack, parts: Iterable[tuple[Window, np.ndarray]]) -> np.ndarray:
    for window, values in parts:
        if window.size == stack.size:
            return values
        if window.top == window.left == 0:
            _require_room(stack.image.path, shape := (*stack.size, *values.shape[2:]))
            whole = np.empty(shape, values.dtype)
        whole[window.slices] = values
    return whole


def _voided(values: np.ndarray, piece: Piece, void: float) -> np.ndarray:
    if piece.sample.valid is not None:
        values[~piece.sample.valid] = void
    return values


def _require_room(name: object, shape: tuple[int, ...]) -> None:
    if prod(shape) > _MOST_VALUES:
        raise UserError(
            f"{name} would give {'×'.join(map(str, shape))} values, and the limit in memory is "
            "2³⁰. `secondsight predict` writes labels to a file by windows."
        )
