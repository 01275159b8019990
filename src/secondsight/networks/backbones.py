"""Pretrained timm networks as sources of feature maps."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from secondsight.networks import int8
from secondsight.networks.pretrained import Pretrained, fetch
from secondsight.runtime.errors import UserError

_PLAIN_VIT = "vision_transformer"
_VITS = (_PLAIN_VIT, "deit", "eva", "beit")
"""timm's modules of networks whose blocks all work on one grid of patches."""


@dataclass(frozen=True)
class Taps:
    """Which maps to take from which network, for images of which size."""

    backbone: str
    size: tuple[int, int]
    layers: tuple[int, ...] | None = None
    """Indices of a ViT's blocks or another network's stages. None: three deep levels."""
    weights: Pretrained | None = field(default=None, compare=False)

    def pinned(self) -> "Taps":
        """With the weights that the name stands for now. A model's file should keep these taps."""
        return self if self.weights else replace(self, weights=fetch(self.backbone))


class Backbone(nn.Module):
    """Maps images, with values from 0 to 255, to the chosen layers' maps, shallowest first.

    A plain ViT that is held in float16 on a CPU runs with 8-bit products, and gives no gradients.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, taps: Taps, pretrained: bool = True, state: Mapping[str, Tensor] | None = None
    ) -> None:
        """The weights are `state` if that is given, else pretrained or random."""
        super().__init__()
        import timm  # takes a second, which jobs that read cached features are spared

        pretrained = pretrained and state is None
        self.taps = taps = taps.pinned() if pretrained else taps
        architecture = _architecture(taps.backbone, taps.weights)
        self.family = timm.models.model_entrypoint(architecture).__module__.rpartition(".")[2]
        # Some stored models read a ViT through timm's wrapper for stages.
        is_wrapped = any(name.startswith("network.model.") for name in state or ())
        self.is_vit = self.family in _VITS and not is_wrapped
        options: dict[str, Any] = {"num_classes": 0}
        if not self.is_vit:
            usual = (2, 3, 4) if self.family == "vgg" else (-3, -2, -1)  # VGG ends in a pooling
            options = {"features_only": True, "out_indices": taps.layers or usual}
        if self.is_vit or timm.get_pretrained_cfg_value(architecture, "fixed_input_size"):
            options["img_size"] = taps.size  # position tables are resized once, here
        # Drawing a large ViT's random weights takes longer than loading the real ones.
        if self.family == _PLAIN_VIT and pretrained:
            options["weight_init"] = "skip"
        is_hollow = state is not None and self.family == _PLAIN_VIT
        with torch.device("meta") if is_hollow else nullcontext():
            self.network = create(taps.backbone, pretrained, taps.weights, **options)

        if self.is_vit:
            depth = len(self.network.blocks)
            usual_blocks = {max(0, depth * quarters // 4 - 1) for quarters in (2, 3, 4)}
            self.layers = _rising(taps.layers or tuple(usual_blocks), depth, taps.backbone)
            self.channels = [self.network.embed_dim] * len(self.layers)
        else:
            stages = self.network.feature_info
            self.layers = _rising(options["out_indices"], len(stages), taps.backbone)
            self.channels = stages.channels(self.layers)
        self.has_int8 = self.is_vit and int8.suits(self.network)
        for name in "mean", "std":
            values = torch.tensor(self.network.pretrained_cfg[name]) * 255
            self.register_buffer(name, values.view(3, 1, 1))
        if state is not None:
            self.load_state_dict(state, assign=is_hollow)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self._run(images)[0]

    def with_token(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """The maps, and the last one's class token (B, C), or its mean if it has none."""
        maps, token = self._run(images)
        return maps, maps[-1].mean((2, 3)) if token is None else token

    def _run(self, images: Tensor) -> tuple[list[Tensor], Tensor | None]:
        dtype = next(self.network.parameters()).dtype
        x = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        try:
            if self.has_int8 and dtype == torch.float16 and x.is_cpu:
                with torch.no_grad(), torch.autocast("cpu", enabled=False):
                    return self._blocks(self._quantised, x.float())
            if self.is_vit:
                return self._blocks(self.network, x.to(dtype))
            maps = self.network(x.to(dtype))
        except AssertionError as error:
            size = "×".join(map(str, x.shape[2:]))
            raise UserError(f"size: {self.taps.backbone} cannot read {size}: {error}") from error
        is_channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        return [each.permute(0, 3, 1, 2) for each in maps] if is_channels_last else maps, None

    def _blocks(self, network: Any, x: Tensor) -> tuple[list[Tensor], Tensor | None]:
        has_token = network.cls_token is not None
        found = network.forward_intermediates(
            x, self.layers, has_token, norm=True, stop_early=True, intermediates_only=True
        )
        maps = [each[0] for each in found] if has_token else found
        token = found[-1][1][:, 0] if has_token else None
        if self.family == _PLAIN_VIT:
            return maps, token
        # EVA and BEiT keep their final norm behind their pooling.
        maps = [network.fc_norm(each.movedim(1, 3)).movedim(3, 1) for each in maps]
        return maps, token if token is None else network.fc_norm(token)

    @cached_property
    def _quantised(self) -> nn.Module:
        return int8.quantised(self.network, self.layers)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_quantised"}


def create(name: str, pretrained: bool, weights: Pretrained | None = None, **options: Any) -> Any:
    """A timm network. Without `pretrained`, pinned `weights` need not be at hand."""
    import timm

    if pretrained and weights is None:
        weights = fetch(name)
    source = _architecture(name, weights)
    if weights and pretrained:
        if name.startswith("local-dir:") and fetch(name).digest != weights.digest:
            raise UserError(f"The weights in `{name}` have changed. Compute the features again.")
        if ":" in name:
            source = f"{name.partition(':')[0]}:{weights.location}"
        elif "@" in weights.location:
            options["pretrained_cfg_overlay"] = {"hf_hub_id": weights.location}
    elif ":" in name:
        options = (weights or fetch(name)).options | options
    try:
        return timm.create_model(source, pretrained=pretrained, **options)
    except (OSError, RuntimeError, LookupError, AssertionError, TypeError, ValueError) as error:
        asked = {key: options[key] for key in ("img_size", "out_indices") if key in options}
        raise UserError(
            f"The backbone `{name}` could not be built with {asked}: {error}"
        ) from error


def _architecture(name: str, weights: Pretrained | None) -> str:
    import timm

    architecture = (weights or fetch(name)).architecture if ":" in name else name
    if not timm.is_model(architecture):
        raise UserError(f"backbone: timm has no network named `{architecture}`.")
    return architecture


def _rising(layers: tuple[int, ...], count: int, name: str) -> list[int]:
    found = sorted({layer % count for layer in layers if -count <= layer < count})
    if len(found) < len(layers):
        raise UserError(
            f"layers: choose each of {name}'s {count} at most once, not {list(layers)}."
        )
    return found


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Average when shrinking, so that no position is skipped, and interpolate when growing."""
    if maps.shape[-2:] == tuple(size):
        return maps
    if math.prod(maps.shape[-2:]) > math.prod(size):
        source = maps.cpu() if maps.is_mps else maps  # MPS averages only by whole factors
        return nn.functional.adaptive_avg_pool2d(source, (size[0], size[1])).to(maps.device)
    return nn.functional.interpolate(maps, size, mode="bilinear")
