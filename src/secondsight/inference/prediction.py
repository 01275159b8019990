"""`secondsight predict`: a model over a file or a folder, with the results written to a folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from secondsight.data.sample import Entry, RasterStack
from secondsight.data.sources import pairing
from secondsight.inference.classifier import ClassPredictor, Prediction
from secondsight.inference.loading import Predictor
from secondsight.inference.outputs import Outputs, result_finder
from secondsight.inference.rasters import preview_step, write_results
from secondsight.inference.segmenter import DensePredictor
from secondsight.inference.tiles import square
from secondsight.io import pictures
from secondsight.io.csvfile import write_csv
from secondsight.runtime.errors import UserError, noting
from secondsight.runtime.files import readable
from secondsight.runtime.parallel import each
from secondsight.runtime.progress import track

_TABLE = "predictions.csv"
_COLUMNS = (
    *("file", "label", "probability", "second", "second_probability"),
    *("third", "third_probability", "unfamiliar"),
)


@dataclass
class Outcome:
    done: int = 0
    problems: list[str] = field(default_factory=list)
    """A message for each file that was passed over."""
    without_sensor: list[str] = field(default_factory=list)
    """The frames that were predicted from colour alone."""
    earlier_results: list[Path] = field(default_factory=list)
    """Files among the inputs that were not taken for images."""


def predict(
    model: Predictor,
    source: Path,
    out: Path,
    sensor: Path | None = None,
    metres_per_unit: float | None = None,
    gradcam: bool = False,
    tile: int | None = None,
) -> Outcome:
    for path in filter(None, (source, sensor)):
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        if path.resolve() == out.resolve():
            raise UserError(f"--out must differ from {path}, so that results stay apart from it.")
    needs = None if isinstance(model, ClassPredictor) else model.needs
    if needs and not (sensor or model.spec.reading.sensor_in_colour):
        raise UserError(
            f"This model reads {needs} too. Give its file or folder with --sensor. Images with no "
            "file in that folder are predicted from their colour."
        )
    if sensor and not needs:
        raise UserError("--sensor does not apply: this model reads colour images alone.")
    outcome, outputs, is_result = Outcome(), Outputs(out), result_finder()

    def skip(path: Path) -> bool:
        if found := is_result(path):
            outcome.earlier_results.append(path)
        return found

    if isinstance(model, ClassPredictor):
        if tile:
            raise UserError("--tile is for segmenters, and this model is a classifier.")
        _classify(model, _named_images(source, skip), outputs, gradcam, outcome)
    elif gradcam:
        raise UserError("--gradcam is for classifiers, and this model is not one.")
    else:
        square(tile or 0)  # refused once, and not for each image
        entries = _entries(source, sensor, skip, outcome.problems)
        _segment(model, entries, outputs, metres_per_unit, tile, outcome)
    return outcome


def _named_images(source: Path, skip: pairing.Skip) -> list[Entry]:
    if not source.is_dir():
        return [Entry(readable(source.name), source)]
    if not (files := pairing.image_files(source, skip)):
        raise UserError(f"{source} holds no image.")
    return [Entry(pairing.name_below(source, path), path) for path in files]


def _entries(
    source: Path, sensor: Path | None, skip: pairing.Skip, problems: list[str]
) -> list[Entry]:
    if source.is_dir():
        if sensor and not sensor.is_dir():
            raise UserError(f"{source} is a folder, so --sensor must be a folder too.")
        sensors = sensor if sensor and pairing.image_files(sensor) else None
        entries = pairing.pair_images(source, sensors, problems, skip)
        if sensors and not any(entry.sensor for entry in entries):
            raise UserError(
                f"No file in {sensor} pairs with an image in {source}, by name or time."
            )
        return entries
    stem = readable(source.stem)
    if sensor and sensor.is_dir():
        files = [path for path in pairing.image_files(sensor) if path.stem == source.stem]
        if len(files) > 1:
            raise UserError(f"{sensor} has {len(files)} files with the stem of {source}.")
        sensor = next(iter(files), None)
    return [Entry(stem, source, sensor)]


def _segment(
    model: DensePredictor,
    entries: list[Entry],
    outputs: Outputs,
    metres_per_unit: float | None,
    tile: int | None,
    outcome: Outcome,
) -> None:
    reading = model.reading(metres_per_unit)
    # One thread decodes ahead. More would only hold more large images in memory.
    stacks: Iterator[RasterStack] = each(
        lambda entry: entry.open(reading), entries, outcome.problems, threads=1
    )
    for stack in track(stacks, "predict", total=len(entries), unit="image"):
        with stack, noting(outcome.problems):
            has_sensor = write_results(model, stack, tile, outputs)
            outcome.done += 1
            if model.needs and not has_sensor:
                outcome.without_sensor.append(stack.name)


def _classify(
    model: ClassPredictor, entries: list[Entry], outputs: Outputs, gradcam: bool, outcome: Outcome
) -> None:
    def read(entry: Entry) -> tuple[str, np.ndarray, np.ndarray | None]:
        rgb = model.spec.reading.image(entry.image)
        step = preview_step(rgb.shape[:2])
        return entry.name, model.resized(rgb), rgb[::step, ::step].copy() if gradcam else None

    outputs.require_free(_TABLE)
    rows, images = [], each(read, entries, outcome.problems, threads=1)
    for name, rgb, preview in track(images, "predict", total=len(entries), unit="image"):
        (found,) = model.decide(rgb[None], gradcam)
        rows.append((name, *_answer(found)))
        if preview is not None and found.heat is not None:
            heat = np.asarray(Image.fromarray(found.heat).resize(preview.shape[1::-1])).clip(0, 1)
            with noting(outcome.problems):
                outputs.save_picture(f"{name}.gradcam.jpg", pictures.paint_heat(preview, heat))
    if rows:
        with outputs.writing(_TABLE) as scratch:
            write_csv(scratch, [_COLUMNS, *rows])
    outcome.done = len(rows)


def _answer(found: Prediction) -> list[object]:
    likeliest = [cell for name, chance in found.top(3) for cell in (name, round(chance, 4))]
    unfamiliar = {True: "yes", False: "no", None: ""}[found.unfamiliar]
    return [*likeliest, *[""] * (6 - len(likeliest)), unfamiliar]
