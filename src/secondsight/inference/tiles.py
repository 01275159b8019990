"""A network's outputs over an image of any size, from overlapping tiles, in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import ceil

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.io.raster import Size, Window
from secondsight.runtime.errors import UserError

OVERLAP = 0.25
"""The least share of a tile's side that its neighbour covers too."""
LARGEST_TILE = 2048
_STRIP_VALUES = 2**26
"""An image whose row of tiles would hold more is done in several panels, side by side."""
_PIECE_WIDTH = 1024


def blend(
    size: Size, tile: Size, channels: int, outputs_of: Callable[[list[Window]], Iterator[Tensor]]
) -> Iterator[tuple[Window, Tensor]]:
    """Yield windows that cover the image once, each with its blended outputs.

    `outputs_of` takes a row of tiles, and gives each one's outputs. All are (H, W, channels).
    """
    height, width = min(tile[0], size[0]), min(tile[1], size[1])
    rows, columns = _fades(size[0], height), _fades(size[1], width)
    for left, right in _spans(0, size[1], max(2 * width, _STRIP_VALUES // (height * channels))):
        starts = [start for start in columns if left - width < start < right]
        strip = torch.zeros(height, starts[-1] + width - starts[0], channels)
        for top, below in pairwise([*rows, size[0]]):
            row = [Window(top, start, height, width) for start in starts]
            for start, outputs in zip(starts, outputs_of(row), strict=True):
                weights = rows[top][:, None, None] * columns[start][:, None]
                strip.narrow(1, start - starts[0], width).addcmul_(outputs.cpu(), weights)
            done = below - top
            for start, end in _spans(left, right, _PIECE_WIDTH):
                finished = strip[:done].narrow(1, start - starts[0], end - start)
                yield Window(top, start, done, end - start), finished
            strip = functional.pad(strip[done:], (0, 0, 0, 0, 0, done))


def square(side: int) -> Size | None:
    """The tile that a user asks for. With 0, there is none."""
    if side and not 32 <= side <= LARGEST_TILE:
        raise UserError(f"tile must be 0, or from 32 to {LARGEST_TILE}, not {side}.")
    return (side, side) if side else None


def enlarge(outputs: Tensor, size: Size) -> Tensor:
    """(C, h, w) → (*size, C)."""
    maps = outputs[None].contiguous(memory_format=torch.channels_last)
    return functional.interpolate(maps, size, mode="bilinear")[0].permute(1, 2, 0)


def _fades(length: int, side: int) -> dict[int, Tensor]:
    """Each tile's start along one axis → weights that fall to its edges, and sum to one."""
    steps = ceil((length - side) / max(1, side * (1 - OVERLAP)))
    starts = [(length - side) * step // max(1, steps) for step in range(steps + 1)]
    fade = torch.sin(torch.pi * (torch.arange(side) + 0.5) / side).square()
    total = torch.zeros(length)
    for start in starts:
        total[start : start + side] += fade
    return {start: fade / total[start : start + side] for start in starts}


def _spans(start: int, end: int, length: int) -> Iterator[tuple[int, int]]:
    return pairwise([*range(start, end, length), end])
