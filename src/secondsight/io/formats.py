"""Open a file by its content, with the library that reads its values exactly.

Pillow decodes photographs. GDAL decodes TIFF, what Pillow would round, and all that has
coordinates or must be read by windows.
"""

import io
import math
import os
import re
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from secondsight.io.raster import (
    MAX_PIXELS,
    ArrayRaster,
    Raster,
    bands_last,
    require_readable,
)
from secondsight.runtime.errors import UserError, reading

SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".heif"),
    *(".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".npy"),
}
_DRIVERS = {
    rb"II[*+]\0|MM\0[*+]": "GTiff",
    rb"\x89PNG": "PNG",
    rb"\xff\xd8\xff": "JPEG",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "JP2OpenJPEG",
}
_NOT_READ = {
    rb"\x76\x2f\x31\x01": "OpenEXR",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "JPEG XL",
    rb"#\?RADIANCE": "Radiance HDR",
    rb"\x89HDF": "HDF5",
    rb"CDF[\x01\x02]": "NetCDF",
    rb"MATLAB": "MATLAB",
    rb"PK\x03\x04": "zip or .npz",
    rb"PF\s": "colour PFM",
    rb"P7\s": "PAM",
    rb"<VRTDataset": "VRT",
    rb"EHFA_HEADER": "ERDAS Imagine",
    rb"(?s).{128}DICM": "DICOM",
}
_PNM = re.compile(rb"P([2356])" + rb"(?:\s|#.*\n)+(\d+)" * 3 + rb"\s")
_PILLOW = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TGA", "AVIF")
_TAGS = {"R": "red", "G": "green", "B": "blue", "A": "alpha"}

# Our own limits stand in for Pillow's warning, and faulty metadata does not touch the pixels.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")


def open_raster(path: Path | str | Raster, content: bytes | None = None) -> Raster:
    """Open a file, or `content` under its name, turned upright. Close the result."""
    if isinstance(path, Raster):
        return path
    with (
        reading(path, Exception),  # on a damaged file, decoders raise errors of every kind
        Path(path).open("rb") if content is None else io.BytesIO(content) as file,
    ):
        head = file.read(2048)
        file.seek(0)
        if head.startswith(b"\x93NUMPY"):
            array = np.load(path, mmap_mode="r") if content is None else np.load(file)
            return ArrayRaster.of(path, bands_last(path, array))
        if header := _PNM.match(head):
            return _pnm(path, header, file)
        driver = _match(_DRIVERS, head)
        try:
            if not driver or _is_photograph(path, driver, head):
                with _identify(path, file, head) as image:
                    if not driver or image.width * image.height <= MAX_PIXELS:
                        return decode(path, image)
        except Image.DecompressionBombError:
            if not driver:
                require_readable(path, (MAX_PIXELS, 2), 1)
        from secondsight.io.geotiff import open_with_gdal  # a slow import, which photographs skip

        assert driver is not None
        raster = open_with_gdal(path, content, driver)
        return _with_exif(raster, _tiff_exif(file)) if driver == "GTiff" else raster


def _match(signatures: dict[bytes, str], head: bytes) -> str | None:
    return next((name for pattern, name in signatures.items() if re.match(pattern, head)), None)


def _is_photograph(path: Path | str, driver: str, head: bytes) -> bool:
    is_deep_colour = driver == "PNG" and head[24:25] == b"\x10" and head[25:26] != b"\0"
    if driver not in ("PNG", "JPEG") or is_deep_colour:
        return False
    stem, world = str(path).rpartition(".")[0], "pgw" if driver == "PNG" else "jgw"
    return not any(map(os.path.exists, (f"{stem}.{world}", f"{stem}.wld", f"{path}.aux.xml")))


def _identify(path: Path | str, file: BinaryIO, head: bytes) -> Image.Image:
    if head[4:8] == b"ftyp" and head[8:11] != b"avi":
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)
    try:
        return Image.open(file, formats=_PILLOW)
    except Image.UnidentifiedImageError as error:
        if name := _match(_NOT_READ, head):
            message = f"is in the {name} format, which is not read. Save it as TIFF, PNG or .npy."
        elif name := _match(_DRIVERS, head):
            message = f"is a damaged {name} file."
        else:
            message = "is in no format that is read." if head else "is empty."
        raise UserError(f"{path} {message}") from error


def decode(path: Path | str, image: Image.Image) -> Raster:
    require_readable(path, image.size, 4)
    image.load()
    exif, is_lossy = image.getexif(), image.format in ("JPEG", "MPO", "HEIF", "AVIF")
    palette, key = None, image.info.get("transparency")
    if image.mode == "1":
        image, palette = image.convert("L").point([0] * 255 + [1]), _palette([0] * 3 + [255] * 3)
    elif image.mode == "P":
        image.apply_transparency()
        palette = _palette(image.getpalette("RGBA") or [], bands=4)
    elif image.mode in ("CMYK", "YCbCr", "PA") or (image.mode == "RGB" and key):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    values = np.atleast_3d(np.asarray(image))
    raster = ArrayRaster.of(
        path,
        values,
        holes=values == key if isinstance(key, int) and palette is None else None,
        tags=tuple(_TAGS.get(band, "") for band in image.getbands()),
        palette=palette,
        is_lossy=is_lossy,
    )
    return _with_exif(raster, exif)


def _palette(entries: list[int], bands: int = 3) -> np.ndarray:
    palette = np.tile(np.array([0, 0, 0, 255], np.uint8), (256, 1))
    palette[: len(entries) // bands, :bands] = np.reshape(entries, (-1, bands))
    return palette


def _pnm(path: Path | str, header: re.Match[bytes], file: BinaryIO) -> Raster:
    """Pillow stretches these to the full range, and GDAL fills a truncated one with zeros."""
    kind, width, height, peak = map(int, header.groups())
    shape, dtype = (
        (height, width, 3 if kind in (3, 6) else 1),
        np.dtype("u1" if peak < 256 else ">u2"),
    )
    require_readable(path, (height, width), shape[2] * dtype.itemsize)
    file.seek(header.end())
    if kind in (5, 6):
        values = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
    else:
        values = np.fromstring(re.sub(rb"#.*", b"", file.read()), dtype.newbyteorder("="), sep=" ")
    if not values.size or values.size < math.prod(shape):
        raise UserError(f"{path} is truncated.")
    return ArrayRaster.of(path, values.reshape(shape))


def _tiff_exif(file: BinaryIO) -> Image.Exif:
    exif = Image.Exif()
    file.seek(0)
    if b"*" in file.read(4):  # a BigTIFF comes from no camera
        file.seek(0)
        exif.load_from_fp(file)
    return exif


def _with_exif(raster: Raster, exif: Image.Exif) -> Raster:
    raster.from_camera = ExifTags.Base.Make in exif or ExifTags.Base.Model in exif
    upright = raster.turned(1 if raster.grid else exif.get(ExifTags.Base.Orientation, 1))
    if upright is not raster:
        raster.close()
    return upright
