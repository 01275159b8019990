"""Self-training: the classifier labels unlabelled images, surest first, and is solved again."""

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.classification import ridge
from secondsight.classification.closed_form import Embedding, Fit, calibrated, calibration
from secondsight.classification.examples import Examples, rank_within
from secondsight.classification.mixture import Mixture


def self_train(examples: Examples, pool: Tensor, mixture: Mixture, rounds: int) -> Fit:
    count = len(examples)
    order = torch.cat([examples.in_turn(), count + torch.arange(len(pool))])
    space = Embedding(examples.vectors, torch.cat([examples.rows, pool]), order, mixture)
    groups = torch.cat([examples.groups, examples.groups.max() + 1 + torch.arange(len(pool))])

    def solve(picks: Tensor, labels: Tensor, weights: Tensor) -> tuple[ridge.Solution, Tensor]:
        """Also the pool's logits. No image's own pseudo-label counts for them, so it can change."""
        places = torch.cat([torch.arange(count), count + picks])
        targets = torch.cat([examples.targets, functional.one_hot(labels, examples.classes)])
        weights = torch.cat([examples.weights, weights])
        found = ridge.solve(space.points[places], targets, weights, groups[places], mixture.penalty)
        scores = space.points[count:] @ found.weight + found.bias
        scores[picks] = found.held_out[count:]
        sharpness, offsets = calibration(found.held_out[:count], examples)
        return found, scores * sharpness + offsets

    solution, logits = solve(pool[:0], pool[:0], torch.empty(0))
    # In a lopsided pool, what a rare class is given is mostly the common class's mistakes.
    sizes = _sizes(logits).float()
    trust = (sizes.median() / sizes.mean()).clamp(1e-2, 1) ** 2
    for done in range(1, rounds + 1):
        picks, labels = _surest(logits, round(_sizes(logits).median().item() * done / rounds))
        # A class's pseudo-labels weigh no more in all than its labels.
        each = count / examples.classes / labels.bincount()[labels]
        solution, logits = solve(picks, labels, trust * each.clamp_max(1))
    return calibrated(space, solution, examples)


def _sizes(logits: Tensor) -> Tensor:
    return logits.argmax(1).bincount(minlength=logits.shape[1])


def _surest(logits: Tensor, quota: int) -> tuple[Tensor, Tensor]:
    """Of each predicted class, the places of the `quota` widest margins, and their labels."""
    best, labels = logits.topk(2)
    order = (best[:, 1] - best[:, 0]).argsort(stable=True)
    picks = order[rank_within(labels[order, 0]) < quota]
    return picks, labels[picks, 0]
