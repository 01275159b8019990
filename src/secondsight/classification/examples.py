"""Labelled images as the closed form reads them: pooled vectors, fetched a few at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

Vectors = Callable[[Tensor], Tensor]
"""Rows → their float32 vectors."""
_BATCH = 256


@dataclass(frozen=True)
class Examples:
    vectors: Vectors
    rows: Tensor
    labels: Tensor
    groups: Tensor
    """Near-duplicates share a number."""
    classes: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Tensor | slice) -> "Examples":
        return replace(
            self, rows=self.rows[places], labels=self.labels[places], groups=self.groups[places]
        )

    @property
    def targets(self) -> Tensor:
        return torch.zeros(len(self), self.classes).scatter_(1, self.labels[:, None], 1)

    @property
    def counts(self) -> Tensor:
        return self.labels.bincount(minlength=self.classes)

    @property
    def weights(self) -> Tensor:
        """One on average, and the same in sum for every class."""
        inverse = 1 / self.counts[self.labels]
        return inverse / inverse.mean()

    @property
    def testable(self) -> Tensor:
        """Whether an image's class keeps an example when the image's group is left out."""
        pairs = torch.stack([self.labels, self.groups]).unique(dim=1)
        return pairs[0].bincount(minlength=self.classes)[self.labels] > 1

    def in_turn(self) -> Tensor:
        """Places in an order whose every beginning has the classes evenly, and copies last."""
        is_copy = rank_within(self.groups * self.classes + self.labels) > 0
        ranks = rank_within(self.labels + self.classes * is_copy)
        return (ranks + len(self) * is_copy).argsort(stable=True)

    def sample(self, count: int) -> "Examples":
        """At most `count`, each of another group, and of so few classes that each has several."""
        order = self[self.in_turn()]
        return order[(rank_within(order.groups) == 0) & (order.labels < count // 4)][:count]


def rank_within(keys: Tensor) -> Tensor:
    """How many equal keys come before each."""
    ordered, order = keys.sort(stable=True)
    ranks = torch.empty_like(order)
    ranks[order] = torch.arange(len(keys)) - torch.searchsorted(ordered, ordered)
    return ranks


def mapped(vectors: Vectors, rows: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function` of the rows' vectors, without ever holding all of those."""
    first, *rest = rows.split(_BATCH)
    part = function(vectors(first))
    whole = part.new_empty(len(rows), *part.shape[1:])  # torch.cat would hold everything twice
    whole[:_BATCH] = part
    for place, batch in zip(whole.split(_BATCH)[1:], rest, strict=True):
        place.copy_(function(vectors(batch)))
    return whole
