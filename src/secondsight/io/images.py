"""The one place that decodes images, label masks and sensor readings, by content."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from secondsight.runtime.errors import UserError, reading

MAX_PIXELS = 100_000_000
MAX_BYTES = 2**30
IGNORE = 255
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".ppm"}
_PLAUSIBLE_METRES = (0.1, 150)
_DECODING = (OSError, SyntaxError, ValueError, EOFError)

Size = tuple[int, int]
"""Height, then width."""


def open_image(path: Path | str, content: bytes | None = None) -> Image.Image:
    """Decode a file, or `content` under its name, and turn it upright."""
    with reading(path, *_DECODING), warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(path if content is None else io.BytesIO(content))
        except Image.DecompressionBombError as error:
            raise _too_large(path) from error
        except Image.UnidentifiedImageError as error:
            raise UserError(f"{path} is not an image.") from error
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(path)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    return image


def read_rgb(path: Path | str, content: bytes | None = None) -> Image.Image:
    """The image as a viewer shows it: 8-bit colour, on white where it is transparent."""
    image = open_image(path, content)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.nan_to_num(np.asarray(image, np.float32))
        peak = values.max()
        white = 65535 if image.mode.startswith("I;16") or peak > 255 else 255 if peak > 1 else 1
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def read_labels(path: Path, count: int) -> np.ndarray:
    """Label values below `count`, or IGNORE."""
    image = open_image(path)
    if image.format == "JPEG":
        raise UserError(f"{path} is a JPEG, which blurs label values. Export masks as PNG.")
    values = _palette_labels(image, count) if image.mode == "P" else _single_channel(image)
    if values is None:
        raise UserError(f"{path} is colour-coded. Each pixel must hold its line in classes.txt.")
    if (wrong := ~np.isin(values, [*range(count), IGNORE])).any():
        raise UserError(
            f"{path} holds label {values[wrong].max()}, but classes.txt names 0 to {count - 1}."
        )
    return values.astype(np.uint8)


def read_sensor(path: Path, modality: str, metres_per_unit: float | None = None) -> np.ndarray:
    """One float32 plane, NaN where there is no reading. Depth is in metres."""
    values = (
        _read_array(path) if path.suffix.lower() == ".npy" else _single_channel(open_image(path))
    )
    if values is None or values.ndim != 2 or values.dtype.kind not in "uif":
        raise UserError(f"{path} must hold one number a pixel, not colours.")
    if modality != "depth":
        return np.where(np.isfinite(values), values, np.nan).astype(np.float32)
    if metres_per_unit is None and values.itemsize == 1:
        raise UserError(f"{path} is 8-bit. Use 16-bit millimetres, or set metres_per_unit.")
    unit = metres_per_unit or (1 if values.dtype.kind == "f" else 0.001)
    # Rounded to 0.1 mm, so that the same depth reads the same in every unit.
    metres = (values.astype(np.float64) * (unit * 1e4)).round() / 1e4
    known = np.isfinite(metres) & (metres > 0)
    if metres_per_unit is None and known.any():
        median = np.median(metres[known][::16])
        if not _PLAUSIBLE_METRES[0] <= median <= _PLAUSIBLE_METRES[1]:
            raise UserError(
                f"{path} has a median depth of {median:g} m. Integers are read as millimetres and "
                "floats as metres; for another unit set segmentation.data.metres_per_unit."
            )
    return np.where(known, metres, np.nan).astype(np.float32)


def require_same_shape(path: Path, plane: np.ndarray, image: Image.Image) -> None:
    """A mask or a sensor's plane may have its own resolution, but must cover the same view."""
    height, width = plane.shape
    if abs(np.log(width / height * image.height / image.width)) > 0.03:
        raise UserError(
            f"{path} is {width}×{height}, but its image is {image.width}×{image.height}."
        )


def resize_rgb(image: Image.Image, size: Size) -> np.ndarray:
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR))


def resize_plane(plane: np.ndarray, size: Size) -> np.ndarray:
    """By the nearest pixel, which invents no label, and no depth between two surfaces."""
    return np.array(Image.fromarray(plane).resize(size[::-1], Image.Resampling.NEAREST))


def _single_channel(image: Image.Image) -> np.ndarray | None:
    if image.mode in ("LA", "P"):
        image = image.convert("RGB")
    values = np.asarray(image)
    if values.ndim == 2:
        return values.astype(np.uint8) if image.mode == "1" else values
    return values[..., 0] if (values[..., :3] == values[..., :1]).all() else None


def _palette_labels(image: Image.Image, count: int) -> np.ndarray:
    """The indices, unless a PNG optimiser has turned a greyscale mask into a palette of greys."""
    greys = _single_channel(image)
    if greys is not None:
        used = set(np.unique(greys).tolist())
        # Pure black and white are what palettes paint classes in, so they prove nothing.
        if used <= {*range(count), IGNORE} and used - {0, IGNORE}:
            return greys
    return np.asarray(image)


def _read_array(path: Path) -> np.ndarray:
    with reading(path, *_DECODING):
        values = np.load(path, mmap_mode="r")
    if values.size > MAX_PIXELS:
        raise _too_large(path)
    return np.array(values).squeeze()


def _too_large(path: Path | str) -> UserError:
    return UserError(f"{path} is over the limit of {MAX_PIXELS // 10**6} million pixels.")
