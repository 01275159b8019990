"""A grid of values with any number of bands, exactly as a file stores them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from secondsight.io.images import Size
from secondsight.runtime.errors import UserError

MAX_PIXELS = 100_000_000
MAX_BYTES = 2**30
"""These two limit what is decoded at once."""
MAX_AREA = 2**32
"""The pixels of a file that is read by windows."""


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def size(self) -> Size:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Grid(NamedTuple):
    """Where a raster lies on the ground, in rasterio's terms."""

    crs: Any
    transform: Any


class Pixels(NamedTuple):
    values: np.ndarray
    """(H, W, bands)."""
    holes: np.ndarray | None = None
    """True where the file marks a value as missing."""


@dataclass(kw_only=True)
class Raster:
    path: Path | str
    size: Size
    dtype: np.dtype
    tags: tuple[str, ...]
    """What each band is said to be: `red`, `green`, `blue`, `alpha`, or else."""
    palette: np.ndarray | None = None
    """RGBA for each value, if the one band holds indices."""
    grid: Grid | None = None
    orientation: int = 1
    """The EXIF turn that has been applied."""
    is_lossy: bool = False
    from_camera: bool = False

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.size)

    def read(self, window: Window | None = None, bands: list[int] | None = None) -> Pixels:
        """Bands count from 0."""
        window = window or self.whole
        require_readable(self.path, window.size, len(bands or self.tags) * self.dtype.itemsize)
        return self._read(window, bands or list(range(len(self.tags))))

    def glance(self, bands: list[int] | None = None) -> Pixels:
        """Some thousands of pixels from all over the raster, as one row."""
        height, width = self.size
        windows = [self.whole]
        if height * width > 2048**2:
            rows, columns = min(height, 16), min(width, 16)
            tops = np.linspace(0, height - rows, 16, dtype=int).tolist()
            lefts = np.linspace(0, width - columns, 16, dtype=int).tolist()
            windows = [Window(top, left, rows, columns) for top in tops for left in lefts]
        # An odd step does not fall on the same few columns of each row.
        step = sum(window.height * window.width for window in windows) // 2**15 | 1

        def thin(arrays: list[np.ndarray]) -> np.ndarray:
            rows = [each.reshape(1, -1, each.shape[2])[:, ::step] for each in arrays]
            return np.concatenate(rows, axis=1)

        parts = [self.read(window, bands) for window in windows]
        holes = [part.holes for part in parts if part.holes is not None]
        return Pixels(thin([part.values for part in parts]), thin(holes) if holes else None)

    def turned(self, orientation: int) -> "Raster":
        """As an EXIF orientation would show it."""
        if orientation not in range(2, 9):
            return self

        def turn(array: np.ndarray) -> np.ndarray:
            array = array.swapaxes(0, 1) if orientation > 4 else array
            array = array[::-1] if orientation in (3, 4, 7, 8) else array
            return array[:, ::-1] if orientation in (2, 3, 6, 7) else array

        values, holes = self.read()
        return ArrayRaster.of(
            self.path,
            turn(values),
            holes=None if holes is None else turn(holes),
            tags=self.tags,
            palette=self.palette,
            orientation=orientation,
            is_lossy=self.is_lossy,
            from_camera=self.from_camera,
        )

    def close(self) -> None:
        """Let go of the file, if it is still held."""

    def _read(self, window: Window, bands: list[int]) -> Pixels:
        raise NotImplementedError


@dataclass(kw_only=True)
class ArrayRaster(Raster):
    values: np.ndarray
    holes: np.ndarray | None = None

    @classmethod
    def of(cls, path: Path | str, values: np.ndarray, **facts: Any) -> "ArrayRaster":
        values = np.atleast_3d(values.astype(np.uint8) if values.dtype == bool else values)
        height, width, count = values.shape
        facts = {"tags": ("",) * count, "dtype": values.dtype.newbyteorder("=")} | facts
        return cls(path=path, size=(height, width), values=values, **facts)

    def _read(self, window: Window, bands: list[int]) -> Pixels:
        chosen = slice(None) if bands == list(range(len(self.tags))) else bands
        where = (*window.slices, chosen)
        values = np.asarray(self.values[where], self.dtype)
        return Pixels(values, None if self.holes is None else self.holes[where])


def bands_last(path: Path | str, array: np.ndarray) -> np.ndarray:
    """An array that may be (H, W), (H, W, bands) or (bands, H, W), as (H, W, bands)."""
    while array.ndim > 3 and len(array) == 1:
        array = array[0]
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "buif":
        raise UserError(f"{path} holds {array.dtype} of shape {array.shape}, which is no raster.")
    if array.ndim == 3 and array.shape[2] > 16:
        first, middle, last = array.shape
        if first != middle and (first < min(middle, last) or middle == last):
            return np.moveaxis(array, 0, 2)
    return np.atleast_3d(array)


def require_readable(path: Path | str, size: Size, bytes_per_pixel: int) -> None:
    area = size[0] * size[1]
    if area > MAX_PIXELS or area * bytes_per_pixel > MAX_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_PIXELS // 10**6} million pixels, or 1 GiB, "
            "for what is decoded at once."
        )
