"""A linear classifier on pooled vectors, solved in closed form and calibrated by leave-one-out."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.classification import ridge
from secondsight.classification.examples import Examples, Vectors, mapped, rank_within
from secondsight.classification.mixture import SAMPLE, USUAL_SHARPNESS, Mixture, choose, minimise

LANDMARKS = 3000
"""Up to so many images the solution is exact. Beyond, it lies in the span of so many (Nyström)."""
_JITTER = 1e-4
_FOLDS = 4


@dataclass(frozen=True)
class Fit:
    weight: Tensor
    """(classes, length): with `bias`, from a pooled vector to logits."""
    bias: Tensor
    held_out: Tensor
    """Each example's logits, from the fit that leaves its group out."""


class Embedding:
    """Coordinates in the span of some images' vectors, so that no matrix grows as images²."""

    def __init__(self, vectors: Vectors, rows: Tensor, order: Tensor, mixture: Mixture) -> None:
        """The first `LANDMARKS` places in `order` span it."""
        self.mixture, places = mixture, order[:LANDMARKS]
        self.landmarks = mapped(vectors, rows[places], mixture)
        self.points = mapped(vectors, rows, lambda batch: mixture(batch) @ self.landmarks.T)
        kernel = self.points[places].double()
        kernel.diagonal().add_(_JITTER)
        self.factor = torch.linalg.cholesky(kernel, upper=True).float()
        ridge.divide(self.points, self.factor)

    def linear(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The function `points @ weight + bias`, as a layer on the pooled vectors themselves."""
        scale = self.mixture.scale
        whole = torch.zeros(len(bias), len(scale))
        dual = torch.linalg.solve_triangular(self.factor, weight, upper=True)
        whole[:, scale > 0] = dual.T @ self.landmarks * scale[scale > 0]
        return whole, bias - whole @ self.mixture.centre


def fit(examples: Examples, mixture: Mixture) -> Fit:
    space = Embedding(examples.vectors, examples.rows, examples.in_turn(), mixture)
    solution = ridge.solve(
        space.points, examples.targets, examples.weights, examples.groups, mixture.penalty
    )
    return calibrated(space, solution, examples)


def calibrated(space: Embedding, solution: ridge.Solution, examples: Examples) -> Fit:
    """From scores to logits. The solution's first rows are the examples."""
    scores = solution.held_out[: len(examples)]
    sharpness, offsets = calibration(scores, examples)
    layer = space.linear(solution.weight * sharpness, solution.bias * sharpness + offsets)
    return Fit(*layer, scores * sharpness + offsets)


def calibration(scores: Tensor, examples: Examples) -> tuple[Tensor, Tensor]:
    """A factor, and each class's offset: ridge shrinks a rare class's scores despite its weight."""
    rarity = -examples.counts.clamp_min(1).log()
    judges = examples.weights * examples.testable

    def terms(free: Tensor) -> tuple[Tensor, Tensor]:
        return USUAL_SHARPNESS * free[0].exp(), free[1] * (rarity - rarity.mean())

    def loss(free: Tensor) -> Tensor:
        sharpness, offsets = terms(free)
        logits = scores * sharpness + offsets
        return functional.cross_entropy(logits, examples.labels, reduction="none") @ judges

    return terms(minimise(loss, 2)[0])


def cross_validated(examples: Examples, whole: Fit, lengths: list[int]) -> Tensor:
    """Leave-one-out logits, for which a small set's mixture is chosen without the image too.

    A few numbers that were tuned on an image's own label would flatter a small set's score.
    """
    distinct, groups = examples.groups.unique(return_inverse=True)
    if not 2 * _FOLDS <= len(distinct) <= SAMPLE:
        return whole.held_out
    classes = torch.zeros_like(distinct).scatter_reduce_(0, groups, examples.labels, "amax")
    folds = ((rank_within(classes) + classes) % _FOLDS)[groups]
    logits = torch.empty_like(whole.held_out)
    for fold in folds.unique():
        inside = folds == fold
        logits[inside] = fit(examples, choose(examples[~inside], lengths)).held_out[inside]
    return logits
