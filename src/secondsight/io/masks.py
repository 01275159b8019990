"""What the values and colours of a label mask mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from secondsight.io.colour import colour_bands
from secondsight.io.images import IGNORE
from secondsight.io.raster import Raster, Window
from secondsight.runtime.errors import UserError

VOID = {"void", "__ignore__"}
MISSING = 256
"""Stands for what a file marks as void. A plain 255 may yet be a binary mask's second class."""
_VOC_BORDER = (224, 224, 192)
_UNNAMED = -2
Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Legend:
    """The name of each label value, as a `classes.txt` or a label map gives it."""

    lines: dict[int, str]
    colours: dict[Colour, int] = field(default_factory=dict)
    source: Path | str = "classes.txt"

    @classmethod
    def of(cls, names: Sequence[str], source: Path | str = "classes.txt") -> "Legend":
        return cls(dict(enumerate(names)), source=source)

    @cached_property
    def classes(self) -> dict[int, str]:
        return {value: name for value, name in self.lines.items() if name.lower() not in VOID}

    def table(self, classes: Sequence[str] | None = None) -> np.ndarray:
        """Label value → index among `classes`, by name; IGNORE for void, and −1 if it has none."""
        names = [plain_name(name) for name in classes or self.classes.values()]
        table = np.full(MISSING + 1, -1, np.int16)
        table[[IGNORE, MISSING, *self.lines]] = IGNORE
        for value, name in self.classes.items():
            table[value] = names.index(plain_name(name)) if plain_name(name) in names else -1
        return table

    def describe(self) -> dict[str, list]:
        return {"classes": list(self.classes.values()), "label_values": list(self.classes)}


def plain_name(name: str) -> str:
    """LabelMe's `_background_` is everyone else's `background`."""
    return "background" if name.strip("_").lower() == "background" else name


def value_reader(raster: Raster, legend: Legend) -> Callable[[Window], np.ndarray]:
    """A function from a window of a mask to its label values, or MISSING."""
    if raster.is_lossy:
        raise UserError(f"{raster.path} is a JPEG or the like, which blurs label values. Use PNG.")
    if len(raster.tags) - (raster.tags[-1] == "alpha") not in (1, 3):
        raise UserError(f"{raster.path} has {len(raster.tags)} bands, and a mask has one or RGB.")
    meanings = None if raster.palette is None else _palette_values(raster, legend)

    def read(window: Window) -> np.ndarray:
        pixels, holes = raster.read(window, colour_bands(raster))
        values = pixels[..., 0]
        if meanings is not None:
            values = meanings[values]
        elif pixels.shape[2] == 3:
            values = _colour_values(raster, pixels, legend)
        if values.dtype == np.uint8 and holes is None:
            return values
        values = np.where(values == np.uint16(65535), np.uint8(IGNORE), values)
        void = ~(values >= 0)
        if holes is not None:  # a value that the legend names is that class, even as nodata
            void |= holes.all(2) & ~np.isin(values, list(legend.lines))
        if (odd := ~void & ((values > IGNORE) | (values != values.round()))).any():
            raise unknown_label(raster.path, values[odd].max(), legend)
        return np.where(void, np.uint16(MISSING), values).astype(np.uint16)

    return read


def values_in(raster: Raster, legend: Legend) -> set[int]:
    return _distinct(raster, value_reader(raster, legend))


def _distinct(raster: Raster, read: Callable[[Window], np.ndarray]) -> set[int]:
    height, width = raster.size
    rows = max(1, 2**22 // width)
    strips = (Window(top, 0, min(rows, height - top), width) for top in range(0, height, rows))
    counts = (np.bincount(read(strip).ravel()) for strip in strips)
    return {int(value) for each in counts for value in np.flatnonzero(each)}


def unknown_label(path: Path | str, value: float, legend: Legend) -> UserError:
    if name := legend.lines.get(int(value)) if value == int(value) else None:
        return UserError(f"{path} shows `{name}`, which is none of the classes that are trained.")
    return UserError(
        f"{path} holds label {value:g}, but {legend.source} names "
        f"{min(legend.lines)} to {max(legend.lines)}."
    )


def _colour_values(raster: Raster, pixels: np.ndarray, legend: Legend) -> np.ndarray:
    is_grey = (pixels == pixels[..., :1]).all()
    if legend.colours and pixels.dtype == np.uint8:
        values = _look_up(pixels, legend)
        if (unnamed := values == _UNNAMED).any() and not is_grey:
            colour = ",".join(map(str, pixels[unnamed][0]))
            raise UserError(f"{raster.path} has the colour {colour}, which {legend.source} lacks.")
        if not unnamed.any():
            return values
    if not is_grey:
        raise UserError(
            f"{raster.path} is colour-coded. Name the colours in {legend.source}, "
            "with lines such as `road:128,64,128`."
        )
    return pixels[..., 0]


def _look_up(colours: np.ndarray, legend: Legend) -> np.ndarray:
    """Each colour's label value, which is −1 for void, or _UNNAMED."""
    named = sorted(({_VOC_BORDER: -1} | legend.colours).items())
    weights = np.array([2**16, 2**8, 1], np.int32)
    keys, codes = np.array([colour for colour, _ in named]) @ weights, colours @ weights
    at = np.searchsorted(keys, codes).clip(max=len(keys) - 1)
    return np.where(
        keys[at] == codes, np.array([value for _, value in named], np.int16)[at], _UNNAMED
    )


def _palette_values(raster: Raster, legend: Legend) -> np.ndarray:
    """Each index's label value: itself, unless the colours say otherwise.

    Editors and PNG optimisers reorder a palette freely, and keep only how the mask looks.
    """
    assert raster.palette is not None
    colours, indices = raster.palette[:, :3], np.arange(len(raster.palette))
    if raster.grid:
        return indices
    used = list(_distinct(raster, lambda window: raster.read(window).values))
    if legend.colours and (by_colour := _look_up(colours, legend))[used].min() > _UNNAMED:
        return by_colour
    greys = np.where((colours == colours[:, :1]).all(1), colours[:, 0].astype(int), -1)
    shown = set(greys[used].tolist())
    # Pure black and white are what palettes paint classes in, so alone they prove nothing.
    if shown <= {*legend.lines, IGNORE} and shown - {0, IGNORE}:
        return greys
    if len(legend.lines) == 2 and greys[:2].tolist() == [255, 0]:
        indices[:2] = 1, 0
    return indices
