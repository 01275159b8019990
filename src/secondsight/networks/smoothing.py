"""Average class probabilities along surfaces, as colour and a sensor show them."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.networks.backbones import resize

_REACHES = (1, 2, 4, 8)


def smooth(probabilities: Tensor, rgb: Tensor, surfaces: Tensor | None, passes: int) -> Tensor:
    """All are (B, C, H, W). `surfaces` is from `Sensor.surfaces`, or None for colour alone."""
    guide = rgb / 16 if surfaces is None else torch.cat([rgb / 16, surfaces], 1)
    guide = resize(guide.float(), probabilities.shape[2:]).contiguous()
    distances = [(other - guide).square().sum(1, keepdim=True) for other in _neighbours(guide)]
    weights = (-0.5 * torch.stack(distances).clamp_max(60)).exp()
    total = 1 + weights.sum(0)
    for _ in range(passes):
        mixed = probabilities.clone()
        for weight, other in zip(weights.unbind(), _neighbours(probabilities), strict=True):
            mixed.addcmul_(weight, other)
        probabilities = mixed / total
    return probabilities


def _neighbours(maps: Tensor) -> Iterator[Tensor]:
    (height, width), margin = maps.shape[2:], max(_REACHES)
    padded = functional.pad(maps, (margin,) * 4, "replicate")
    for reach in _REACHES:
        for down, right in (-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1):
            top, left = margin + down * reach, margin + right * reach
            yield padded[..., top : top + height, left : left + width]
