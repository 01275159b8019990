"""What `predict` takes in Python: paths, arrays and PIL images, alone or in batches."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from secondsight.io.formats import decode
from secondsight.io.raster import ArrayRaster, Raster
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError

Source = str | PathLike[str] | np.ndarray | Image.Image
Sources = Source | Sequence[Source | None]


def is_batch(images: object) -> bool:
    return isinstance(images, list | tuple) or getattr(images, "ndim", None) == 4


def paired(images: Any, sensors: Any) -> list[tuple[Source, Source | None]]:
    if not is_batch(images):
        return [(images, sensors)]
    if sensors is None:
        return [(image, None) for image in images]
    if not (is_batch(sensors) or getattr(sensors, "ndim", 0) == 3) or len(sensors) != len(images):
        raise UserError(f"A batch of {len(images)} images needs a batch of as many for `sensor`.")
    return list(zip(images, sensors, strict=True))


def raster_of(source: Source, name: str = "The image") -> Path | Raster:
    """A file's path, or what is in memory as a raster, which is then read as a file would be."""
    if isinstance(source, str | PathLike):
        return Path(source)
    if isinstance(source, Image.Image):
        return decode(name, source)
    values = np.asarray(source)
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "uif":
        raise UserError(
            f"{name} must be a path, a PIL image or an array of numbers (H, W, bands), "
            f"not {values.dtype} of shape {values.shape}."
        )
    if values.ndim == 3 and values.shape[0] <= 4 and min(values.shape[1:]) > 16:
        raise UserError(f"{name} has the shape {values.shape}. Put its bands last: (H, W, bands).")
    return ArrayRaster.of(name, values)


def reading_for(image: Path | Raster, reading: Reading) -> Reading:
    """Three 8-bit bands in memory are red, green and blue, wherever the model's files have them."""
    is_rgb = isinstance(image, Raster) and len(image.tags) == 3 and image.dtype == np.uint8
    return reading.model_copy(update={"colour_bands": None}) if is_rgb else reading
