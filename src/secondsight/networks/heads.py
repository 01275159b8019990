"""The five classifiers of Akodad et al.'s ablation, as heads on frozen feature maps."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from secondsight.networks.blocks import Dropout
from secondsight.networks.covariance import CovariancePooling
from secondsight.settings.classification import Head, Members

Linear = Callable[[int, int], nn.Module]


def build(
    row: str,
    channels: list[int],
    grid: int,
    classes: int,
    head: Head,
    members: Members,
    wide: Linear = nn.Linear,
) -> nn.Module:
    """A head on maps with each layer's `channels` in turn. `wide` makes its hidden layers."""
    used = channels[-1] if row in ("plain", "covariance") else sum(channels)
    if row in ("plain", "multilayer"):
        return FirstOrder(used, grid, classes, head, wide)
    return Ensemble(used, classes, head, members if row == "ensemble" else Members(count=1), wide)


class Solved(nn.Module):
    """The closed form's head on pooled vectors, with examples of what its classes look like."""

    examples: Tensor
    least_likeness: Tensor

    def __init__(self, lengths: list[int], classes: int, examples: int) -> None:
        super().__init__()
        self.linear = nn.Linear(sum(lengths), classes)
        self.register_buffer("examples", torch.zeros(examples, sum(lengths[-2:])))
        self.register_buffer("least_likeness", torch.zeros(()))

    def forward(self, vectors: Tensor) -> Tensor:
        return self.linear(vectors)

    def gist(self, vectors: Tensor) -> Tensor:
        """The last layer's mean and class token, at unit norm."""
        return nn.functional.normalize(vectors[:, -self.examples.shape[1] :])

    def is_unfamiliar(self, vectors: Tensor) -> Tensor:
        return (self.gist(vectors) @ self.examples.T).amax(1) < self.least_likeness


class FirstOrder(nn.Module):
    """VGG's kind of head: pool, flatten, and two hidden layers."""

    def __init__(self, channels: int, grid: int, classes: int, head: Head, wide: Linear) -> None:
        super().__init__()
        self.channels, length = channels, channels * (grid // 2) ** 2
        self.classify = nn.Sequential(
            Standardise(length),
            wide(length, head.hidden),
            nn.ReLU(),
            Dropout(head.dropout),
            wide(head.hidden, head.hidden),
            nn.ReLU(),
            Dropout(head.dropout),
            nn.Linear(head.hidden, classes),
        )

    def forward(self, maps: Tensor) -> Tensor:
        pooled = nn.functional.max_pool2d(maps[:, -self.channels :], 2)
        return self.classify(pooled.permute(0, 2, 3, 1).flatten(1))


class Ensemble(nn.Module):
    """Each member reduces the maps to a subset, pools its covariance, and has a hidden layer."""

    def __init__(
        self, channels: int, classes: int, head: Head, members: Members, wide: Linear
    ) -> None:
        super().__init__()
        self.channels, size = channels, head.channels
        self.subsets = Subsets(channels, size, members)
        self.pool: nn.Module = CovariancePooling(head.iterations)
        length = size * (size + 1) // 2
        self.hidden = nn.ModuleList(
            nn.Sequential(Standardise(length), wide(length, head.hidden))
            for _ in range(members.count)
        )
        self.classify = nn.Sequential(
            nn.ReLU(), Dropout(head.dropout), nn.Linear(members.count * head.hidden, classes)
        )

    def forward(self, maps: Tensor) -> Tensor:
        subsets = self.subsets(maps[:, -self.channels :])
        hidden = [
            layer(self.pool(subset)) for layer, subset in zip(self.hidden, subsets, strict=True)
        ]
        return self.classify(torch.cat(hidden, 1))


class Subsets(nn.Module):
    """1×1 convolutions. In a chain, member k reads the maps and member k − 1's outputs."""

    picks: Tensor

    def __init__(self, channels: int, size: int, members: Members) -> None:
        super().__init__()
        self.from_maps, self.from_previous = nn.ModuleList(), nn.ModuleList()
        if members.subsets == "random":
            draws = [torch.randperm(max(channels, size))[:size] for _ in range(members.count)]
            self.register_buffer("picks", torch.stack(draws) % channels)
        else:
            self.from_maps.extend(
                nn.Linear(channels, size, bias=False) for _ in range(members.count)
            )
        if members.subsets == "chained":
            # A convolution of two concatenated inputs is the sum of one on each, without the copy.
            self.from_previous.extend(
                nn.Linear(size, size, bias=False) for _ in range(members.count - 1)
            )
        self.norms = nn.ModuleList(nn.BatchNorm2d(size) for _ in range(members.count))

    def forward(self, maps: Tensor) -> list[Tensor]:
        positions, subsets = maps.permute(0, 2, 3, 1).contiguous(), list[Tensor]()
        for member, norm in enumerate(self.norms):
            if self.from_maps:
                x = self.from_maps[member](positions)
            else:
                x = positions[..., self.picks[member]]
            if member and self.from_previous:
                x = x + self.from_previous[member - 1](subsets[-1].permute(0, 2, 3, 1))
            subsets.append(norm(x.permute(0, 3, 1, 2)).relu_())
        return subsets


class Standardise(nn.BatchNorm1d):
    """Centre a head's pooled vectors and give them one norm, whatever their length.

    What all images share would otherwise dominate them, and decide which learning rates diverge.
    """

    def __init__(self, length: int) -> None:
        super().__init__(length, eps=1e-2, affine=False)

    def forward(self, vectors: Tensor) -> Tensor:
        root = self.num_features**0.5
        rms = torch.linalg.vector_norm(vectors, dim=1, keepdim=True) / root
        return super().forward(vectors * rms.clamp_min(1e-6).reciprocal()) * (16 / root)
