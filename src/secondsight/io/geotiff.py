"""Rasters through GDAL: read by windows, and written as compressed GeoTIFFs."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from secondsight.io.images import Size
from secondsight.io.raster import (
    MAX_AREA,
    ArrayRaster,
    Grid,
    Pixels,
    Raster,
    Window,
    bands_last,
    require_readable,
)
from secondsight.runtime.errors import UserError

_NAMED = (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)
_SATELLITE_BANDS = {
    f"{prefix}{number}": colour
    for prefix in ("b", "b0", "sr_b")
    for number, colour in {2: "blue", 3: "green", 4: "red"}.items()
}
"""As Sentinel-2 and Landsat 8 and 9 number them."""

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
# GDAL's own cache would grow to a twentieth of the machine's memory.
set_gdal_config("GDAL_CACHEMAX", 2**29)
os.environ.setdefault("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE")
os.environ.setdefault("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE")


@dataclass(kw_only=True)
class _GdalRaster(Raster):
    dataset: Any
    held: ExitStack

    def close(self) -> None:
        self.held.close()

    def _read(self, window: Window, bands: list[int]) -> Pixels:
        where = {"indexes": [band + 1 for band in bands], "window": _for_gdal(window)}
        flags = {flag for band in bands for flag in self.dataset.mask_flag_enums[band]}
        # Whether a band is transparency is decided by its values, and not by GDAL.
        is_masked = flags - {MaskFlags.all_valid} and MaskFlags.alpha not in flags
        with _naming(self.path):
            values = np.moveaxis(self.dataset.read(**where), 0, 2)
            holes = np.moveaxis(self.dataset.read_masks(**where) == 0, 0, 2) if is_masked else None
        return Pixels(values, holes)


def open_with_gdal(path: Path | str, content: bytes | None, driver: str) -> Raster:
    with ExitStack() as held, _naming(path):
        name = str(Path(path).absolute())
        if content is not None:
            name = held.enter_context(rasterio.MemoryFile(content)).name
        elif not name.isprintable():  # GDAL takes only names in UTF-8
            name = f"/dev/fd/{held.enter_context(Path(path).open('rb')).fileno()}"
        # Naming the driver keeps GDAL from formats that refer to other files or to servers.
        dataset = held.enter_context(rasterio.open(name, driver=driver))
        if "complex" in dataset.dtypes[0]:
            raise UserError(f"{path} holds complex numbers. Save their amplitude.")
        dtype = np.dtype(dataset.dtypes[0])
        if dataset.height * dataset.width > MAX_AREA:
            raise UserError(f"{path} is over the limit of 65,536×65,536 pixels.")
        require_readable(path, dataset.block_shapes[0], dataset.count * dtype.itemsize)
        if (pages := _pages(path, dataset)) is not None:
            return ArrayRaster.of(path, pages)
        is_placed = not dataset.transform.is_identity
        return _GdalRaster(
            path=path,
            size=dataset.shape,
            dtype=dtype,
            tags=_tags(dataset),
            palette=_palette(dataset),
            grid=Grid(dataset.crs, dataset.transform) if is_placed else None,
            is_lossy=driver == "JPEG" or "JPEG" in str(dataset.compression).upper(),
            dataset=dataset,
            held=held.pop_all(),
        )


@contextmanager
def writing(
    path: Path,
    size: Size,
    grid: Grid | None,
    dtype: str = "uint8",
    bands: int = 1,
    nodata: float | None = 255,
    colours: np.ndarray | None = None,
) -> Iterator[Callable[[Window, np.ndarray], None]]:
    """Yield a function that writes (H, W) or (H, W, bands) values into a window of a new file."""
    layout = {"height": size[0], "width": size[1], "count": bands, "dtype": dtype, "nodata": nodata}
    options = {"tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    place = grid._asdict() if grid else {}
    with ExitStack() as held:
        name = str(path.absolute())
        if not name.isprintable():
            name = f"/dev/fd/{held.enter_context(path.open('w+b')).fileno()}"
        file = held.enter_context(rasterio.open(name, "w", "GTiff", **layout, **options, **place))
        if colours is not None:
            file.write_colormap(1, dict(enumerate(map(tuple, colours.tolist()))))
        yield lambda window, values: file.write(
            np.moveaxis(np.atleast_3d(values), 2, 0), window=_for_gdal(window)
        )


def _for_gdal(window: Window) -> Any:
    return rasterio.windows.Window.from_slices(*window.slices)


def _tags(dataset: Any) -> tuple[str, ...]:
    """Descriptions that name the colours outrank the tags, which GDAL fills in unasked."""
    texts = [(text or "").strip().lower() for text in dataset.descriptions]
    described = tuple(_SATELLITE_BANDS.get(text, text) for text in texts)
    if {"red", "green", "blue"} <= set(described):
        return described
    return tuple(colour.name if colour in _NAMED else "" for colour in dataset.colorinterp)


def _palette(dataset: Any) -> np.ndarray | None:
    if dataset.count > 1 or dataset.colorinterp[0] != ColorInterp.palette:
        return None
    palette = np.zeros((np.iinfo(dataset.dtypes[0]).max + 1, 4), np.uint8)
    colours = dataset.colormap(1)
    palette[list(colours)] = list(colours.values())
    return palette


def _pages(path: Path | str, dataset: Any) -> np.ndarray | None:
    """tifffile and ImageJ save a stack of bands as pages of one size."""
    if dataset.count > 1 or not dataset.subdatasets:
        return None
    itemsize, pages = np.dtype(dataset.dtypes[0]).itemsize, []
    require_readable(path, dataset.shape, len(dataset.subdatasets) * itemsize)
    for name in dataset.subdatasets:
        with rasterio.open(name, driver="GTiff") as page:
            if page.shape != dataset.shape or page.count > 1:
                return None
            pages.append(page.read(1))
    return bands_last(path, np.stack(pages))


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        with rasterio.Env():  # which keeps GDAL's complaints off the console
            yield
    except RasterioError as error:  # whose own text only points at its cause
        raise UserError(f"{path} cannot be read: {error.__cause__ or error}") from error
