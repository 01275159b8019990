"""From a raster's bands to the 8-bit colour that the networks see."""

import numpy as np

from secondsight.io.raster import Pixels, Raster, Window
from secondsight.runtime.errors import UserError

Range = tuple[float, float]
"""The values that become black and white."""

_COLOURS = ("red", "green", "blue")
_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)


def colour_bands(raster: Raster, chosen: list[int] | None = None) -> list[int]:
    """Those chosen, those tagged, or else the first three. One band is grey."""
    if chosen:
        return band_indices(raster, chosen, "colour_bands")
    if set(_COLOURS) <= set(raster.tags):
        return [raster.tags.index(colour) for colour in _COLOURS]
    return [0, 1, 2] if len(raster.tags) >= 3 else [0]


def band_indices(raster: Raster, numbers: list[int], setting: str) -> list[int]:
    """Users count bands from 1, as GDAL does."""
    if max(numbers) > len(raster.tags):
        raise UserError(
            f"{raster.path} has {len(raster.tags)} bands, but {setting} names band {max(numbers)}."
        )
    return [number - 1 for number in numbers]


def opaque_value(raster: Raster, is_alpha: bool | None = None) -> float | None:
    """What the last band holds where the image is opaque. None if that band is not transparency.

    Tools tag any fourth band as alpha, so the values decide: nearly all are opaque or clear.
    """
    last = len(raster.tags) - 1
    may_be_alpha = last == 3 or raster.tags[last] == "alpha"
    if is_alpha is False or not may_be_alpha:
        return None
    values = raster.glance([last]).values
    peak = np.nan_to_num(values).max()
    if not peak and not is_alpha and raster.tags[last] != "alpha":
        return None
    whites = _WHITES[1:] if raster.dtype.kind != "f" else _WHITES
    opaque = next((white for white in whites if white >= peak), float(peak))
    return opaque if is_alpha or np.isin(values, [0, opaque]).mean() >= 0.9 else None


def known_values(pixels: Pixels) -> np.ndarray:
    known = np.isfinite(pixels.values)
    return pixels.values[known if pixels.holes is None else known & ~pixels.holes]


def fit_range(values: np.ndarray) -> Range:
    """The one rule for colour of more than 8 bits.

    Values that fill a usual bit depth keep their brightness. Others are stretched between their
    0.1th and 99.9th percentiles, and from zero if they come near it, which keeps their hues.
    """
    if not values.size:
        return 0, 1
    low, high = np.percentile(values.astype(float), [0.1, 99.9]).tolist()
    whites = _WHITES if values.dtype.kind == "f" else _WHITES[1:]
    white = next((white for white in whites if white >= high), high)
    starts_dark = abs(low) <= high / 4
    if low == high or (starts_dark and (high >= 0.7 * white or white == 255 == whites[0])):
        return 0, white
    return (0 if starts_dark else low), high


class ColourReader:
    """Reads windows of one raster as RGB, with one choice of bands and scale for them all."""

    def __init__(
        self, raster: Raster, chosen: list[int] | None, is_alpha: bool | None, scale: Range | None
    ) -> None:
        self.raster, self.bands = raster, colour_bands(raster, chosen)
        last = len(raster.tags) - 1
        self.opaque = None if last in self.bands else opaque_value(raster, is_alpha)
        self.scale = None
        if self.is_deep:
            own = fit_range(self.glance())
            self.scale = scale or own
            whites = sorted([own[1], self.scale[1]])
            if whites[0] <= 1 and whites[1] >= 255 and self.glance().any():
                raise UserError(
                    f"{raster.path} has colour values up to {own[1]:g}, but the training images "
                    f"have them up to {self.scale[1]:g}. Save all on one scale."
                )

    @property
    def is_deep(self) -> bool:
        return self.raster.dtype != np.uint8 and self.raster.palette is None

    @property
    def spare_bands(self) -> list[int]:
        count = len(self.raster.tags) - (self.opaque is not None)
        return [band for band in range(count) if band not in self.bands]

    def glance(self) -> np.ndarray:
        """A sample of the colour values that are neither holes nor clear."""
        values, holes = self.raster.glance(self.bands)
        if self.opaque:
            clear = np.broadcast_to(self.raster.glance([self._last]).values == 0, values.shape)
            holes = clear if holes is None else holes | clear
        return known_values(Pixels(values, holes))

    def read(self, window: Window | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """RGB, on white where it is transparent; and where it has data, if not everywhere."""
        values, holes = self.raster.read(window, self.bands)
        opacity = None
        if values.dtype.kind == "f":
            holes = ~np.isfinite(values) if holes is None else holes | ~np.isfinite(values)
        if self.raster.palette is not None:
            values, alpha = np.split(self.raster.palette[values[..., 0]], [3], axis=2)
            opacity = alpha / np.float32(255) if alpha.min() < 255 else None
        elif self.scale:
            low, high = self.scale
            values = values if holes is None else np.where(holes, low, values)
            values = (values.astype(np.result_type(values, np.float32)).clip(low, high) - low) * (
                255 / (high - low)
            )
            values = values.round().astype(np.uint8)
        valid = None if holes is None else np.asarray(~holes.all(2))
        if self.opaque:
            alpha = np.nan_to_num(self.raster.read(window, [self._last]).values)
            opacity = (
                (alpha / np.float32(self.opaque)).clip(0, 1) if alpha.min() < self.opaque else None
            )
        if opacity is not None:
            values = (values * opacity + 255 * (1 - opacity)).round().astype(np.uint8)
            if self.raster.grid:  # on a map, clear means unsurveyed; in a cut-out, background
                valid = (opacity[..., 0] > 0) & (True if valid is None else valid)
        rgb = values.repeat(3, 2) if values.shape[2] == 1 else np.ascontiguousarray(values)
        return rgb, None if valid is None or valid.all() else valid

    @property
    def _last(self) -> int:
        return len(self.raster.tags) - 1
