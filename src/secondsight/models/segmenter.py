"""A segmenter or depth teacher: its description, its file, and how it reads its inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.io import modelfile
from secondsight.io.images import Size
from secondsight.models.features import Recipe
from secondsight.networks.adapnet import AdapNet
from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.networks.light import DETAIL, LightNet
from secondsight.networks.sensor import Sensor
from secondsight.networks.smoothing import smooth
from secondsight.runtime import hardware
from secondsight.runtime.serialisation import parse
from secondsight.settings.segmentation import Network

Arm = Literal["rgb", "rgbd", "depth"]
"""What a network reads. `depth` alone only serves to start AdapNet++'s second encoder."""
STREAMS = {"rgb": ("rgb",), "rgbd": ("rgb", "depth"), "depth": ("depth",)}
_LARGEST_UPSAMPLING = 2**21


@dataclass(frozen=True)
class SegmenterSpec:
    kind: Literal["segmenter", "depth_teacher"]
    arm: Arm
    network: Network
    size: Size
    classes: list[str]
    label_values: list[int]
    sensor: Sensor | None = None
    features: Recipe | None = None
    """Set if the network reads a frozen backbone's maps, with `channels` in all."""
    channels: int = 0
    smoothing: int = 0
    """Passes over its predictions, along the surfaces that the sensor shows."""

    @property
    def input_size(self) -> Size:
        """Beside cached features, the images are needed only at the size of the output."""
        if self.features is None:
            return self.size
        return self.features.grid[0] * DETAIL, self.features.grid[1] * DETAIL

    def build(self, pretrained: bool = True) -> AdapNet | LightNet:
        outputs = len(self.classes) if self.kind == "segmenter" else 1
        network: AdapNet | LightNet
        if self.network.kind == "adapnet":
            network = AdapNet(self.network.backbone, STREAMS[self.arm], outputs, pretrained)
        else:
            backbone, channels = None, self.channels
            if self.features is None:
                backbone = Backbone(Taps(self.network.backbone, self.size, (-1,)), pretrained)
                channels = sum(backbone.channels)
            depth_channels = self.sensor.channels if self.sensor and self.arm == "rgbd" else 0
            network = LightNet(channels, self.network.width, outputs, depth_channels, backbone)
        return network.to(hardware.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


@dataclass
class Batch:
    """Maps (B, C, H, W) of the same views, each at its own resolution."""

    rgb: Tensor
    depth: Tensor | None = None
    features: Tensor | None = None
    target: Tensor | None = None

    def maps(self) -> dict[str, Tensor]:
        return {name: maps for name, maps in vars(self).items() if maps is not None}


class Model:
    def __init__(self, spec: SegmenterSpec, pretrained: bool = True) -> None:
        self.spec, self.network = spec, spec.build(pretrained)

    @classmethod
    def load(cls, path: Path) -> "Model":
        spec = parse(SegmenterSpec, modelfile.describe(path))
        model = cls(spec, pretrained=False)
        model.network.load_state_dict(modelfile.weights(path, "network."))
        model.network.eval()
        return model

    def save(self, path: Path, backbone: dict[str, Tensor] | None = None) -> None:
        modelfile.save(path, self.spec, self.network.state_dict(), backbone)

    def batch(self, rgb: Tensor, readings: Tensor | None, features: Tensor | None) -> Batch:
        """From images and readings at the input size, and cached features (B, H, W, C)."""
        device, sensor = hardware.device(), self.spec.sensor
        batch = Batch(rgb.to(device).float())
        if sensor and readings is not None and self.spec.arm != "rgb":
            batch.depth = sensor.encode(readings.to(device))
        if features is not None:
            batch.features = features.to(device).permute(0, 3, 1, 2)
        return batch

    def __call__(self, batch: Batch) -> list[Tensor]:
        inputs = [
            None
            if maps is None
            else maps.to(hardware.compute_dtype(), memory_format=torch.channels_last)
            for maps in (batch.rgb, batch.depth, batch.features)
        ]
        with hardware.autocast():
            outputs = self.network(*inputs)
        return [
            output.to(torch.float32, memory_format=torch.contiguous_format) for output in outputs
        ]

    @torch.no_grad()
    def predict(self, batch: Batch) -> Tensor:
        """A segmenter's probabilities, or a depth teacher's standardised readings."""
        outputs = self(batch)[0]
        if self.spec.kind != "segmenter":
            return outputs
        if batch.depth is None or not self.spec.smoothing:
            return outputs.softmax(1)
        frames = zip(outputs.softmax(1), batch.rgb, batch.depth, strict=True)
        return torch.stack([smooth(*frame, self.spec.smoothing) for frame in frames])


def shrink_rgb(stored: Tensor, size: Size) -> Tensor:
    """A stored image (H, W, 3) → (3, *size), still 8-bit."""
    image = stored.permute(2, 0, 1)
    if image.shape[1:] == size:
        return image
    return functional.interpolate(image[None].cpu(), size, mode="bilinear", antialias=True)[0]


def shrink_readings(stored: Tensor, size: Size) -> Tensor:
    """A stored raster (H, W, bands) → (bands, *size): the mean of the readings that there are."""
    plane = stored.permute(2, 0, 1)[None]
    return (resize(plane.nan_to_num(0), size) / resize(plane.isfinite().float(), size))[0]


def to_classes(logits: Tensor, size: Size) -> Tensor:
    """One image's logits (C, H, W) → its classes at `size`."""
    # Beyond two megapixels, the classes are enlarged and not the logits, to bound the memory.
    scale = min(1, (_LARGEST_UPSAMPLING / (size[0] * size[1])) ** 0.5)
    capped = [max(1, round(side * scale)) for side in size]
    logits = logits[None].contiguous(memory_format=torch.channels_last)
    classes = functional.interpolate(logits, capped, mode="bilinear").max(1, keepdim=True).indices
    return functional.interpolate(classes.byte(), size, mode="nearest-exact")[0, 0]
