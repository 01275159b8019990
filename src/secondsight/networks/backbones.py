"""Pretrained timm networks as sources of feature maps."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError


@dataclass(frozen=True)
class Taps:
    """Which maps to take from which network, for images of which size."""

    backbone: str
    size: tuple[int, int]
    layers: tuple[int, ...] | None = None
    """Indices of a ViT's blocks or a CNN's stages. None: three deep levels."""


class Backbone(nn.Module):
    """Maps images, with values from 0 to 255, to the chosen layers' maps."""

    mean: Tensor
    std: Tensor

    def __init__(self, taps: Taps, pretrained: bool = True) -> None:
        super().__init__()
        import timm  # takes a second, which jobs that read cached features are spared

        options: dict[str, Any] = {"features_only": True}
        is_vit = (
            timm.is_model(taps.backbone) and _timm_module(taps.backbone) == "vision_transformer"
        )
        if is_vit:
            # The position table is resized once here, not on every call.
            options = {"img_size": taps.size, "num_classes": 0}
        elif taps.backbone.startswith("vgg"):
            options["out_indices"] = taps.layers or (2, 3, 4)  # its last stage is only a pooling
        else:
            options["out_indices"] = taps.layers or (-3, -2, -1)
        self.network = create(taps.backbone, pretrained, **options)
        self.blocks = None
        if is_vit:
            depth = len(self.network.blocks)
            self.blocks = list(taps.layers or (depth // 2 - 1, depth * 3 // 4 - 1, depth - 1))
            if not all(-depth <= block < depth for block in self.blocks):
                raise UserError(f"layers: {taps.backbone} has {depth} blocks, not {self.blocks}.")
            self.channels = [self.network.embed_dim] * len(self.blocks)
            # On a CPU the fused attention kernel is half as fast as two bfloat16 products.
            if hardware.device().type == "cpu" and hardware.compute_dtype() == torch.bfloat16:
                for block in self.network.blocks:
                    block.attn.fused_attn = False
        else:
            self.channels = self.network.feature_info.channels()
        for name in "mean", "std":
            values = torch.tensor(self.network.pretrained_cfg[name]) * 255
            self.register_buffer(name, values.view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        dtype = next(self.network.parameters()).dtype
        x = ((images - self.mean) / self.std).to(dtype, memory_format=torch.channels_last)
        if self.blocks is not None:
            return self.network.forward_intermediates(
                x, self.blocks, norm=True, stop_early=True, intermediates_only=True
            )
        maps = self.network(x)
        is_channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        return [each.permute(0, 3, 1, 2) for each in maps] if is_channels_last else maps

    def freeze(self) -> "Backbone":
        self.to(hardware.device()).eval().requires_grad_(False)
        self.network.to(hardware.compute_dtype(), memory_format=torch.channels_last)
        return self


def create(name: str, pretrained: bool, **options: Any) -> Any:
    import timm

    if not timm.is_model(name):
        raise UserError(f"backbone: timm has no network named `{name}`.")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError, IndexError, AssertionError) as error:
        raise UserError(f"The backbone `{name}` could not be loaded: {error}") from error


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Average when shrinking, so that no position is skipped, and interpolate when growing."""
    if maps.shape[-2:] == tuple(size):
        return maps
    if math.prod(maps.shape[-2:]) > math.prod(size):
        return nn.functional.adaptive_avg_pool2d(maps, (size[0], size[1]))
    return nn.functional.interpolate(maps, size, mode="bilinear")


def _timm_module(name: str) -> str:
    from timm.models import model_entrypoint

    return model_entrypoint(name).__module__.rpartition(".")[2]
