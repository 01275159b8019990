"""A frozen backbone's maps of an image and of its views."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.runtime import hardware
from secondsight.settings.classification import View


def _zoomed(images: Tensor) -> Tensor:
    height, width = images.shape[2:]
    centre = images[..., height // 8 : -(height // 8), width // 8 : -(width // 8)]
    return resize(centre, (height, width))


VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "upright": lambda images: images,
    "mirrored": lambda images: images.flip(3),
    "flipped": lambda images: images.flip(2),
    "turned": lambda images: images.rot90(1, (2, 3)),
    "zoomed": _zoomed,
}


@dataclass(frozen=True)
class Recipe:
    taps: Taps
    views: tuple[View, ...]
    grid: tuple[int, int]

    def upright(self) -> "Recipe":
        return Recipe(self.taps, ("upright",), self.grid)


class FrozenFeatures(nn.Module):
    """Images (B, 3, H, W) → the layers' maps on one grid, each at a root mean square of one."""

    def __init__(self, recipe: Recipe, weights: dict[str, Tensor] | None = None) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone = Backbone(recipe.taps, pretrained=weights is None)
        if weights is not None:
            self.backbone.load_state_dict(weights)
        self.backbone.freeze()

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        layers = [resize(maps, self.recipe.grid).float() for maps in self.backbone(images)]
        scaled = [x * (x.square().mean((1, 2, 3), keepdim=True) + 1e-12).rsqrt() for x in layers]
        return torch.cat(scaled, 1).to(torch.bfloat16, memory_format=torch.channels_last)

    def of_views(self, rgb: Tensor) -> Tensor:
        """Stored images (B, H, W, 3) → (B, views, H, W, C)."""
        images = rgb.to(hardware.device()).permute(0, 3, 1, 2).float()
        views = torch.stack([VIEWS[view](images) for view in self.recipe.views], 1)
        # On a CPU, one image at a time is the fastest, and makes its maps its own function alone.
        groups = views.split(1) if hardware.device().type == "cpu" else [views]
        maps = torch.cat([self(group.flatten(0, 1)) for group in groups])
        return maps.permute(0, 2, 3, 1).unflatten(0, views.shape[:2])
