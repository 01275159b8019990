"""A sensor's readings, as channels that a network can learn from and as a picture.

Readings are (B, bands, H, W), and NaN where there is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from secondsight.networks.geometry import height_and_normals, slope
from secondsight.settings.data import Intrinsics

_DARKEST, _BRIGHTEST = 0.01, 0.001
"""The shares of a frame that a picture clips. The warm things in a scene are often few pixels."""


@dataclass(frozen=True)
class Sensor:
    modality: str
    centre: float | list[float]
    spread: float | list[float]
    intrinsics: Intrinsics | None = None
    metres_per_unit: float | None = None
    """Only in files of format 1. Later ones keep it in their `Reading`."""
    format: int = 1
    """Of the model file. In format 1 there is one band, and no channel that marks the holes."""

    @classmethod
    def fitted(
        cls, frames: Sequence[Tensor], modality: str, intrinsics: Intrinsics | None
    ) -> "Sensor":
        """From frames (bands, H, W)."""
        values = cls(modality, 0, 1).standardise(torch.stack(list(frames))[..., ::4, ::4].double())
        centre = values.nanmean((0, 2, 3), keepdim=True)
        spread = (values - centre).square().nanmean((0, 2, 3)).sqrt().nan_to_num(0)
        centres, spreads = centre.flatten().nan_to_num(0).tolist(), spread.tolist()
        return cls(modality, centres, [each or 1 for each in spreads], intrinsics, format=2)

    @property
    def bands(self) -> int:
        return len(self.centre) if isinstance(self.centre, list) else 1

    @property
    def channels(self) -> int:
        if self.format == 1:
            return 5 if self.modality == "depth" else 3
        return 6 if self.modality == "depth" else 2 * self.bands + 1

    def standardise(self, readings: Tensor) -> Tensor:
        values = readings.log() if self.modality == "depth" else readings
        return torch.stack([(band - c) / s for band, c, s in self._by_band(values)], 1)

    def restore(self, standardised: Tensor) -> Tensor:
        values = torch.stack([band * s + c for band, c, s in self._by_band(standardised)], 1)
        return values.exp() if self.modality == "depth" else values

    def encode(self, readings: Tensor) -> Tensor:
        """The standardised values, then what is derived from them, then 1 where there is a reading.

        Depth adds its height and normals, so that its first three channels resemble HHA. Other
        sensors add each band's contrast within the frame, which outlasts a drift in their level.
        """
        channels = [values := self.standardise(readings)]
        if self.modality == "depth":
            centre = self.centre[0] if isinstance(self.centre, list) else self.centre
            channels += height_and_normals(readings, self.intrinsics, torch.e**centre)
        elif self.format == 1:
            channels += [4 * slope(values, dim) for dim in (2, 3)]
        else:
            channels.append(4 * stretch(readings) - 2)
        if self.format > 1:
            channels.append(values.isfinite().any(1, keepdim=True).to(values.dtype))
        return torch.cat(channels, 1).nan_to_num(0, 0, 0).clamp(-8, 8)

    def surfaces(self, encoded: Tensor) -> Tensor:
        """Value and orientation, each in units of a difference that parts two surfaces."""
        if self.modality == "depth" or self.format == 1:
            return torch.cat([encoded[:, :1] / 0.1, encoded[:, 2:5] / 0.5], 1)
        return encoded[:, : self.bands] / 0.5

    def _by_band(self, values: Tensor) -> list[tuple[Tensor, float, float]]:
        centres, spreads = (
            each if isinstance(each, list) else [each] * values.shape[1]
            for each in (self.centre, self.spread)
        )
        return list(zip(values.unbind(1), centres, spreads, strict=True))


def stretch(readings: Tensor) -> Tensor:
    """Each frame's bands from 0 to 1, between their extreme percentiles, with the darks lifted."""
    sample = readings[..., ::2, ::2].flatten(2)
    count, is_hole = sample.shape[2], sample.isnan()
    darkest = sample.masked_fill(is_hole, torch.inf).topk(int(_DARKEST * count) + 1, largest=False)
    brightest = sample.masked_fill(is_hole, -torch.inf).topk(int(_BRIGHTEST * count) + 1)
    low, high = darkest.values[..., -1:, None], brightest.values[..., -1:, None]
    return ((readings - low) / (high - low)).clamp(0, 1).sqrt()


def picture(readings: Tensor) -> Tensor:
    """(B, 3, H, W), in whole numbers from 0 to 255, for a network that knows photographs.

    Nothing in it is fitted, so a frame's cached features serve every split of the data.
    """
    bands = stretch(readings).nan_to_num(0)
    count = bands.shape[1]
    groups = bands.tensor_split(3, 1) if count > 2 else (bands[:, :1], bands[:, -1:], bands)
    return torch.stack([group.mean(1) for group in groups], 1).mul(255).round()
