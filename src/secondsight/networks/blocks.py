"""Layers that several networks share."""

import torch
from torch import Tensor, nn


def conv_norm(
    inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    conv = nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def conv_norm_relu(
    inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    return conv_norm(inputs, outputs, kernel, dilation, groups).append(nn.ReLU(inplace=True))


def neighbours(maps: Tensor) -> Tensor:
    """(B, C, H, W) → (B·H·W, 9, C): the 3×3 cells around each, with the edge repeated."""
    channels, height, width = maps.shape[1:]
    reach = torch.arange(-1, 2, device=maps.device)
    rows, columns = (
        (torch.arange(side, device=maps.device)[:, None] + reach).clamp(0, side - 1)
        for side in (height, width)
    )
    cells = (rows[:, None, :, None] * width + columns[None, :, None, :]).flatten()
    return maps.flatten(2).mT.contiguous().index_select(1, cells).view(-1, 9, channels)


class Pointwise(nn.Linear):
    """A 1×1 convolution as one matrix product, which a CPU runs faster."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Dropout(nn.Dropout):
    """Four decisions from each random number: on a CPU, drawing them is nearly the whole cost."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu):
            return super().forward(x)
        words = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = torch.empty_like(x)
        draws = words.view(torch.int16).as_strided(kept.shape, kept.stride())
        torch.ge(draws, int(self.p * 2**16) - 2**15, out=kept)
        return x * kept.div_(1 - self.p)


class SSMA(nn.Module):
    """Self-supervised model adaptation (Valada et al.): gate two streams, then fuse them."""

    def __init__(self, channels: int, bottleneck: int, fuse: nn.Module) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv2d(channels, bottleneck, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(bottleneck, channels, 3, padding=1),
            nn.Sigmoid(),
        )
        self.fuse = fuse

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.cat([first, second], 1)
        return self.fuse(both * self.gate(both))
