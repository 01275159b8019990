"""`secondsight predict`: a model over a file or a folder, with the results written to a folder."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from secondsight.data.sources.folders import image_files, pair_by_stem
from secondsight.inference.classifier import Classifier
from secondsight.inference.segmenter import DepthEstimator, Segmenter
from secondsight.io import images, modelfile, pictures
from secondsight.io.csvfile import write_csv
from secondsight.runtime import hardware, heap
from secondsight.runtime.errors import UserError, refuse_if_any
from secondsight.runtime.files import replacing
from secondsight.runtime.parallel import each
from secondsight.runtime.progress import track

Read = TypeVar("Read")
_BATCH = 8


def open_model(path: Path) -> Segmenter | DepthEstimator | Classifier:
    kind = modelfile.describe(path)["kind"]
    if kind == "classifier":
        return Classifier(path)
    return Segmenter(path) if kind == "segmenter" else DepthEstimator(path)


def predict(
    model_path: Path,
    source: Path,
    out: Path,
    depth: Path | None,
    metres_per_unit: float | None,
    gradcam: bool,
) -> int:
    """Return how many images were done. Bad files are passed over, and listed in one error."""
    for path in filter(None, (source, depth)):
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        if path.resolve() == out.resolve():
            raise UserError(f"--out must differ from {path}, or results would be taken for inputs.")
    hardware.tune()
    model, problems = open_model(model_path), list[str]()
    needs = None if isinstance(model, Classifier) else model.needs
    if needs and not depth:
        raise UserError(f"{model_path} reads {needs} too. Give its file or folder with --depth.")
    if depth and not needs:
        raise UserError(f"--depth does not apply: {model_path} reads colour images alone.")
    if isinstance(model, Classifier):
        done = _classify(model, source, out, gradcam, problems)
    elif gradcam:
        raise UserError(f"--gradcam is for classifiers, and {model_path} is not one.")
    else:
        done = _segment(model, _pair(source, depth, out, problems), out, metres_per_unit, problems)
    refuse_if_any(f"{done} images are done, in {out}. These files were passed over:", problems)
    return done


def _classify(
    model: Classifier, source: Path, out: Path, gradcam: bool, problems: list[str]
) -> int:
    files = image_files(source, skip=out) if source.is_dir() else [source]
    if not files:
        raise UserError(f"{source} holds no image.")
    named = {
        path.relative_to(source).as_posix() if source.is_dir() else path.name: path
        for path in files
    }

    def read(name: str) -> tuple[np.ndarray, Image.Image | None]:
        image = images.read_rgb(named[name])
        return images.resize_rgb(image, model.spec.features.taps.size), image if gradcam else None

    rows = []
    for batch in _batches(read, list(named), problems):
        guesses = model.decide(model.maps(np.stack([pixels for _, (pixels, _) in batch])), gradcam)
        for (name, (_, image)), guess in zip(batch, guesses, strict=True):
            rows.append((name, guess.label, round(guess.probability, 4)))
            if image and guess.heat is not None:
                heat = np.asarray(Image.fromarray(guess.heat).resize(image.size)).clip(0, 1)
                _save(pictures.paint_heat(np.asarray(image), heat), out / f"{name}.gradcam.jpg")
    if rows:
        with replacing(out / "predictions.csv") as scratch:
            write_csv(scratch, [("file", "label", "probability"), *rows])
    return len(rows)


def _pair(
    source: Path, depth: Path | None, out: Path, problems: list[str]
) -> dict[str, dict[str, Path]]:
    given = {"rgb": source} | ({"depth": depth} if depth else {})
    if all(path.is_dir() for path in given.values()):
        return pair_by_stem(given, problems, skip=out)
    if source.is_dir():
        raise UserError(f"{source} is a folder, so --depth must be a folder too.")
    if depth and depth.is_dir():
        partners = [path for path in image_files(depth) if path.stem == source.stem]
        if len(partners) != 1:
            raise UserError(f"{depth} has {len(partners)} files with the stem of {source}.")
        given["depth"] = partners[0]
    return {source.stem: given}


def _segment(
    model: Segmenter | DepthEstimator,
    files: dict[str, dict[str, Path]],
    out: Path,
    metres_per_unit: float | None,
    problems: list[str],
) -> int:
    done, colours = 0, pictures.palette()
    if isinstance(model, Segmenter):
        colours[list(model.classes)] = colours[: len(model.classes)].copy()
    batches = _batches(
        lambda stem: model.read(files[stem]["rgb"], files[stem].get("depth"), metres_per_unit),
        list(files),
        problems,
    )
    for batch in batches:
        for (stem, frame), plane in zip(
            batch, model.predict_frames([frame for _, frame in batch]), strict=True
        ):
            if isinstance(model, Segmenter):
                _save(plane, out / f"{stem}.labels.png")
                _save(
                    pictures.blend(np.asarray(frame.image), colours[plane]),
                    out / f"{stem}.overlay.jpg",
                )
            elif model.spec.sensor and (modality := model.spec.sensor.modality) != "depth":
                _save(plane, out / f"{stem}.{modality}.tif")
            elif plane.max() > 65.535:  # too far for 16-bit millimetres
                _save(plane, out / f"{stem}.depth.tif")
            else:
                _save((plane * 1000).round().astype(np.uint16), out / f"{stem}.depth.png")
            done += 1
    return done


def _batches(
    read: Callable[[str], Read], names: list[str], problems: list[str]
) -> Iterator[list[tuple[str, Read]]]:
    decoded = each(lambda name: (name, read(name)), names, problems, threads=2)
    counted = iter(track(decoded, "predict", total=len(names), unit="image"))
    return heap.trim_between(iter(lambda: list(islice(counted, _BATCH)), []))


def _save(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, compress_level=1)
