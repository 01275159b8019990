"""The second modality, turned into channels that a network can learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.runtime.errors import UserError
from secondsight.settings.data import Intrinsics

_KINECT = Intrinsics(fx=519, fy=519, cx=320, cy=240, width=640, height=480)
_NORMALS_WIDTH = 128
"""Normals are measured across about 3/128 of the image; over less, depth steps drown them."""


@dataclass(frozen=True)
class Sensor:
    """Readings are (B, 1, H, W), NaN where there is none. Only `depth` is given a geometry."""

    modality: str
    centre: float
    spread: float
    intrinsics: Intrinsics | None = None
    metres_per_unit: float | None = None
    """Of the files that it was trained on, if they were in an unusual unit."""

    @classmethod
    def fitted(
        cls, readings: Sequence[Tensor], modality: str, intrinsics: Intrinsics | None
    ) -> "Sensor":
        sample = torch.stack(list(readings[:: len(readings) // 64 + 1]))[..., ::4, ::4]
        values = cls(modality, 0, 1).standardise(sample.double())
        values = values[values.isfinite()]
        if len(values) < 2:
            raise UserError(f"The {modality} images hold no reading.")
        return cls(modality, values.mean().item(), values.std().item() or 1, intrinsics)

    @property
    def channels(self) -> int:
        return 5 if self.modality == "depth" else 3

    def standardise(self, readings: Tensor) -> Tensor:
        values = readings.log() if self.modality == "depth" else readings
        return (values - self.centre) / self.spread

    def restore(self, standardised: Tensor) -> Tensor:
        values = standardised * self.spread + self.centre
        return values.exp() if self.modality == "depth" else values

    def encode(self, readings: Tensor) -> Tensor:
        """Depth: its log, height and normals, of which the first three resemble HHA. Others: the
        value and its two slopes. Zero wherever there is no reading."""
        value = self.standardise(readings)
        if self.modality == "depth":
            channels = [value, *self._geometry(readings)]
        else:
            channels = [value, *(4 * slope for slope in torch.gradient(value, dim=(2, 3)))]
        return torch.cat(channels, 1).nan_to_num_(0, 0, 0).clamp_(-8, 8)

    def _geometry(self, depth: Tensor) -> list[Tensor]:
        height, width = depth.shape[2:]
        camera = self.intrinsics or _KINECT
        step_x, step_y = camera.width / width / camera.fx, camera.height / height / camera.fy
        x = (torch.arange(width, device=depth.device) + 0.5) * step_x - camera.cx / camera.fx
        y = (torch.arange(height, device=depth.device) + 0.5) * step_y - camera.cy / camera.fy
        y = y[:, None]
        # Inverse depth is linear across a plane, so its slopes give the plane's normal.
        reach = max(1, round(width / _NORMALS_WIDTH))
        inverse = functional.pad(1 / depth, (reach,) * 4, "replicate")
        inverse = functional.avg_pool2d(inverse, 2 * reach + 1, 1)
        down, right = torch.gradient(inverse, spacing=(step_y, step_x), dim=(2, 3))
        ahead = inverse - right * x - down * y
        length = (down.square() + right.square() + ahead.square()).sqrt()
        elevation = -y * depth
        lowest = elevation.nan_to_num(torch.inf).amin((2, 3), keepdim=True)
        above = (elevation - lowest) * (2.5 / torch.e**self.centre) - 1
        return [above, down / length, right / length, ahead / length]
