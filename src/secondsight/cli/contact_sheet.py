"""A picture of what the networks will see: a few images of each part, with sensor and labels."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from secondsight.data.store import Item
from secondsight.io import pictures

COLUMNS = 8
_WIDTH, _GAP, _TITLE = 200, 4, 24


def save(examples: dict[str, list[Item]], path: Path) -> None:
    strips = []
    for title, items in examples.items():
        strips.append(_caption([title], 16))
        strips += map(_strip, _rows(items))
        strips.append(_caption([_label(item) for item in items], 12))
    Image.fromarray(np.vstack(strips)).save(path, quality=90)


def _label(item: Item) -> str:
    name = item.facts.get("label", item.name.rpartition("/")[2])
    return name if len(name) <= 24 else f"{name[:13]}...{name[-9:]}"


def _rows(items: list[Item]) -> list[list[np.ndarray]]:
    rows, first = [[item.arrays["rgb"] for item in items]], items[0].arrays
    if "sensor" in first:
        bands = np.stack([item.arrays["sensor"][..., 0] for item in items])
        rows.append(list(pictures.paint_readings(bands, bands)))
    if "labels" in first:
        colours = pictures.palette()
        rows.append(
            [pictures.blend(each.arrays["rgb"], colours[each.arrays["labels"]]) for each in items]
        )
    return rows


def _strip(cells: list[np.ndarray]) -> np.ndarray:
    height = min(round(_WIDTH * cells[0].shape[0] / cells[0].shape[1]), 2 * _WIDTH) or 1
    strip = _blank(height + _GAP)
    for column, cell in enumerate(cells):
        strip.paste(Image.fromarray(cell).resize((_WIDTH, height)), (_left(column), 0))
    return np.asarray(strip)


def _caption(texts: list[str], size: int) -> np.ndarray:
    strip = _blank(_TITLE)
    for column, text in enumerate(texts):
        ImageDraw.Draw(strip).text((_left(column), 2), text, "black", font_size=size)
    return np.asarray(strip)


def _blank(height: int) -> Image.Image:
    return Image.new("RGB", (_left(COLUMNS), height), "white")


def _left(column: int) -> int:
    return _GAP + column * (_WIDTH + _GAP)
