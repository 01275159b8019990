"""Small square copies of images, and their eight orientations."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

SIDE = 64
TURNS = 8


def shrink(images: Iterable[np.ndarray]) -> Tensor:
    """uint8 images (H, W, 3) of any sizes → uint8 (N, 3, SIDE, SIDE)."""
    small = (
        Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BILINEAR) for each in images
    )
    stacked = np.fromiter(map(np.asarray, small), np.dtype((np.uint8, (SIDE, SIDE, 3))))
    return torch.from_numpy(stacked).permute(0, 3, 1, 2)


def grey(images: Tensor) -> Tensor:
    return images.float().mean(1, keepdim=True)


def turned(images: Tensor, turn: int) -> Tensor:
    """Turns 0 to 3 are quarter turns, and 4 to 7 those of the mirror image."""
    return (images.flip(-1) if turn >= 4 else images).rot90(turn % 4, (-2, -1))
