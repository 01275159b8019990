"""Whether to cut large images into tiles or to scale them, and to what size."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from secondsight.data.sample import RasterStack, Sample
from secondsight.io.images import IGNORE, Size
from secondsight.io.raster import MAX_PIXELS, Raster, Window

_PATCH, _MOST_PATCHES, _FEWEST_A_SIDE = 14, 768, 16
_TILE_SIDES = range(18 * _PATCH, 28 * _PATCH, _PATCH)
_LARGE = 2000
_CAMERA_SHAPES = (5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9, 2)
_BLOCKS_A_SIDE = 4


def working_size(size: Size) -> Size:
    """The image's own shape in whole patches: near its own size, within the limits on patches."""
    rows, columns = (side / _PATCH for side in size)
    scale = max(1, _FEWEST_A_SIDE / min(rows, columns))
    scale = min(scale, math.sqrt(_MOST_PATCHES / (rows * columns)))
    rows, columns = (min(max(2, side * scale), 4096 // _PATCH) for side in (rows, columns))
    whole = math.floor if round(rows) * round(columns) > _MOST_PATCHES else round
    return whole(rows) * _PATCH, whole(columns) * _PATCH


def tile_size(size: Size) -> Size:
    """For each side, the largest of the usual lengths that covers it with little overlap."""

    def fitted(length: int) -> int:
        return min(_TILE_SIDES, key=lambda side: (max(-length % side / length, 0.02), -side))

    return fitted(size[0]), fitted(size[1])


def should_tile(image: Raster, has_depth: bool) -> tuple[bool, str]:
    """Things in a map are small beside the whole, and things in a photograph are not."""
    height, width = image.size
    if height * width <= _MOST_PATCHES * _PATCH**2:
        return False, "they are small"
    if image.grid:
        return True, "they are georeferenced"
    if height * width > MAX_PIXELS:
        return True, "they are too large to read whole"
    if image.from_camera or has_depth:
        return False, "they come from a camera"
    if max(height, width) < _LARGE:
        return False, f"they are under {_LARGE} pixels a side"
    shape = max(height, width) / min(height, width)
    if any(math.isclose(shape, usual, rel_tol=0.01) for usual in _CAMERA_SHAPES):
        return False, "they have a camera's shape"
    return True, "they are large, and have neither a camera's tags nor its shape"


def count_tiles(size: Size, tile: Size) -> int:
    return math.ceil(size[0] / tile[0]) * math.ceil(size[1] / tile[1])


def cut(stack: RasterStack, tile: Size) -> Iterator[Sample]:
    """The tiles that hold any data and, if there are labels, any label.

    The last tile of a row or column is moved back to fit, and what it repeats is void, so that
    each pixel is scored once. Blocks of neighbouring tiles share a group.
    """
    name = stack.name
    for top, height, repeated_rows, block_row in _spans(stack.size[0], tile[0]):
        for left, width, repeated_columns, block_column in _spans(stack.size[1], tile[1]):
            sample = stack.read(Window(top, left, height, width))
            if sample.labels is not None:
                sample.labels[:repeated_rows] = sample.labels[:, :repeated_columns] = IGNORE
                if (sample.labels == IGNORE).all():
                    continue
            if sample.has_data:
                group = sample.group or f"{name}@{block_row},{block_column}"
                yield padded(replace(sample, name=f"{name}@{top},{left}", group=group), tile)


def _spans(length: int, side: int) -> Iterator[tuple[int, int, int, int]]:
    """Each tile's start, its length, how much of it the one before holds too, and its block."""
    whole = max(1, length // side)
    per_block = max(2, math.ceil(whole / _BLOCKS_A_SIDE))
    for place, start in enumerate(range(0, length, side)):
        fitted = max(0, min(start, length - side))
        yield fitted, min(side, length), start - fitted, min(place, whole - 1) // per_block


def padded(sample: Sample, tile: Size) -> Sample:
    """An image that is smaller than a tile keeps its resolution too."""
    if sample.size == tuple(tile):
        return sample
    margins = [(0, side - own) for side, own in zip(tile, sample.size, strict=True)] + [(0, 0)]

    def pad(array: np.ndarray | None, value: float) -> np.ndarray | None:
        return (
            None if array is None else np.pad(array, margins[: array.ndim], constant_values=value)
        )

    return replace(
        sample,
        rgb=np.pad(sample.rgb, margins),
        sensor=pad(sample.sensor, np.nan),
        labels=pad(sample.labels, IGNORE),
        valid=None,
    )
