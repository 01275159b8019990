"""Decide once, from a sample of the training files, how every file is to be read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from secondsight.data.tiles import should_tile
from secondsight.io.colour import Range, fit_range
from secondsight.io.formats import open_raster
from secondsight.io.images import Size
from secondsight.io.raster import Raster
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError
from secondsight.settings.data import ColourSettings

_FEW, _MANY = 8, 128


@dataclass
class ColourFit:
    """What the training images are like."""

    reading: Reading
    size: Size = (1, 1)
    """The median image's."""
    is_tiled: bool = False
    reason: str = "none can be read"
    bands: list[int] = field(default_factory=list)
    spare_bands: list[int] = field(default_factory=list)
    values: Range | None = None
    """The lowest and the highest, where they have more than 8 bits."""


def fit_colour(images: list[Path], settings: ColourSettings, has_depth: bool = False) -> ColourFit:
    reading = Reading(**settings.model_dump(include=set(ColourSettings.model_fields)))
    # Plain 8-bit colour leaves nothing to fit, so a few files are enough to tell.
    for count in _FEW, _MANY:
        fits, values, is_alpha = [], [], []
        for raster in _some(images, count):
            with suppress(UserError):
                colour = reading.colour_reader(raster)
                bands, spare = (
                    [at + 1 for at in each] for each in (colour.bands, colour.spare_bands)
                )
                is_tiled, reason = should_tile(raster, has_depth)
                fits.append(ColourFit(reading, raster.size, is_tiled, reason, bands, spare))
                values += [colour.glance()] if colour.is_deep else []
                is_alpha += [colour.opaque is not None] if len(raster.tags) == 4 else []
        if not values and all(is_alpha):
            break
    if not fits:
        return ColourFit(reading)
    fit = sorted(fits, key=lambda fit: fit.size[0] * fit.size[1])[len(fits) // 2]
    if values and (pooled := np.concatenate(values)).size:
        fit.values = float(pooled.min()), float(pooled.max())
        reading = reading.model_copy(
            update={"colour_range": reading.colour_range or fit_range(pooled)}
        )
    # One dark or saturated tile of near-infrared must not pass for transparency.
    if is_alpha and np.mean(is_alpha) < 0.5:
        reading = reading.model_copy(update={"alpha": False})
    fit.reading = reading
    return fit


def count_bands(sensors: list[Path], reading: Reading) -> int | None:
    """How many bands most of the sensor's files give."""
    counts: Counter[int] = Counter()
    for raster in _some(sensors, _FEW):
        with suppress(UserError):
            counts[reading.sensor_reader(raster).count] += 1
    return counts.most_common(1)[0][0] if counts else None


def _some(paths: list[Path], count: int) -> Iterator[Raster]:
    """Spread over the files' sizes, which renaming does not change. Faulty ones are named later."""
    ordered = sorted(paths, key=lambda path: path.stat().st_size)
    shares = (np.arange(count) + 0.5) / count
    for at in np.unique((shares * len(ordered)).astype(int)) if ordered else []:
        with suppress(UserError), closing(open_raster(ordered[at])) as raster:
            yield raster
