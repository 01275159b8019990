"""COCO's polygons and run lengths."""

from collections import defaultdict
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources.exports.export import MALFORMED, Export, legend_for_shapes, value_of
from secondsight.data.sources.layout import split_of
from secondsight.io.images import Size
from secondsight.io.masks import Legend
from secondsight.runtime.errors import reading
from secondsight.runtime.files import readable

Shape = tuple[int, Any]
"""A label value, and a COCO segmentation."""


def read(export: Export) -> list[Entry]:
    documents = {
        path: content
        for path, content in export.documents.items()
        if {"images", "annotations", "categories"} <= content.keys()
        and not path.name.startswith("person_keypoints")
    }
    if not documents:
        return []
    places, entries = defaultdict(list), []
    for file in export.images:
        places[readable(file.name)].append(file)
    legend = _legend(documents)
    for path, content in documents.items():
        with reading(path, *MALFORMED):
            shapes = _shapes(path, content, legend, export.problems)
            for record in content["images"]:
                name = PureWindowsPath(readable(record["file_name"]))
                if (image := _find(name, places[name.name], path)) is None:
                    export.problems.append(f"{path} names {name.as_posix()}, which is missing.")
                    continue
                size = int(record["height"]), int(record["width"])
                labels = Annotation(path, legend, partial(draw, path, shapes[record["id"]]), size)
                entries.append(export.entry(image, labels, split_of(path.stem)))
    return entries


def draw(path: Path, shapes: list[Shape], size: Size) -> np.ndarray:
    """Shapes have no order, so the smaller lies on top, as a window does on its wall."""
    from pycocotools import mask

    labels = np.zeros(size, np.uint8, order="F")
    with reading(path, *MALFORMED):
        encoded = [(value, _run_lengths(shape, size)) for value, shape in shapes]
        for value, runs in sorted(encoded, key=lambda each: -int(mask.area(each[1]))):
            np.copyto(labels, value, where=mask.decode(runs).view(bool))
    return np.ascontiguousarray(labels)


def _run_lengths(shape: Any, size: Size) -> dict[str, Any]:
    from pycocotools import mask

    if isinstance(shape, dict):
        if tuple(shape["size"]) != size:
            raise ValueError(f"a mask of {shape['size']} is on an image of {list(size)}")
        return mask.frPyObjects(shape, *size) if isinstance(shape["counts"], list) else shape
    polygons = [points for points in shape if len(points) >= 6] or [[0] * 6]
    if not all((np.abs(points) < 10 * max(size)).all() for points in polygons):
        raise ValueError("a polygon lies far outside its image")
    return mask.merge(mask.frPyObjects(polygons, *size))


def _legend(documents: dict[Path, dict[str, Any]]) -> Legend:
    names: dict[int, str] = {}
    for path, content in documents.items():
        with reading(path, *MALFORMED):
            used = {annotation["category_id"] for annotation in content["annotations"]}
            # Roboflow lists the whole project as a category above the others.
            above = {category.get("supercategory") for category in content["categories"]}
            for category in content["categories"]:
                value, name = int(category["id"]), str(category["name"]).strip()
                is_project = value == 0 and value not in used and name in above
                if not is_project and name not in names.values():
                    names[max(names) + 1 if value in names else value] = name
    return legend_for_shapes(dict(sorted(names.items())), next(iter(documents)))


def _shapes(
    path: Path, content: dict[str, Any], legend: Legend, problems: list[str]
) -> dict[Any, list[Shape]]:
    names = {category["id"]: str(category["name"]).strip() for category in content["categories"]}
    shapes, boxes = defaultdict(list), 0
    for annotation in content["annotations"]:
        if shape := annotation.get("segmentation"):
            value = value_of(names[annotation["category_id"]], legend)
            shapes[annotation["image_id"]].append((value, shape))
        else:
            boxes += 1
    if boxes:
        problems.append(f"{path} has {boxes} boxes with no outline. Outline or remove them.")
    return shapes


def _find(name: PureWindowsPath, candidates: list[Path], document: Path) -> Path | None:
    """Among files of that name, the one whose folders best match the record and its document."""

    def fit(path: Path) -> tuple[bool, ...]:
        return (
            path.parts[-len(name.parts) :] == name.parts,
            path.is_relative_to(document.parent),
            split_of(path.parent.name) == split_of(document.stem),
        )

    return max(candidates, key=fit, default=None)
