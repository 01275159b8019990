"""A segmenter, or a teacher of the sensor's readings: its description, and the whole model."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.io import modelfile
from secondsight.io.raster import Size
from secondsight.io.reading import Reading
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.networks import guided, light
from secondsight.networks.adapnet import AdapNet
from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.networks.batch import Batch
from secondsight.networks.sensor import Sensor, picture
from secondsight.networks.smoothing import smooth
from secondsight.runtime import hardware
from secondsight.runtime.serialisation import parse
from secondsight.settings.segmentation import Network

Arm = Literal["rgb", "rgbd", "depth"]
"""What a network reads. `depth`, the sensor alone, only starts AdapNet++'s second encoder."""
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
    """Passes over its predictions, along the surfaces that its inputs show."""
    sensor_features: bool = False
    """Whether it also reads the backbone's maps of the sensor's picture."""
    ignores_sensor: bool = False
    """Set where the pool's readings said nothing about its frames."""
    head: Literal["guided", "light"] = "light"
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def read(cls, path: Path) -> Self:
        described = modelfile.describe(path)
        if "head" not in described:  # format 1
            sensor = described["sensor"] or {}
            reading = {key: sensor[key] for key in ("modality", "metres_per_unit") if key in sensor}
            described |= {"head": "guided", "reading": reading}
        return parse(cls, described)

    @property
    def input_sensor(self) -> Sensor | None:
        """The sensor, if the network reads it."""
        return None if self.arm == "rgb" or self.ignores_sensor else self.sensor

    @property
    def input_size(self) -> Size:
        """Beside cached features, the images are needed only at the size of the output."""
        if self.features is None:
            return self.size
        detail = guided.DETAIL if self.head == "guided" else light.DETAIL
        return self.features.grid[0] * detail, self.features.grid[1] * detail

    def build(self, pretrained: bool = True) -> AdapNet | light.LightNet | guided.GuidedNet:
        outputs = len(self.classes)
        if self.kind == "depth_teacher" and self.sensor:
            outputs = self.sensor.bands
        if self.network.kind == "adapnet":
            return AdapNet(self.network.backbone, STREAMS[self.arm], outputs, pretrained)
        backbone, channels = None, self.channels
        if self.features is None:
            backbone = Backbone(Taps(self.network.backbone, self.size, (-1,)), pretrained)
            channels = sum(backbone.channels)
        sensor_channels = self.input_sensor.channels if self.input_sensor else 0
        sizes = channels, self.network.width, outputs, sensor_channels
        if self.head == "guided":
            return guided.GuidedNet(*sizes, backbone)
        return light.LightNet(*sizes, self.sensor_features, backbone)

    def at_size(self, rgb: Tensor, readings: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Images and readings (B, C, H, W), brought to the working size."""
        resized = readings if readings is None else shrink_readings(readings, self.size)
        return shrink_rgb(rgb, self.size), resized

    def inputs(self, rgb: Tensor, readings: Tensor | None) -> Batch:
        """From images and readings (B, C, H, W). Without readings, the sensor is all holes."""
        batch, sensor = Batch(shrink_rgb(rgb, self.input_size)), self.input_sensor
        if sensor and readings is not None:
            batch.sensor = sensor.encode(shrink_readings(readings, self.input_size))
        elif sensor:
            shape = rgb.shape[0], sensor.channels, *self.input_size
            batch.sensor = torch.zeros(shape, device=rgb.device)
        return batch


class Segmenter(nn.Module):
    """From raw pixels to probabilities. Training enters at `outputs`, with cached features."""

    def __init__(self, spec: SegmenterSpec, pretrained: bool = True) -> None:
        super().__init__()
        self.spec, self.precision = spec, hardware.compute_dtype()
        self.network = spec.build(pretrained)
        self.network.to(hardware.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.extractor: FrozenFeatures | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        """A head inside a results folder has no backbone; that then comes from the model hub."""
        return cls.load_head(path).with_backbone(modelfile.weights(path, "backbone.") or None)

    @classmethod
    def load_head(cls, path: Path, smoothing: int | None = None) -> Self:
        spec = SegmenterSpec.read(path)
        model = cls(spec if smoothing is None else replace(spec, smoothing=smoothing), False)
        model.network.load_state_dict(modelfile.weights(path, "network."))
        return model.eval()

    def with_backbone(self, weights: modelfile.Weights | None = None) -> Self:
        if self.spec.features:
            self.extractor = FrozenFeatures(self.spec.features.upright(), weights)
        return self

    def save(self, path: Path) -> None:
        backbone = self.extractor.backbone.state_dict() if self.extractor else None
        modelfile.save(path, self.spec, self.network.state_dict(), backbone)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def forward(self, rgb: Tensor, sensor: Tensor | None = None) -> Tensor:
        """uint8 (B, H, W, 3), and float32 (B, H, W, bands) with NaN for holes → (B, C, h, w).

        A segmenter gives probabilities, and a depth teacher readings.
        """
        rgb = hardware.upload(rgb, self.device).permute(0, 3, 1, 2)
        if sensor is not None:
            sensor = hardware.upload(sensor, self.device).permute(0, 3, 1, 2)
        rgb, sensor = self.spec.at_size(rgb, sensor)
        batch = self.spec.inputs(rgb, sensor)
        if self.extractor:
            batch.features = batch.sensor_features = _maps(self.extractor, rgb)
            if self.spec.sensor_features and sensor is not None:
                batch.sensor_features = _maps(self.extractor, picture(sensor))
        return self.predict(batch)

    def outputs(self, batch: Batch) -> list[Tensor]:
        """The logits and, in training, any auxiliary ones."""
        batch = replace(batch, target=None).each(
            lambda maps: hardware.upload(maps, self.device).to(self.precision)
        )
        with hardware.autocast(self.device, self.precision):
            return [output.float() for output in self.network(batch)]

    def predict(self, batch: Batch) -> Tensor:
        outputs = self.outputs(batch)[0]
        if self.spec.kind == "depth_teacher" and self.spec.sensor:
            return self.spec.sensor.restore(outputs)
        probabilities = outputs.contiguous().softmax(1)
        if not self.spec.smoothing:
            return probabilities
        batch = replace(batch, features=None, sensor_features=None)
        batch, sensor = (
            batch.each(lambda x: hardware.upload(x, self.device)),
            self.spec.input_sensor,
        )
        surfaces = sensor.surfaces(batch.sensor) if sensor and batch.sensor is not None else None
        return smooth(probabilities, batch.rgb, surfaces, self.spec.smoothing)


def _maps(extractor: FrozenFeatures, images: Tensor) -> Tensor:
    return extractor.of_views(images.permute(0, 2, 3, 1))[:, 0].permute(0, 3, 1, 2)


def shrink_rgb(images: Tensor, size: Size) -> Tensor:
    """(B, 3, H, W) in 8 bits, before and after."""
    if images.shape[2:] == tuple(size):
        return images
    if images.is_cpu:  # only a CPU resizes 8-bit images, and ten times as fast as floats
        return functional.interpolate(images, size, mode="bilinear", antialias=True)
    shrunk = functional.interpolate(images.float(), size, mode="bilinear", antialias=True)
    return shrunk.round().byte()


def shrink_readings(readings: Tensor, size: Size) -> Tensor:
    """(B, bands, H, W): the mean of the readings that there are."""
    if readings.shape[2:] == tuple(size):
        return readings
    return resize(readings.nan_to_num(0), size) / resize(readings.isfinite().float(), size)


def to_classes(logits: Tensor, size: Size) -> Tensor:
    """One image's logits (C, H, W) → its classes at `size`."""
    # Beyond two megapixels, the classes are enlarged and not the logits, to bound the memory.
    scale = min(1, (_LARGEST_UPSAMPLING / (size[0] * size[1])) ** 0.5)
    capped = [max(1, round(side * scale)) for side in size]
    logits = logits[None].contiguous(memory_format=torch.channels_last)
    classes = functional.interpolate(logits, capped, mode="bilinear").max(1, keepdim=True).indices
    return functional.interpolate(classes.byte(), size, mode="nearest-exact")[0, 0]
