"""Masks as image files: Pascal VOC's and CVAT's, Roboflow's, and `images` beside `masks`."""

from dataclasses import replace
from pathlib import Path

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources.exports.export import Export
from secondsight.data.sources.layout import split_of
from secondsight.data.sources.pairing import MASK_SUFFIX, Named, match, unique, unmatched
from secondsight.io.csvfile import read_text
from secondsight.io.masks import Legend
from secondsight.runtime.files import readable

_MASKS = {"segmentationclass", "masks", "mask", "labels", "label", "annotations", "ann_dir", "gt"}
_IMAGES = {"jpegimages", "images", "image", "imgs", "img", "img_dir", "rgb"}
_VOC = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)


def read(export: Export) -> list[Entry]:
    def within(names: set[str]) -> list[Path]:
        return [
            path for path in export.images if names & {*map(str.lower, export.folders_of(path))}
        ]

    lossless = (path for path in export.images if path.suffix.lower() not in (".jpg", ".jpeg"))
    masks = within(_MASKS) or [path for path in lossless if MASK_SUFFIX.search(path.stem)]
    if not masks:
        return []
    is_voc = bool(within({"segmentationclass"}))
    images = sorted(set(within(_IMAGES) or export.images) - set(masks))
    named_images, named_masks = _named(export, images), _named(export, masks)
    partners = match(named_images, named_masks)
    export.problems += [f"{path} has no image." for path in unmatched(named_masks, partners)]
    if not is_voc:  # which keeps the images for its other tasks in the same folder
        lone = (path for stem, path in named_images.items() if stem not in partners)
        export.problems += [f"{path} has no mask." for path in lone]
    if is_voc and export.folder.name in ("VOC2007", "VOC2012"):
        export = replace(export, default_legend=Legend.of(_VOC.split(), "Pascal VOC"))
    legends = {folder: export.required_legend(folder) for folder in {mask.parent for mask in masks}}
    splits = _listed_splits(export)
    return [
        export.entry(named_images[stem], Annotation(mask, legends[mask.parent]), splits.get(stem))
        for stem, mask in partners.items()
    ]


def _named(export: Export, files: list[Path]) -> Named:
    """By their paths, less the folders that only say what kind of file they hold."""

    def stem(path: Path) -> str:
        folders = [name for name in export.folders_of(path) if name.lower() not in _MASKS | _IMAGES]
        return readable("/".join([*folders, path.stem]))

    return unique(((stem(path), path) for path in files), export.problems)


def _listed_splits(export: Export) -> dict[str, str]:
    """From VOC's `ImageSets/Segmentation`. An image in two lists is held out."""
    lists = [path for path in export.with_suffix(".txt") if path.parent.name == "Segmentation"]
    return {
        readable("/".join([*export.folders_of(path)[:-2], line.strip()])): split
        for split in ("train", "val", "test")
        for path in lists
        if split_of(path.stem) == split
        for line in read_text(path).splitlines()
    }
