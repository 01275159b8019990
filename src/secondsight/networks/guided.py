"""The light head of model files in format 1. New models have the one in `light`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.networks.backbones import Backbone, resize
from secondsight.networks.batch import Batch
from secondsight.networks.blocks import SSMA, conv_norm, conv_norm_relu, neighbours

DETAIL = 4
"""Output pixels along each side of a patch."""
_DEPTH_WIDTH = 64
_GUIDE_WIDTH = 16


class GuidedNet(nn.Module):
    """Reads cached features, or computes them if it is given a backbone to train."""

    def __init__(
        self,
        channels: int,
        width: int,
        outputs: int,
        depth_channels: int = 0,
        backbone: Backbone | None = None,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.reduce = conv_norm_relu(channels, width)
        self.depth = None
        if depth_channels:
            self.depth = nn.Sequential(
                nn.Conv2d(depth_channels, _DEPTH_WIDTH, DETAIL, DETAIL),
                nn.ReLU(inplace=True),
                conv_norm_relu(_DEPTH_WIDTH, _DEPTH_WIDTH, 3),
                conv_norm_relu(_DEPTH_WIDTH, _DEPTH_WIDTH, 3, dilation=2),
            )
            both = width + _DEPTH_WIDTH
            self.fusion = SSMA(both, 16, conv_norm(both, width))
        self.context = nn.Sequential(
            conv_norm_relu(width, width, 3, groups=width), conv_norm_relu(width, width)
        )
        self.output = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(width, outputs, 1))
        self.upsample = GuidedUpsampling(width, depth_channels)

    def forward(self, batch: Batch) -> list[Tensor]:
        rgb, depth, features = batch.rgb, batch.sensor, batch.features
        if self.backbone:
            features = torch.cat(self.backbone(rgb), 1)
        x = self.reduce(features)
        detail = (x.shape[2] * DETAIL, x.shape[3] * DETAIL)
        rgb, depth = resize(rgb, detail) / 64 - 2, depth if depth is None else resize(depth, detail)
        if self.depth:
            x = x + self.fusion(x, self.depth(depth))
        x = x + self.context(x)
        return [self.upsample(self.output(x), x, rgb, depth)]


class GuidedUpsampling(nn.Module):
    """Each pixel mixes the 3×3 nearest patches' outputs, by how much it looks like them."""

    def __init__(self, width: int, depth_channels: int) -> None:
        super().__init__()
        self.colour = nn.Conv2d(3, _GUIDE_WIDTH, 3, padding=1, bias=False)
        self.depth = None
        if depth_channels:
            self.depth = nn.Conv2d(depth_channels, _GUIDE_WIDTH, 3, padding=1, bias=False)
        self.embed = nn.Sequential(
            nn.BatchNorm2d(_GUIDE_WIDTH),
            nn.ReLU(inplace=True),
            nn.Conv2d(_GUIDE_WIDTH, _GUIDE_WIDTH, 1),
        )
        self.key_shift = nn.Conv2d(width, _GUIDE_WIDTH, 1)
        self.nearness = nn.Parameter(torch.zeros(9, DETAIL**2))

    def forward(self, values: Tensor, patches: Tensor, rgb: Tensor, depth: Tensor | None) -> Tensor:
        batch, channels, height, width = values.shape
        guide = self.colour(rgb)
        guide = self.embed(guide + self.depth(depth) if self.depth else guide)
        keys = neighbours(functional.avg_pool2d(guide, DETAIL) + self.key_shift(patches))
        pixels = guide.permute(0, 2, 3, 1).reshape(batch, height, DETAIL, width, DETAIL, -1)
        pixels = pixels.transpose(2, 3).reshape(-1, DETAIL**2, _GUIDE_WIDTH)
        # −‖pixel − key‖² / 4, less the term that is the same for all of a pixel's keys.
        likeness = keys @ pixels.mT / 2 - keys.square().sum(2, keepdim=True) / 4
        mixed = (likeness + self.nearness).softmax(1).mT @ neighbours(values)
        mixed = mixed.view(batch, height, width, DETAIL, DETAIL, channels).permute(0, 5, 1, 3, 2, 4)
        return mixed.reshape(batch, channels, height * DETAIL, width * DETAIL)
