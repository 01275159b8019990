"""From a raster's bands to a sensor's readings. All that is particular to depth is here."""

import numpy as np
from PIL import Image

from secondsight.io.colour import band_indices, known_values, opaque_value
from secondsight.io.images import Size, resize_plane
from secondsight.io.raster import Raster, Window
from secondsight.runtime.errors import UserError

_PLAUSIBLE_METRES = (0.1, 150)
_TINT = 20
"""How far apart the channels of a grey JPEG may lie."""


class SensorReader:
    """Reads windows of one raster as float32 (H, W, bands), with NaN for holes."""

    def __init__(self, raster: Raster, chosen: list[int] | None, count: int | None) -> None:
        """`count` is how many bands the readings must have, if that is known."""
        self.raster, total = raster, len(raster.tags)
        takes_last = total in chosen if chosen else total == count
        is_picture = bool({"red", "alpha"} & set(raster.tags))
        self.has_alpha = is_picture and not takes_last and opaque_value(raster) is not None
        self.bands = list(range(total - self.has_alpha))
        if chosen:
            self.bands = band_indices(raster, chosen, "sensor_bands")
        # A colour table on a map only paints its values. In a picture, it holds them.
        self.palette = None if raster.grid or raster.dtype != np.uint8 else raster.palette
        self.count = len(self.bands) if self.palette is None else 3
        self.is_grey = not chosen and count != 3 and self._looks_grey()
        self.count = 1 if self.is_grey else self.count
        if count and self.count != count:
            raise UserError(f"{raster.path} has {self.count} bands, and the sensor has {count}.")

    def read(self, window: Window | None = None) -> np.ndarray:
        values, holes = self.raster.read(window, self.bands)
        if self.palette is not None:
            values = self.palette[values[..., 0], :3]
        with np.errstate(over="ignore"):
            readings = self._convert(values)
        if holes is not None:
            np.copyto(readings, np.nan, where=holes)
        if self.has_alpha:
            alpha = self.raster.read(window, [len(self.raster.tags) - 1]).values
            np.copyto(readings, np.nan, where=alpha == 0)
        if values.dtype.kind == "f":
            readings[np.isinf(readings)] = np.nan
        return (
            readings.mean(2, float, keepdims=True).astype(np.float32) if self.is_grey else readings
        )

    def _convert(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32, order="C")

    def _looks_grey(self) -> bool:
        """Cameras and editors save one band as three equal colours, or nearly equal in a JPEG."""
        if self.count != 3 or (self.palette is None and self.raster.tags[0] != "red"):
            return False
        values = self.raster.glance(self.bands).values[0]
        colours = values if self.palette is None else self.palette[values[:, 0], :3]
        if self.raster.is_lossy:
            return bool(np.percentile(np.ptp(colours, axis=1), 99) <= _TINT)
        return bool((colours == colours[:, :1]).all())


class DepthReader(SensorReader):
    """Metres. Zero is a hole, and so is 65535, with which cameras mark what is out of range."""

    def __init__(self, raster: Raster, chosen: list[int] | None, unit: float | None) -> None:
        super().__init__(raster, chosen, None)
        if self.count != 1:
            raise UserError(
                f"{raster.path} has {self.count} bands, and depth is one number a pixel. "
                "For another sensor, name it with --modality."
            )
        self.unit = unit or (1 if raster.dtype.kind == "f" else 0.001)
        if unit is None:
            self._require_plausible()

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.unit == 0.001:  # float32 division gives the nearest value too, and is quicker
            metres = values.astype(np.float32, order="C") / 1000
        else:
            exact = values if self.unit == 1 else values.astype(float) * self.unit
            metres = exact.astype(np.float32, order="C")
        metres[(metres <= 0) | (values == np.uint16(65535))] = np.nan
        return metres

    def _require_plausible(self) -> None:
        path = self.raster.path
        if self.raster.dtype.itemsize == 1:
            raise UserError(f"{path} is 8-bit. Use 16-bit millimetres, or set metres_per_unit.")
        values = known_values(self.raster.glance(self.bands))[::7]
        metres = values[(values > 0) & (values != np.uint16(65535))] * self.unit
        low, high = _PLAUSIBLE_METRES
        if metres.size and not low <= (median := np.median(metres)) <= high:
            raise UserError(
                f"{path} has a median depth of {median:g} m. Integers are read as millimetres and "
                "floats as metres; for another unit set segmentation.data.metres_per_unit."
            )


def resize_readings(readings: np.ndarray, size: Size, modality: str) -> np.ndarray:
    """Depth takes the nearest pixel, which invents no surface. Others average what is known."""
    if readings.shape[:2] == tuple(size):
        return readings
    resize = resize_plane if modality == "depth" else _average_known
    return np.dstack([resize(band, size) for band in np.moveaxis(readings, 2, 0)])


def _average_known(plane: np.ndarray, size: Size) -> np.ndarray:
    def average(values: np.ndarray) -> np.ndarray:
        image = Image.fromarray(values.astype(np.float32))
        return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))

    known = np.isfinite(plane)
    if known.all():
        return average(plane)
    share = average(known)
    # A pixel that is mostly hole stays one, so that holes neither grow nor shrink.
    return average(np.where(known, plane, 0)) / np.where(share >= 0.5, share, np.float32("nan"))
