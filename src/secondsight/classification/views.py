"""Which cached views of an image still show its class.

Turning an aerial photograph changes nothing. Turning a room, or mirroring an arrow, does, and
training on such a view would teach the wrong thing. The training images alone decide.
"""

import torch
from torch import Tensor
from torch.nn import functional

_MOST_IMAGES = 2000
_TOLERATED_LOSS = 0.05


def harmless_views(maps: Tensor, labels: Tensor, rows: list[int]) -> list[int]:
    """The views that the upright images' class means recognise about as well as the upright one."""
    rows = rows[:_MOST_IMAGES]
    # Filled in place: thousands of small results among large temporaries would fragment the heap.
    pooled = torch.empty(len(rows), maps.shape[1], maps.shape[4])
    for place, row in enumerate(rows):
        pooled[place] = maps[row].flatten(1, 2).mean(1)
    upright, truth = pooled[:, 0], labels[rows]
    vectors = functional.normalize((pooled - upright.mean(0)) / (upright.std(0) + 1e-3), dim=2)
    sums = functional.one_hot(truth).T.float() @ vectors[:, 0]
    likeness = vectors @ functional.normalize(sums).T
    # An image must not vouch for itself, so it is taken out of its own class's mean.
    others = functional.normalize(sums[truth] - vectors[:, 0])
    likeness[range(len(rows)), :, truth] = (vectors * others[:, None]).sum(2)
    accuracy = (likeness.argmax(2) == truth[:, None]).float().mean(0)
    return (accuracy >= accuracy[0] - _TOLERATED_LOSS).nonzero().flatten().tolist()
