"""AdapNet++, and its two-stream form fused by SSMA blocks (Valada et al., 2020).

The encoder keeps torchvision's post-activation order, so that ImageNet weights fit it, and takes
the dilation rates of the authors' released code.
"""

import torch
from torch import Tensor, nn

from secondsight.networks.backbones import create, resize
from secondsight.networks.batch import Batch
from secondsight.networks.blocks import SSMA, Dropout, conv_norm, conv_norm_relu

WIDTH = 256
SKIP = 24


class AdapNet(nn.Module):
    """One encoder for each of `streams` (`rgb`, `depth`), and one decoder."""

    auxiliary_weights = (0.6, 0.5)

    def __init__(
        self, backbone: str, streams: tuple[str, ...], outputs: int, pretrained: bool = True
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleDict({name: Encoder(backbone, pretrained) for name in streams})
        self.fusion = None
        if len(streams) == 2:
            skips = [SSMA(2 * SKIP, 8, nn.Conv2d(2 * SKIP, SKIP, 3, padding=1)) for _ in range(2)]
            self.fusion = nn.ModuleList([*skips, SSMA(2 * WIDTH, 32, conv_norm(2 * WIDTH, WIDTH))])
        self.stages = nn.ModuleList(
            DecoderStage(outputs, attend=self.fusion is not None) for _ in range(2)
        )
        self.output = nn.Sequential(conv_norm_relu(WIDTH, outputs), _upsampling(outputs, 4))

    def forward(self, batch: Batch) -> list[Tensor]:
        """The full-size output and, in training, the quarter- and eighth-size auxiliary ones."""
        rgb, sensor = batch.rgb, batch.sensor
        inputs = {"rgb": (rgb - 114) / 58, "depth": sensor if sensor is None else sensor[:, :3]}
        encoded = [encoder(inputs[name]) for name, encoder in self.encoders.items()]
        *skips, x = (
            [block(*pair) for block, *pair in zip(self.fusion, *encoded, strict=True)]
            if self.fusion
            else encoded[0]
        )
        auxiliary: list[Tensor] = []
        for stage, skip in zip(self.stages, reversed(skips), strict=True):
            x, guess = stage(x, skip)
            auxiliary = [guess, *auxiliary] if self.training else []
        return [resize(self.output(x), rgb.shape[-2:]), *auxiliary]

    def pretrained_parameters(self) -> list[nn.Parameter]:
        resnets = (encoder.get_submodule("resnet") for encoder in self.encoders.values())
        return [parameter for resnet in resnets for parameter in resnet.parameters()]


class Encoder(nn.Module):
    """A ResNet at output stride 16 with multiscale units, then eASPP. Gives two skips and that."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        resnet = create(backbone, pretrained, features_only=True, out_indices=(1, 2, 4))
        resnet.layer4[0].downsample[0].stride = (1, 1)
        for units, rates in (
            (resnet.layer2[-1:], (1, 2)),
            (resnet.layer3[2:], (1, 2)),
            (resnet.layer4, (2, 2)),
        ):
            for unit in units:
                unit.conv2 = Multiscale(unit.conv2, rates)
        last = resnet.layer4[-1]
        last.bn3 = nn.Sequential(last.bn3, Dropout(0.5))
        self.resnet = resnet
        *shallow, deep = resnet.feature_info.channels()
        self.skips = nn.ModuleList(conv_norm(channels, SKIP) for channels in shallow)
        self.context = EfficientASPP(deep)

    def forward(self, x: Tensor) -> list[Tensor]:
        *shallow, deep = self.resnet(x)
        return [skip(maps) for skip, maps in zip(self.skips, shallow, strict=True)] + [
            self.context(deep)
        ]


class Multiscale(nn.Module):
    """A pretrained 3×3 convolution whose two halves of outputs have their own dilations."""

    def __init__(self, original: nn.Conv2d, rates: tuple[int, int]) -> None:
        super().__init__()
        self.halves = nn.ModuleList()
        for weight, rate in zip(original.weight.detach().chunk(2), rates, strict=True):
            half = nn.Conv2d(weight.shape[1], len(weight), 3, 1, rate, rate, bias=False)
            half.weight = nn.Parameter(weight.clone())
            self.halves.append(half)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([half(x) for half in self.halves], 1)


class EfficientASPP(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = WIDTH // 4
        self.branches = nn.ModuleList([conv_norm_relu(channels, WIDTH)])
        for rate in 3, 6, 12:
            self.branches.append(
                nn.Sequential(
                    conv_norm_relu(channels, narrow),
                    conv_norm_relu(narrow, narrow, 3, rate),
                    conv_norm_relu(narrow, narrow, 3, rate),
                    conv_norm_relu(narrow, WIDTH),
                )
            )
        self.overall = conv_norm_relu(channels, WIDTH)
        self.merge = conv_norm(5 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        branches = [branch(x) for branch in self.branches]
        overall = self.overall(x.mean((2, 3), keepdim=True)).expand_as(branches[0])
        branches.append(overall.contiguous(memory_format=torch.channels_last))
        return self.merge(torch.cat(branches, 1))


class DecoderStage(nn.Module):
    def __init__(self, outputs: int, attend: bool) -> None:
        super().__init__()
        self.up = _upsampling(WIDTH, 2)
        self.attention = conv_norm_relu(WIDTH, SKIP) if attend else None
        self.refine = nn.Sequential(
            conv_norm_relu(WIDTH + SKIP, WIDTH, 3), conv_norm_relu(WIDTH, WIDTH, 3)
        )
        self.auxiliary = conv_norm(WIDTH, outputs)

    def forward(self, x: Tensor, skip: Tensor) -> tuple[Tensor, Tensor | None]:
        # Sides that 16 does not divide were rounded up on the way down.
        x = self.up(x)[..., : skip.shape[2], : skip.shape[3]]
        if self.attention:
            skip = skip * self.attention(x.mean((2, 3), keepdim=True))
        return self.refine(torch.cat([x, skip], 1)), self.auxiliary(x) if self.training else None


def _upsampling(channels: int, stride: int) -> nn.Sequential:
    """A transposed convolution that starts as bilinear interpolation, not as a checkerboard."""
    conv = nn.ConvTranspose2d(channels, channels, 2 * stride, stride, stride // 2, bias=False)
    tent = 1 - (torch.arange(2 * stride) + 0.5 - stride).abs() / stride
    conv.weight = nn.Parameter(torch.eye(channels)[:, :, None, None] * tent[:, None] * tent)
    return nn.Sequential(conv, nn.BatchNorm2d(channels))
