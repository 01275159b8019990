"""YOLO's polygons: a text file in `labels` for each image in `images`."""

from functools import partial
from pathlib import Path

import numpy as np

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources.exports import coco
from secondsight.data.sources.exports.export import MALFORMED, Export, legend_for_shapes, value_of
from secondsight.data.sources.layout import LEGEND_FILES
from secondsight.io.csvfile import read_text
from secondsight.io.images import Size
from secondsight.runtime.errors import UserError, reading


def read(export: Export) -> list[Entry]:
    texts = {path for path in export.with_suffix(".txt") if path.name not in LEGEND_FILES}
    places = {image: _text_of(export, image) for image in export.images}
    annotated = {text.parent for text in places.values() if text in texts}
    if not annotated:
        return []
    listed = export.required_legend()
    legend = legend_for_shapes(listed.lines, Path(listed.source))
    values = {number: value_of(name, legend) for number, name in listed.lines.items()}
    orphans = (text for text in texts - set(places.values()) if "labels" in export.folders_of(text))
    export.problems += [f"{text} has no image." for text in sorted(orphans)]
    # An image with no text file shows no object, unless its whole folder has none.
    return [
        export.entry(image, Annotation(text, legend, partial(_draw, text, values), None, "upright"))
        for image, text in places.items()
        if text.parent in annotated
    ]


def _text_of(export: Export, image: Path) -> Path:
    folders = ("labels" if name == "images" else name for name in export.folders_of(image))
    return export.folder.joinpath(*folders, f"{image.stem}.txt")


def _draw(path: Path, values: dict[int, int], size: Size) -> np.ndarray:
    shapes = []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else [], 1):
        if not (fields := line.split()):
            continue
        place = f"Line {number} of {path}"
        if len(fields) < 7:
            raise UserError(f"{place} is a box and not a polygon. Export for segmentation.")
        with reading(place, *MALFORMED):
            label, points = int(float(fields[0])), np.array(fields[1:], float).reshape(-1, 2)
        if label not in values:
            raise UserError(f"{place} has class {label}, which has no name.")
        if not (abs(points - 0.5) < 1).all():
            raise UserError(f"{place} has points that are not fractions of the image's size.")
        shapes.append((values[label], [(points * size[::-1]).ravel().tolist()]))
    return coco.draw(path, shapes, size)
