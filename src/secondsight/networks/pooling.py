"""An image's layers as one vector, in which each member of the closed-form ensemble has a part."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.networks.covariance import CovariancePooling


class Pooling(nn.Module):
    """Each layer's covariance, each layer's mean, and the class token, all at unit norm.

    A covariance is taken in a fixed random subspace. That scores about as well as principal axes
    and owes nothing to any image, so one pass serves every split.
    """

    def __init__(self, layers: list[int], channels: int, iterations: int) -> None:
        super().__init__()
        sizes = [min(channels, width) for width in layers]
        generator = torch.Generator().manual_seed(0)
        self.axes = nn.ParameterList(
            torch.linalg.qr(torch.randn(width, size, generator=generator)).Q.contiguous()
            for width, size in zip(layers, sizes, strict=True)
        )
        self.requires_grad_(False)
        self.covariance = CovariancePooling(iterations)
        self.lengths = [*(math.comb(size + 1, 2) for size in sizes), *layers, layers[-1]]

    def forward(self, maps: list[Tensor], token: Tensor) -> Tensor:
        positions = [layer.flatten(2).mT for layer in maps]
        covariances = [
            self.covariance((layer @ axes.to(layer.dtype)).mT[..., None])
            for layer, axes in zip(positions, self.axes, strict=True)
        ]
        parts = [*covariances, *(layer.float().mean(1) for layer in positions), token]
        return torch.cat([functional.normalize(part.float()) for part in parts], 1)
