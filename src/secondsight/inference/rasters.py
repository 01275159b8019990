"""One image's labels or estimated readings as files, written by windows where it is a map."""

from collections.abc import Iterator
from math import ceil, prod
from typing import Any

import numpy as np

from secondsight.data.sample import RasterStack
from secondsight.inference.outputs import Outputs
from secondsight.inference.segmenter import DensePredictor, SegmentPredictor, assemble
from secondsight.io import pictures
from secondsight.io.raster import MAX_PIXELS, Size, Window

_PREVIEW_SIDE = 4096
Parts = Iterator[tuple[Window, np.ndarray]]


def write_results(
    model: DensePredictor, stack: RasterStack, tile: int | None, outputs: Outputs
) -> bool:
    """Return whether the sensor had any reading."""
    has_sensor = False
    overlay = _Overlay(stack.size, _colours(model)) if isinstance(model, SegmentPredictor) else None

    def parts() -> Parts:
        nonlocal has_sensor
        for piece in model.pieces([stack], tile)[0]:
            values = model.result(piece)
            has_sensor = has_sensor or piece.sample.has_sensor
            if overlay:
                overlay.paint(piece.window, piece.sample.rgb, values)
            yield piece.window, values

    is_map = stack.grid is not None or prod(stack.size) > MAX_PIXELS
    if not overlay:
        _write_readings(model, stack, parts(), is_map, outputs)
        return has_sensor
    labels, picture = (
        f"{stack.name}.labels.{'tif' if is_map else 'png'}",
        f"{stack.name}.overlay.jpg",
    )
    outputs.require_free(labels, picture)
    if is_map:
        _write_tiff(labels, stack, parts(), outputs, colours=overlay.colours)
    else:
        outputs.save_picture(labels, assemble(stack, parts()))
    outputs.save_picture(picture, overlay.picture)
    return has_sensor


def _colours(model: SegmentPredictor) -> np.ndarray:
    """For each label value, the colour that the report gives its class."""
    colours = pictures.palette()
    colours[list(model.classes)] = colours[: len(model.classes)].copy()
    return colours


def preview_step(size: tuple[int, ...]) -> int:
    """A picture for the eye keeps one of so many rows and columns."""
    return ceil(max(size) / _PREVIEW_SIDE)


class _Overlay:
    def __init__(self, size: Size, colours: np.ndarray) -> None:
        self.colours, self._step = colours, preview_step(size)
        self.picture = np.zeros((*(ceil(side / self._step) for side in size), 3), np.uint8)

    def paint(self, window: Window, rgb: np.ndarray, labels: np.ndarray) -> None:
        step = self._step
        kept = np.s_[-window.top % step :: step, -window.left % step :: step]
        place = tuple(slice(ceil(s.start / step), ceil(s.stop / step)) for s in window.slices)
        self.picture[place] = pictures.blend(rgb[kept], self.colours.take(labels[kept], 0))


def _write_readings(
    model: DensePredictor, stack: RasterStack, parts: Parts, is_map: bool, outputs: Outputs
) -> None:
    name = f"{stack.name}.{model.spec.reading.modality}"
    if not is_map and model.spec.reading.modality == "depth":
        metres = np.nan_to_num(assemble(stack, parts))
        if metres.max() <= 65.534:  # or it is too far for 16-bit millimetres
            outputs.save_picture(f"{name}.png", (metres * 1000).round().astype(np.uint16))
            return
        parts = iter([(stack.image.whole, metres)])
    layout = {"dtype": "float32", "bands": model.channels, "nodata": np.nan}
    _write_tiff(f"{name}.tif", stack, parts, outputs, **layout)


def _write_tiff(
    name: str, stack: RasterStack, parts: Parts, outputs: Outputs, **layout: Any
) -> None:
    from secondsight.io import geotiff  # a slow import, which photographs skip

    with (
        outputs.writing(name) as scratch,
        geotiff.writing(scratch, stack.size, stack.grid, **layout) as write,
    ):
        for window, values in parts:
            write(window, values)
