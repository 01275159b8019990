"""Keep each class at its share of the pixels, on the frames where the teacher can be believed.

Believing whichever view has most to say makes every object a little larger, and rounds of
self-training let small classes drift. Both are biases, which one offset a class can take out.
"""

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.segmentation.frames import Frames

_LARGEST_OFFSET = 3
_ITERATIONS = 30


def familiar(pool: Frames, rows: list[int], labelled: Frames) -> list[int]:
    """The places in `rows` of the half that is most like some labelled frame: the day frames of a
    pool that is half night."""
    ours, theirs = _looks(pool, rows), _looks(labelled, list(range(len(labelled))))
    nearest = (ours @ theirs.T).amax(1)
    return nearest.argsort(descending=True, stable=True)[: (len(rows) + 1) // 2].tolist()


def class_shares(probabilities: Tensor) -> Tensor:
    """Of the pixels of (B, C, H, W) that each class wins."""
    winners = probabilities.max(1).indices.flatten()
    return (torch.bincount(winners, minlength=probabilities.shape[1]) + 1) / len(winners)


def class_weights(probabilities: Tensor, shares: Tensor) -> Tensor:
    """(C, 1, 1): factors on the probabilities, under which each class wins its share."""
    offsets = torch.zeros_like(shares)
    for iteration in range(_ITERATIONS):
        found = class_shares(probabilities * offsets.exp()[:, None, None])
        offsets += (shares / found).log() / (1 + iteration / 10)
        offsets = (offsets - offsets @ shares).clamp(-_LARGEST_OFFSET, _LARGEST_OFFSET)
    return offsets.exp()[:, None, None]


def _looks(frames: Frames, rows: list[int]) -> Tensor:
    means = [frames.parts.features("rgb", frames.places[row])[0].mean((1, 2)) for row in rows]
    return functional.normalize(torch.stack(means).float())
