"""Average class probabilities along surfaces, as colour and the second sensor show them."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.networks.backbones import resize

_REACHES = (1, 2, 4, 8)


def smooth(probabilities: Tensor, rgb: Tensor, encoded: Tensor, passes: int) -> Tensor:
    """Of one frame. All are (C, H, W), and `encoded` is from `Sensor.encode`."""
    # Colour, value and orientation, each in units of a difference that parts two surfaces.
    guide = torch.cat([rgb / 16, encoded[:1] / 0.1, encoded[2:] / 0.5])
    guide = resize(guide[None], probabilities.shape[1:])[0]
    distances = [(other - guide).square_().sum(0) for other in _neighbours(guide)]
    weights = torch.stack(distances).clamp_max_(60).mul_(-0.5).exp_()
    total = 1 + weights.sum(0)
    for _ in range(passes):
        mixed = probabilities.clone()
        for weight, other in zip(weights, _neighbours(probabilities), strict=True):
            mixed.addcmul_(weight, other)
        probabilities = mixed / total
    return probabilities


def _neighbours(maps: Tensor) -> Iterator[Tensor]:
    (height, width), margin = maps.shape[1:], max(_REACHES)
    padded = functional.pad(maps, (margin,) * 4, "replicate")
    for reach in _REACHES:
        for down, right in (-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1):
            top, left = margin + down * reach, margin + right * reach
            yield padded[:, top : top + height, left : left + width]
