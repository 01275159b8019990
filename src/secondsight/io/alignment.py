"""Bring a mask or a sensor's raster onto the pixels of its colour image."""

import math
from collections.abc import Callable

import numpy as np

from secondsight.io.raster import Raster, Window
from secondsight.runtime.errors import UserError

_MOST_POINTS = 2**22
"""A whole view is about to be scaled down, so a large one is aligned at a lower resolution."""
Read = Callable[[Window], np.ndarray]


class Alignment:
    """By a homography, by the two files' coordinates, or as the same view at another resolution."""

    def __init__(
        self, source: Raster, image: Raster, homography: list[list[float]] | None = None
    ) -> None:
        self.source, self.image = source, image
        (height, width), (rows, columns) = source.size, image.size
        # From the image's pixel corners to the source's.
        self.matrix = stretch = np.diag([width / columns, height / rows, 1])
        self.reprojects = False
        if homography:
            centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
            self.matrix = centres @ np.linalg.inv(homography) @ np.linalg.inv(centres)
        elif source.grid and image.grid:
            crs = source.grid.crs, image.grid.crs
            self.reprojects = all(crs) and crs[0] != crs[1]
            self.matrix = np.linalg.solve(_to_ground(source), _to_ground(image))
        elif not same_shape(source, image):
            raise UserError(
                f"{source.path} is {width}×{height}, but its image is {columns}×{rows}."
            )
        drift = np.abs(self.matrix - stretch) @ [columns, rows, 1]
        self.is_same_view = not self.reprojects and drift[:2].max() < 0.01 and drift[2] < 1e-6
        if not self.is_same_view and not self._overlaps():
            cause = "segmentation.data.homography" if homography else "their coordinates"
            raise UserError(f"{source.path} covers no part of {image.path}, by {cause}.")

    def read(self, read: Read, window: Window | None, outside: float) -> np.ndarray:
        """What `read` gives, on a window of the image. A whole view may have another resolution."""
        if self.is_same_view and (window is None or self.source.size == self.image.size):
            return read(window or self.source.whole)
        top, left, height, width = window or self.image.whole
        step = 1 if window else math.ceil(math.sqrt(height * width / _MOST_POINTS))
        y, x = (
            start + (np.arange(count := math.ceil(side / step)) + 0.5) * side / count
            for start, side in ((top, height), (left, width))
        )
        rows, columns, inside = self._locate(x[None], y[:, None])
        if not inside.any():
            corner = read(Window(0, 0, 1, 1))
            return np.full((*inside.shape, *corner.shape[2:]), outside, corner.dtype)
        rows, columns = rows[inside], columns[inside]
        top, left = int(rows.min()), int(columns.min())
        values = read(Window(top, left, int(rows.max()) + 1 - top, int(columns.max()) + 1 - left))
        aligned = np.full((*inside.shape, *values.shape[2:]), outside, values.dtype)
        aligned[inside] = values[rows - top, columns - left]
        return aligned

    def _overlaps(self) -> bool:
        rows, columns = (np.linspace(0.5, side - 0.5, 128) for side in self.image.size)
        return bool(self._locate(columns[None], rows[:, None])[2].any())

    def _locate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The source's row and column under each point of the image, and whether it has one."""
        with np.errstate(all="ignore"):
            if self.reprojects:
                x, y = self._reproject(*np.broadcast_arrays(x, y))
            else:
                x, y = _project(self.matrix, x, y)
            height, width = self.source.size
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            return y.astype(np.int32), x.astype(np.int32), inside

    def _reproject(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from rasterio.warp import transform

        source, image = self.source.grid, self.image.grid
        assert source and image
        east, north = _project(_to_ground(self.image), x.ravel(), y.ravel())
        ground = np.reshape(transform(image.crs, source.crs, east, north), (2, *x.shape))
        return _project(np.linalg.inv(_to_ground(self.source)), *ground)


def _to_ground(raster: Raster) -> np.ndarray:
    assert raster.grid
    return np.reshape(tuple(raster.grid.transform), (3, 3))


def _project(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, w = (a * x + b * y + c for a, b, c in matrix)
    return x / w, y / w


def same_shape(first: Raster, second: Raster, transposed: bool = False) -> bool:
    height, width = first.size[::-1] if transposed else first.size
    return bool(abs(np.log(width / height * second.size[0] / second.size[1])) <= 0.03)


def turn_like(source: Raster, image: Raster, drawn_on: str | None) -> Raster:
    """Give a mask or a sensor's raster its photograph's EXIF turn, if it matches the stored pixels.

    After a quarter turn, the shapes tell. Otherwise only `drawn_on` can.
    """
    if image.orientation == 1 or source.orientation != 1:
        return source
    if image.orientation > 4 and same_shape(source, image) != same_shape(source, image, True):
        drawn_on = "upright" if same_shape(source, image) else "stored"
    if drawn_on is None:
        raise UserError(
            f"{image.path} has an EXIF turn, and {source.path} may match it upright or as stored. "
            "Say which with segmentation.data.drawn_on: upright or stored."
        )
    return source.turned(image.orientation) if drawn_on == "stored" else source
