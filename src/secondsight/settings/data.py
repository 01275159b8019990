"""Where the images are, and how to read them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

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


def image_set_in_full(image_set: Any) -> Any:
    if isinstance(image_set, dict) and image_set.get("folder"):
        return {"name": Path(str(image_set["folder"])).name} | image_set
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


class SegmentationData(Section):
    folder: Folder | None = None
    synthetic: bool = False
    classes: Annotated[Literal[13, 40], BeforeValidator(_digits_as_number)] = 13
    raw: RawVideos = RawVideos()
    labelled_fraction: Portion = 1
    modality: Word = "depth"
    metres_per_unit: Positive | None = None
    intrinsics: Intrinsics | None = None


class ImageSet(Section):
    name: Annotated[str, NOT_EMPTY]
    folder: Folder | None = None
    unlabelled: Folder | None = None
    train_fraction: Fraction | None = None
    official_split: bool = False
