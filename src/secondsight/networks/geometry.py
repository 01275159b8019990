"""What a depth camera's image says about the surfaces in it."""

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.settings.data import Intrinsics

_KINECT = Intrinsics(fx=519, fy=519, cx=320, cy=240, width=640, height=480)
_NORMALS_WIDTH = 128
"""Normals are measured across about 3/128 of the image; over less, depth steps drown them."""


def height_and_normals(depth: Tensor, camera: Intrinsics | None, usual: float) -> list[Tensor]:
    """From metres (B, 1, H, W): the height above the lowest point, scaled by the `usual` depth,
    and the normal's three components."""
    (height, width), camera = depth.shape[2:], camera or _KINECT
    step_x, step_y = camera.width / width / camera.fx, camera.height / height / camera.fy
    x = (torch.arange(width, device=depth.device) + 0.5) * step_x - camera.cx / camera.fx
    y = (torch.arange(height, device=depth.device) + 0.5) * step_y - camera.cy / camera.fy
    y = y[:, None]
    # Inverse depth is linear across a plane, so its slopes give the plane's normal.
    reach = max(1, round(width / _NORMALS_WIDTH))
    inverse = functional.pad(1 / depth, (reach,) * 4, "replicate")
    inverse = functional.avg_pool2d(inverse, 2 * reach + 1, 1)
    down, right = slope(inverse, 2) / step_y, slope(inverse, 3) / step_x
    ahead = inverse - right * x - down * y
    length = (down.square() + right.square() + ahead.square()).sqrt()
    elevation = -y * depth
    lowest = elevation.nan_to_num(torch.inf).amin((2, 3), keepdim=True)
    above = (elevation - lowest) * (2.5 / usual) - 1
    return [above, down / length, right / length, ahead / length]


def slope(maps: Tensor, dim: int) -> Tensor:
    """`torch.gradient`, in operations that ONNX takes for any batch size."""
    last = maps.shape[dim] - 1
    steps = maps.narrow(dim, 1, last) - maps.narrow(dim, 0, last)
    before = torch.cat([steps.narrow(dim, 0, 1), steps], dim)
    return (before + torch.cat([steps, steps.narrow(dim, last - 1, 1)], dim)) / 2
