"""Shortlist the pairs of images that may show the same view, without trying every pair.

An image's centre, in each orientation, is looked for among shifted and zoomed windows of the
others. Both are described by their lowest spatial frequencies.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from secondsight.data.duplicates.thumbnails import SIDE, TURNS, grey, turned

_CENTRE = 0.75
_SHIFTS = {1: (-0.13, 0, 0.13), 0.88: (-0.11, 0, 0.11), 0.77: (-0.18, -0.06, 0.06, 0.18)}
WINDOWS = torch.tensor(
    [(zoom, x, y) for zoom, shifts in _SHIFTS.items() for x, y in product(shifts, shifts)]
)
"""Zoom and shift, in coordinates from −1 to 1."""
_UNMOVED = torch.tensor([[1.0, 0, 0]])
_FREQUENCIES = 8
_LEAST_CORRELATION = 0.6
_CELL = 2048
_LISTINGS = 3
"""Each centre is listed in this many cells, so the search is exhaustive up to 768 images."""


def shortlist(
    images: Tensor, outer: np.ndarray, inner: np.ndarray, groups: np.ndarray
) -> pd.DataFrame:
    """For each window of the `outer` rows, the likeliest of the `inner` rows in another group.

    The columns are `outer`, `window`, `inner`, `turn` and `score`.
    """
    windows = _describe(images, outer, WINDOWS).flatten(0, 1)
    turns = [_describe(images, inner, _UNMOVED, turn) for turn in range(TURNS)]
    centres = torch.cat(turns, 1).flatten(0, 1)
    owners, window = outer.repeat(len(WINDOWS)), np.tile(np.arange(len(WINDOWS)), len(outer))
    best, found = np.zeros(len(windows), np.float32), np.zeros(len(windows), int)
    for rows, columns in _cells(windows, centres):
        candidates, their_groups = centres[columns].T, groups[inner[columns // TURNS]]
        for part in np.split(rows, range(256, len(rows), 256)):
            scores = (windows[part] @ candidates).numpy()
            scores[groups[owners[part], None] == their_groups] = 0
            top = scores.argmax(1)
            best[part], found[part] = scores[np.arange(len(part)), top], columns[top]
    kept = best >= _LEAST_CORRELATION
    at, turn = np.divmod(found[kept], TURNS)
    pairs = {"outer": owners[kept], "window": window[kept], "inner": inner[at], "turn": turn}
    return pd.DataFrame(pairs).assign(score=best[kept])


def _describe(images: Tensor, rows: np.ndarray, windows: Tensor, turn: int = 0) -> Tensor:
    """A unit vector for each row and window: its cosine transform, whitened, less its mean."""
    zoom, x, y = windows.T
    across, down = _cosines(zoom * _CENTRE, x), _cosines(zoom * _CENTRE, y)
    order = torch.arange(float(_FREQUENCIES))
    whitening = torch.hypot(order, order[:, None])
    vectors = torch.empty(len(rows), len(windows), _FREQUENCIES**2)
    for start in range(0, len(rows), 256):
        planes = turned(grey(images[rows[start : start + 256]]), turn)[:, 0]
        spectra = torch.einsum("wvy,nyx,wux->nwvu", down, planes, across) * whitening
        # A blank window stays near 0, and so matches nothing.
        vectors[start : start + 256] = functional.normalize(spectra.flatten(2), dim=2, eps=0.1)
    return vectors


def _cosines(reach: Tensor, middle: Tensor) -> Tensor:
    """Each cosine's integral over each pixel, for spans of `middle` ± `reach`."""
    edges = (torch.linspace(-1, 1, SIDE + 1) - middle[:, None]) / reach[:, None]
    along = (edges.clamp(-1, 1)[:, None] + 1) / 2
    return (along * torch.sinc(along * torch.arange(_FREQUENCIES)[:, None])).diff()


def _cells(windows: Tensor, centres: Tensor) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of windows and centres that lie near one pivot: an inverted index."""
    count = -(-len(centres) // _CELL)
    if not count:
        return
    pivots = centres[
        torch.randperm(len(centres), generator=torch.Generator().manual_seed(0))[:count]
    ]

    def nearest(vectors: Tensor, many: int) -> np.ndarray:
        parts = [(part @ pivots.T).topk(min(many, count)).indices for part in vectors.split(2**14)]
        return torch.cat(parts).numpy()

    homes, listings = nearest(windows, 1), nearest(centres, _LISTINGS)
    for cell in range(count):
        rows, columns = (np.flatnonzero((each == cell).any(1)) for each in (homes, listings))
        if len(rows) and len(columns):
            yield rows, columns
