"""Where the images are, and how to read them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from secondsight.settings.base import (
    NOT_EMPTY,
    NUMBER,
    Checksum,
    Count,
    Folder,
    Fraction,
    Natural,
    Portion,
    Positive,
    Section,
    Several,
    Word,
)


def _digits_as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _grey_or_colour(bands: list[int]) -> list[int]:
    if len(bands) not in (1, 3):
        raise ValueError("expected three bands (red, green, blue), or one for grey")
    return bands


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("expected the value of black, then a higher one for white")
    return limits


def _invertible(rows: list[list[float]]) -> list[list[float]]:
    if [len(row) for row in rows] != [3, 3, 3]:
        raise ValueError("expected three rows of three numbers")
    (a, b, c), (d, e, f), (g, h, i) = rows
    if not a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g):
        raise ValueError("expected a matrix that can be inverted")
    return rows


def image_set_in_full(image_set: Any) -> Any:
    if isinstance(image_set, dict) and image_set.get("folder"):
        path = Path(str(image_set["folder"]))
        return {"name": path.stem if path.suffix in (".csv", ".tsv") else path.name} | image_set
    return {"name": image_set} if isinstance(image_set, str) else image_set


class Downloads(Section):
    mirrors: Annotated[list[str], NOT_EMPTY] = ["official"]
    checksums: dict[str, Checksum] = {}


class Synthetic(Section):
    rooms: Annotated[int, Field(ge=4), NUMBER] = 96
    videos: Count = 32
    images_per_class: Several = 20


class Intrinsics(Section):
    """In pixels of an image of `width` by `height`."""

    fx: Positive
    fy: Positive
    cx: float
    cy: float
    width: Count
    height: Count


class RawVideos(Section):
    frames: Natural = 0
    window: Count | None = None
    keep_test_scenes: bool = False


class ColourSettings(Section):
    """What is left out is decided from the training images. Bands count from 1."""

    colour_bands: Annotated[list[Count], AfterValidator(_grey_or_colour)] | None = None
    alpha: bool | None = None
    colour_range: Annotated[tuple[float, float], AfterValidator(_rising)] | None = None


class SegmentationData(ColourSettings):
    folder: Folder | None = None
    unlabelled: Folder | None = None
    test: Folder | None = None
    synthetic: bool = False
    classes: Annotated[Literal[13, 40], BeforeValidator(_digits_as_number)] = 13
    raw: RawVideos = RawVideos()
    labelled_fraction: Portion = 1
    modality: Word = "depth"
    metres_per_unit: Positive | None = None
    intrinsics: Intrinsics | None = None
    sensor_bands: Annotated[list[Count], NOT_EMPTY] | None = None
    homography: Annotated[list[list[float]], AfterValidator(_invertible)] | None = None
    max_gap: Positive = 0.05
    tiles: bool | None = None
    drawn_on: Literal["upright", "stored"] | None = None
    binary_masks: bool | None = None


class ImageSet(ColourSettings):
    name: Annotated[str, NOT_EMPTY]
    folder: Folder | None = None
    unlabelled: Folder | None = None
    train_fraction: Fraction | None = None
    official_split: bool = False
