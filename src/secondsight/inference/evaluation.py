"""A stored model's result on each image of a labelled folder, found as the workflow finds it."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from secondsight.data import tiles
from secondsight.data.groups import independent_units
from secondsight.data.sample import Sample
from secondsight.data.sources import class_folders
from secondsight.data.sources.labelled import labelled_entries
from secondsight.inference.classifier import ClassPredictor
from secondsight.inference.segmenter import SegmentPredictor
from secondsight.io import pictures
from secondsight.io.images import IGNORE, resize_plane
from secondsight.models.segmenter import to_classes
from secondsight.runtime.errors import UserError, noting, refuse_if_any
from secondsight.runtime.files import readable
from secondsight.runtime.parallel import each
from secondsight.runtime.progress import track
from secondsight.scoring.metrics import confusion_matrix, mean_iou
from secondsight.scoring.records import Record

WORST = 8


@dataclass
class Results:
    record: Record
    images: pd.DataFrame
    """A row an image, the worst first."""
    sources: list[str]
    """For each of the record's images, the file that it is or was cut from."""
    without_sensor: list[str] = field(default_factory=list)
    picture: np.ndarray | None = None


def score_segmenter(model: SegmentPredictor, folder: Path, unit: float | None) -> Results:
    classes, colours = model.spec.classes, pictures.palette()
    sources, thumbnails, groups, scores, blind = [], [], [], [], []
    worst: list[tuple[float, str, np.ndarray]] = []

    def samples() -> Iterator[Sample]:
        for source, sample in _labelled_samples(model, folder, unit):
            sources.append(source)
            yield sample

    def masks() -> Iterator[tuple[str, None, np.ndarray, np.ndarray]]:
        for sample, outputs in model.outputs(samples()):
            truth = sample.labels
            assert truth is not None
            predicted = to_classes(outputs, truth.shape).cpu().numpy()
            scores.append(mean_iou(confusion_matrix(truth, predicted, len(classes))))
            thumbnails.append(_shrunk(sample.rgb, (96, 128)))
            groups.append(sample.group)
            if model.needs and not sample.has_sensor:
                blind.append(sample.name)
            painted = (colours[resize_plane(each, model.spec.size)] for each in (truth, predicted))
            strip = np.hstack([_shrunk(sample.rgb, model.spec.size), *painted])
            worst[:] = heapq.nsmallest(WORST, [*worst, (scores[-1], sample.name, strip)])
            yield sample.name, None, truth, predicted

    record = Record.of_masks(classes, masks())
    if not record.images:
        raise UserError(f"{folder} has no labelled pixel of the model's classes.")
    record = replace(record, groups=list(map(str, independent_units(thumbnails, groups))))
    images = pd.DataFrame({"image": record.images, "miou": scores}).sort_values(["miou", "image"])
    return Results(record, images, sources, blind, np.vstack([strip for *_, strip in worst]))


def score_classifier(model: ClassPredictor, folder: Path) -> Results:
    problems: list[str] = []
    classes = [readable(name) for name in model.classes]
    entries = class_folders.class_entries(folder, problems)
    unknown = sorted({str(entry.label) for entry in entries} - set(classes))
    problems += [f"The model has no class `{name}`." for name in unknown]
    if not entries:
        problems.append("It must hold a subfolder of images for each class.")
    refuse_if_any(f"{folder} needs these changes:", problems)
    side, thumbnails, rows = model.spec.features.taps.size[0], [], []
    items = class_folders.read_items(entries, model.spec.reading, side, problems)
    for item in track(items, "evaluate", total=len(entries), unit="image"):
        (found,) = model.decide(item.arrays["rgb"][None])
        label = item.facts["label"]
        chance = found.probabilities[model.classes[classes.index(label)]]
        rows.append((item.name, label, readable(found.label), found.probability, chance))
        thumbnails.append(_shrunk(item.arrays["rgb"], (96, 96)))
    refuse_if_any(f"{folder} needs these changes:", problems)
    images = pd.DataFrame(
        rows, columns=["image", "label", "predicted", "probability", "probability_of_label"]
    )
    units = independent_units(thumbnails, [entry.group for entry in entries])
    truth, predicted = (images[key].map(classes.index) for key in ("label", "predicted"))
    record = Record.of_labels(classes, list(images["image"]), units, list(truth), list(predicted))
    images = images.assign(right=truth == predicted).sort_values(["right", "probability_of_label"])
    return Results(record, images.drop(columns="right"), record.images)


def _labelled_samples(
    model: SegmentPredictor, folder: Path, unit: float | None
) -> Iterator[tuple[str, Sample]]:
    """Each image, or each of its tiles, with the image's name. A part of a set is never scored."""
    problems: list[str] = []
    reading = model.reading(unit)
    listed = reading if model.needs else reading.model_copy(update={"modality": "none"})
    entries = labelled_entries(folder, listed, model.classes, problems)
    refuse_if_any(f"{folder} needs these changes:", problems)
    if not model.needs:
        entries = [replace(entry, sensor=None) for entry in entries]
    stacks = each(lambda entry: entry.open(reading), entries, problems, threads=1)
    for stack in track(stacks, "evaluate", total=len(entries), unit="image"):
        with stack, noting(problems):
            tile = model.tile_for(stack)
            for sample in tiles.cut(stack, tile) if tile else [stack.read()]:
                if np.any(sample.labels != IGNORE):
                    yield stack.name, sample
    refuse_if_any(f"{folder} needs these changes:", problems)


def _shrunk(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(rgb).resize(size[::-1], Image.Resampling.BILINEAR))
