"""A frozen backbone's maps of an image and of its views."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.networks.pooling import Pooling
from secondsight.runtime import hardware
from secondsight.runtime.files import digest
from secondsight.settings.classification import View

VERSION = 1
"""Raise it with any change to the maps' values: it outdates every cache."""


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
    pooling: tuple[int, int] | None = None
    """The channels and iterations of `Pooling`, whose vector then stands on a grid of 1×1."""

    def upright(self) -> "Recipe":
        return replace(self, views=("upright",))


def provenance(recipe: Recipe, precision: str) -> str:
    """A digest of all that an image's features follow from, but for the image."""
    taps = recipe.taps.pinned()
    assert taps.weights
    network = taps.weights.architecture, taps.weights.options, taps.weights.digest
    shape = taps.size, taps.layers, recipe.views, recipe.grid, recipe.pooling
    return digest(VERSION, network, shape, precision)


def frozen(taps: Taps, weights: Mapping[str, Tensor] | None = None) -> Backbone:
    """The backbone on this process's device, in its fastest precision."""
    backbone = Backbone(taps, state=weights).eval().requires_grad_(False)
    device, dtype = hardware.device(), hardware.compute_dtype()
    if backbone.has_int8 and hardware.uses_int8():
        dtype = torch.float16
    backbone.network.to(dtype, memory_format=torch.channels_last)
    return backbone.to(device)


class FrozenFeatures(nn.Module):
    """Images (B, 3, H, W) → the layers' maps on one grid, each at a root mean square of one."""

    def __init__(self, recipe: Recipe, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.backbone = frozen(recipe.taps, weights)
        self.recipe = replace(recipe, taps=self.backbone.taps)
        self.pool, self.channels = None, self.backbone.channels
        if recipe.pooling:
            self.pool = Pooling(self.channels, *recipe.pooling).to(hardware.device())
            self.channels = self.pool.lengths

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        # Rounded as in the cache, except for ONNX, whose runtimes mostly lack bfloat16.
        dtype = torch.float32 if torch.compiler.is_exporting() else torch.bfloat16
        if self.pool:
            return self.pool(*self.backbone.with_token(images))[..., None, None].to(dtype)
        layers = [resize(maps, self.recipe.grid).float() for maps in self.backbone(images)]
        scaled = [x * (x.square().mean((1, 2, 3), keepdim=True) + 1e-12).rsqrt() for x in layers]
        return torch.cat(scaled, 1).to(dtype, memory_format=torch.channels_last)

    def of_views(self, rgb: Tensor) -> Tensor:
        """Stored images (B, H, W, 3) → (B, views, H, W, C)."""
        images = hardware.upload(rgb, self.backbone.mean.device).permute(0, 3, 1, 2).float()
        views = torch.stack([VIEWS[view](images) for view in self.recipe.views], 1)
        # On a CPU, one image at a time is the fastest, and makes its maps its own function alone.
        is_singly = views.is_cpu and not torch.compiler.is_exporting()
        groups = views.split(1) if is_singly else [views]
        maps = torch.cat([self(group.flatten(0, 1)) for group in groups])
        return maps.permute(0, 2, 3, 1).unflatten(0, views.shape[:2])
