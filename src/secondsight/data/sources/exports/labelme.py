"""LabelMe's shapes, in one JSON file an image."""

import base64
import math
import os
from contextlib import closing
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources.exports.export import MALFORMED, Export, legend_for_shapes, value_of
from secondsight.io.formats import open_raster
from secondsight.io.images import Size
from secondsight.io.masks import Legend
from secondsight.runtime.errors import reading

_STROKE = 10
"""LabelMe's own width for lines and points."""


def read(export: Export) -> list[Entry]:
    documents = {path: each for path, each in export.documents.items() if "shapes" in each}
    if not documents:
        return []
    listed, drawn = export.legend(), set()
    for path, content in documents.items():
        with reading(path, *MALFORMED):
            drawn |= {shape["label"].strip() for shape in content["shapes"]}
    names = dict(listed.lines) if listed else {}
    names |= dict(enumerate(sorted(drawn - set(names.values())), max(names, default=0) + 1))
    legend, entries = legend_for_shapes(names, export.folder), []
    beside = {image.with_suffix(".json"): image for image in export.images}
    for path, content in documents.items():
        named = path.parent / PureWindowsPath(str(content.get("imagePath"))).as_posix()
        image = beside.get(path.with_suffix(".json"), Path(os.path.normpath(named)))
        if not image.is_file():
            export.problems.append(f"{path} names {named}, which is missing.")
            continue
        with reading(path, *MALFORMED):
            height, width = (int(content.get(key) or 0) for key in ("imageHeight", "imageWidth"))
        size = (height, width) if height and width else None
        labels = Annotation(
            path, legend, partial(_draw, path, content["shapes"], legend), size, "upright"
        )
        entries.append(export.entry(image, labels))
    return entries


def _draw(path: Path, shapes: list[dict[str, Any]], legend: Legend, size: Size) -> np.ndarray:
    """Later shapes lie on top, as they do in LabelMe."""
    canvas = Image.new("L", size[::-1])
    pen = ImageDraw.Draw(canvas)
    with reading(path, *MALFORMED):
        for shape in shapes:
            value, kind = value_of(shape["label"].strip(), legend), shape.get("shape_type")
            points = [(float(x), float(y)) for x, y in shape["points"]]
            if not (np.abs(points) < 10 * max(size)).all():
                raise ValueError("a shape lies far outside its image")
            if kind in (None, "polygon", "oriented_rectangle", "rotation"):
                pen.polygon(points, value, value)
            elif kind == "rectangle":
                pen.rectangle([*np.min(points, 0), *np.max(points, 0)], value)
            elif kind == "circle":
                pen.circle(points[0], math.dist(*points), value)
            elif kind == "point":
                pen.circle(points[0], _STROKE / 2, value)
            elif kind in ("line", "linestrip"):
                pen.line(points, value, _STROKE)
            elif kind == "mask":
                with closing(open_raster(path, base64.b64decode(shape["mask"]))) as patch:
                    inside = Image.fromarray(patch.read().values[..., 0] > 0)
                pen.bitmap((int(points[0][0]), int(points[0][1])), inside, value)
            else:
                raise ValueError(f"a shape of type `{kind}` covers no area that is known")
    return np.asarray(canvas)
