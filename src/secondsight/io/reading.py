"""How to read a file as training did. Stores and models carry this with them."""

from contextlib import closing
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from secondsight.io.colour import ColourReader, Range
from secondsight.io.formats import open_raster
from secondsight.io.images import Size
from secondsight.io.raster import Raster
from secondsight.io.sensors import DepthReader, SensorReader
from secondsight.runtime.errors import UserError


class Reading(BaseModel):
    """Bands count from 1. Whatever is None is decided for each file."""

    model_config = ConfigDict(frozen=True)

    colour_bands: list[int] | None = None
    alpha: bool | None = None
    """Whether a fourth band is transparency."""
    colour_range: Range | None = None
    """For colour of more than 8 bits."""
    modality: str = "depth"
    metres_per_unit: float | None = None
    bands: int | None = None
    """How many the sensor has."""
    sensor_bands: list[int] | None = None
    sensor_in_colour: bool = False
    """Whether `sensor_bands` are those of the colour file, so that the sensor has no files."""
    homography: list[list[float]] | None = None
    """From the sensor's pixels to the colour image's."""
    drawn_on: Literal["upright", "stored"] | None = None
    """Which pixels masks and sensor files match, where a photograph has an EXIF turn."""
    image_size: Size | None = None
    """The median training image's."""
    tile: Size | None = None
    """Images are cut to this size at their own resolution. With None they are scaled."""

    def image(self, path: Path | str | Raster, content: bytes | None = None) -> np.ndarray:
        with closing(open_raster(path, content)) as raster:
            rgb, valid = self.colour_reader(raster).read()
        if valid is not None and not valid.any():
            raise UserError(f"{raster.path} holds nothing but nodata.")
        return rgb

    def sensor(self, path: Path | str | Raster) -> np.ndarray:
        """On the file's own pixels."""
        with closing(open_raster(path)) as raster:
            return self.sensor_reader(raster).read()

    def colour_reader(self, raster: Raster) -> ColourReader:
        is_sensor = self.sensor_in_colour and len(raster.tags) in (self.sensor_bands or [])
        alpha = False if is_sensor else self.alpha
        return ColourReader(raster, self.colour_bands, alpha, self.colour_range)

    def sensor_reader(self, raster: Raster) -> SensorReader:
        if self.modality == "depth":
            return DepthReader(raster, self.sensor_bands, self.metres_per_unit)
        return SensorReader(raster, self.sensor_bands, self.bands)


def read_image(path: Path | str) -> np.ndarray:
    """An image as the networks see it: uint8 (H, W, 3), upright, on white where transparent."""
    return np.require(Reading().image(path), requirements="W")


def read_sensor(
    path: Path | str, modality: str = "depth", metres_per_unit: float | None = None
) -> np.ndarray:
    """A sensor's file as float32 (H, W, bands), with NaN for holes. Depth is in metres."""
    return Reading(modality=modality, metres_per_unit=metres_per_unit).sensor(path)
