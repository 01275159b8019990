"""Which cached views of an image still show its class.

Turning an aerial photograph changes nothing. Turning a room, or mirroring an arrow, does, and
training on such a view would teach the wrong thing. The training images alone decide.
"""

from torch import Tensor
from torch.nn import functional

from secondsight.classification.examples import Examples, mapped
from secondsight.classification.mixture import USUAL_PENALTY, inverse_of
from secondsight.networks.backbones import resize
from secondsight.training.cache import Maps

_MOST_IMAGES = 2000
_TOLERATED_LOSS = 0.05


def harmless_views(maps: Maps | Tensor, examples: Examples) -> list[int]:
    """The views in which every class is recognised about as well as upright."""
    if maps.shape[1] == 1:
        return [0]
    sample = examples.sample(_MOST_IMAGES)

    def view(number: int) -> Tensor:
        return mapped(lambda rows: maps[rows][:, number], sample.rows, _quadrants)

    upright = view(0)
    centre = upright.mean(0)
    upright = functional.normalize(upright - centre)
    inverse = inverse_of(upright @ upright.T, USUAL_PENALTY / sample.weights)
    dual = inverse @ sample.targets

    def recognised(vectors: Tensor) -> Tensor:
        """By ridge regression on all upright images but the one itself."""
        kernel = vectors @ upright.T + 1
        own = (kernel * inverse).sum(1) / inverse.diagonal()
        return (kernel @ dual - own[:, None] * dual).argmax(1) == sample.labels

    before = recognised(upright)
    others = {
        number: recognised(functional.normalize(view(number) - centre))
        for number in range(1, maps.shape[1])
    }
    return [0, *(number for number, after in others.items() if not _harms(before, after, sample))]


def _quadrants(maps: Tensor) -> Tensor:
    """Means that keep left from right, and top from bottom."""
    side = min(2, maps.shape[1])
    return resize(maps.permute(0, 3, 1, 2), (side, side)).flatten(1).float()


def _harms(before: Tensor, after: Tensor, sample: Examples) -> bool:
    """Whether the set loses a little, or a class loses most images or more than chance explains."""
    known, lost, gained = (
        sample.labels[which].bincount(minlength=sample.classes)
        for which in (before, before & ~after, after & ~before)
    )
    net = lost - gained
    is_ruined = (net > 1) & (net > known / 2) | (net > 3 * (lost + gained).sqrt())
    return bool(is_ruined.any() or net.sum() > _TOLERATED_LOSS * len(sample))
