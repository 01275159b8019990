"""What a classifier's file says about it, and how it scores an image's views."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from secondsight.models.features import Recipe
from secondsight.networks import heads
from secondsight.runtime import hardware
from secondsight.settings.classification import Head, Members, Row


@dataclass(frozen=True)
class ClassifierSpec:
    row: Row
    classes: list[str]
    features: Recipe
    channels: list[int]
    head: Head
    members: Members
    kind: str = "classifier"

    def build(self, wide: heads.Linear = nn.Linear) -> nn.Module:
        sizes = self.channels, self.features.grid[0], len(self.classes)
        return heads.build(self.row, *sizes, self.head, self.members, wide)


def logits_of(head: nn.Module, maps: Tensor) -> Tensor:
    """From cached maps, (B, H, W, C)."""
    with hardware.autocast():
        return head(
            maps.to(hardware.device(), hardware.compute_dtype()).permute(0, 3, 1, 2)
        ).float()


@torch.no_grad()
def probabilities(head: nn.Module, views: Tensor) -> Tensor:
    """The mean over each image's views, from (B, views, H, W, C)."""
    return (
        logits_of(head, views.flatten(0, 1)).softmax(1).unflatten(0, views.shape[:2]).mean(1).cpu()
    )
