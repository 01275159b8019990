"""A light head on a ViT's patch features, which a sensor's readings and features can join."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.networks.backbones import Backbone, resize
from secondsight.networks.batch import Batch
from secondsight.networks.blocks import Pointwise, conv_norm_relu, neighbours

DETAIL = 8
"""Output pixels along each side of a patch."""
LATTICE = 4
"""Training looks at one output pixel in this many along each side. They all share their weights."""
_SENSOR_WIDTH, _PIXEL_WIDTH, _KEY_WIDTH, _HIDDEN_WIDTH = 48, 32, 8, 12
_KERNEL = 5


def _reduction(inputs: int, outputs: int) -> nn.Sequential:
    product = Pointwise(inputs, outputs, bias=False)
    return nn.Sequential(product, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class LightNet(nn.Module):
    """Reads cached features, or computes them if it is given a backbone to train.

    The sensor's terms start at zero, so a student begins as the RGB teacher that it copies. They
    stay zero wherever the sensor has no reading, so the same weights serve frames without one.
    """

    auxiliary_weights = ()

    def __init__(
        self,
        channels: int,
        width: int,
        outputs: int,
        sensor_channels: int = 0,
        sensor_features: bool = False,
        backbone: Backbone | None = None,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.reduce = _reduction(channels, width)
        self.context = nn.Sequential(
            conv_norm_relu(width, width, 3, groups=width), _reduction(width, width)
        )
        self.dropout = nn.Dropout2d(0.1)
        self.refine = Refinement(width, outputs, sensor_channels)
        self.readings = self.reduce_sensor = None
        if sensor_channels:
            self.readings = nn.Sequential(
                nn.Conv2d(sensor_channels, _SENSOR_WIDTH, DETAIL, DETAIL),
                nn.ReLU(inplace=True),
                conv_norm_relu(_SENSOR_WIDTH, _SENSOR_WIDTH, 3),
                conv_norm_relu(_SENSOR_WIDTH, _SENSOR_WIDTH, 3, dilation=2),
                Pointwise(_SENSOR_WIDTH, width, bias=False),
            )
            nn.init.zeros_(self.readings.get_parameter("4.weight"))
        if sensor_features:
            self.reduce_sensor = _reduction(channels, width)
            self.gain = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, batch: Batch) -> list[Tensor]:
        features = torch.cat(self.backbone(batch.rgb), 1) if self.backbone else batch.features
        x = self.reduce(features)
        size = x.shape[2] * DETAIL, x.shape[3] * DETAIL
        pixels = resize(batch.rgb, size) / 64 - 2
        if self.readings:
            assert batch.sensor is not None
            sensor = resize(batch.sensor, size)
            added = self.readings(sensor)
            if self.reduce_sensor:
                # Times ten, or the gain would take most of a round to grow from zero.
                added = added + self.reduce_sensor(batch.sensor_features) * (10 * self.gain).to(x)
            x = x + added * functional.max_pool2d(sensor[:, -1:], DETAIL)
            pixels = torch.cat([pixels, sensor], 1)
        return [self.refine(self.dropout(x + self.context(x)), pixels, batch.lattice)]

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters()) if self.backbone else []


class Refinement(nn.Module):
    """From patches to pixels.

    A pixel mixes the outputs of the 3×3 nearest patches by how much it looks like them, which puts
    boundaries on the images' edges. It then corrects that mix by its own looks, so that a thing
    narrower than a patch can take a class that no patch has.
    """

    def __init__(self, width: int, outputs: int, sensor_channels: int) -> None:
        super().__init__()
        self.from_patches = Pointwise(width, _KEY_WIDTH + _HIDDEN_WIDTH + outputs)
        self.colour = nn.Conv2d(3, _PIXEL_WIDTH, _KERNEL)
        self.embed = nn.Linear(_PIXEL_WIDTH, _KEY_WIDTH + _HIDDEN_WIDTH)
        self.correct = nn.Linear(_HIDDEN_WIDTH, outputs)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(2)))
        nn.init.zeros_(self.from_patches.weight[:_KEY_WIDTH])
        nn.init.zeros_(self.correct.weight)
        self.sensor = None
        if sensor_channels:
            self.sensor = nn.Parameter(torch.zeros(_PIXEL_WIDTH, sensor_channels, _KERNEL, _KERNEL))

    def forward(self, patches: Tensor, pixels: Tensor, lattice: tuple[int, int] | None) -> Tensor:
        height, width = patches.shape[2:]
        start, stride = (lattice, LATTICE) if lattice else ((0, 0), 1)
        side = DETAIL // stride
        looks = self._describe(pixels, start, stride, _KERNEL // 2)
        looks = looks.view(-1, height, side, width, side, looks.shape[3]).transpose(2, 3)
        looks = looks.flatten(0, 2).flatten(1, 2).float()
        centres = self._describe(pixels, (1, 1), DETAIL, 0)[..., :_KEY_WIDTH].permute(0, 3, 1, 2)
        given = self.from_patches(patches).float()
        keys = neighbours(given[:, :_KEY_WIDTH] + centres)
        # The products below are tiny, and slower in half precision than in full.
        with torch.autocast(patches.device.type, enabled=False):
            # −‖pixel − key‖² / 4, less the term that is the same for all of a pixel's keys.
            likeness = keys @ looks[..., :_KEY_WIDTH].mT / 2 - keys.square().sum(2, True) / 4
            distances = _squared_distances(start, stride, patches.device)
            weights = (likeness - distances * self.log_sharpness.exp()).softmax(1)
            mixed = weights.mT @ neighbours(given[:, _KEY_WIDTH:])
            hidden = (mixed[..., :_HIDDEN_WIDTH] + looks[..., _KEY_WIDTH:]).relu_()
            outputs = self.correct(hidden).add_(mixed[..., _HIDDEN_WIDTH:])
        outputs = outputs.view(-1, height, width, side, side, outputs.shape[2]).transpose(2, 3)
        return outputs.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)

    def _describe(self, pixels: Tensor, start: tuple[int, int], stride: int, pad: int) -> Tensor:
        """(B, rows, columns, C), of every `stride`-th pixel from `start`."""
        weight = self.colour.weight
        weight = weight if self.sensor is None else torch.cat([weight, self.sensor], 1)
        shown = pixels[..., start[0] :, start[1] :]
        found = functional.conv2d(shown, weight, self.colour.bias, stride, pad)
        return self.embed(found.relu_().permute(0, 2, 3, 1))


def _squared_distances(start: tuple[int, int], stride: int, device: torch.device) -> Tensor:
    """(9, pixels): from the centres of the nearest patches to each pixel of one, in patches."""
    down, across = (
        (torch.arange(first + 0.5, DETAIL, stride, device=device) / DETAIL - 0.5)
        - torch.arange(-1, 2, device=device)[:, None]
        for first in start
    )
    return (down[:, None, :, None] ** 2 + across[None, :, None, :] ** 2).reshape(9, -1)
