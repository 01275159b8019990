"""Keep each class at its share of the pixels, on the frames where the teacher can be believed.

Believing whichever view has most to say makes every object a little larger, and rounds of
self-training let small classes drift. Both are biases, which one offset a class can take out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.segmentation.frames import Frames, Place
from secondsight.segmentation.views import COARSE, SAMPLED, Views

Labeller = Callable[[int, tuple[int, int] | None], Tensor]
"""From a pool's row, and a lattice or None, to that frame's probabilities (1, C, H, W)."""
_LARGEST_OFFSET = 3
_ITERATIONS = 30


@dataclass(frozen=True)
class Shares:
    rows: list[int]
    """The half of the pool that is most like the labelled frames, such as its day frames."""
    wanted: list[float]

    @classmethod
    def of_teacher(
        cls, pool: Frames, labelled: list[Place], labeller: Labeller, views: Views | None
    ) -> "Shares":
        """The RGB teacher's, or more where it finds more of a class in the sensor's picture."""
        sample = views.sample if views else list(range(len(pool)))[:SAMPLED]
        ours, theirs = (
            functional.normalize(pool.parts.descriptions(places))
            for places in ([pool.places[row] for row in sample], labelled)
        )
        nearest = (ours @ theirs.T).amax(1).argsort(descending=True, stable=True)
        familiar = nearest[: (len(sample) + 1) // 2].tolist()
        rows = [sample[at] for at in familiar]
        if not views:
            return cls(rows, class_shares(_coarse(labeller, rows)).tolist())
        wanted = class_shares(views.sampled["teacher"][familiar])
        if "borrowed" in views.trust:
            found = class_shares(views.sampled["borrowed"][familiar])
            belief = (4 * views.trust["borrowed"].correlation - 1).clamp(0, 1)
            wanted = wanted + belief * (found - wanted).clamp_min(0)
        return cls(rows, (wanted / wanted.sum()).tolist())

    def factors(self, labeller: Labeller) -> Tensor:
        coarse = _coarse(labeller, self.rows)
        return class_weights(coarse, coarse.new_tensor(self.wanted))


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


def _coarse(labeller: Labeller, rows: list[int]) -> Tensor:
    return torch.cat([labeller(row, COARSE) for row in rows])
