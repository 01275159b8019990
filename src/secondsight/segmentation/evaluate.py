"""Score a segmenter against label masks at their own size, or the depth teacher against depth."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from secondsight.models.segmenter import Model, to_classes
from secondsight.networks.backbones import resize
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json, write_json
from secondsight.scoring.metrics import confusion_matrix
from secondsight.segmentation.frames import Frames, Library


def score(stores: list[Path], features: list[Path], roles: Path, model: Path, result: Path) -> None:
    library, scored = Library(stores, features), Model.load(model)
    frames = Frames(library, read_json(roles)["scored"], scored.spec.input_size)
    measure = _segmentation if scored.spec.kind == "segmenter" else _readings
    write_json(result, measure(scored, frames) | {"environment": hardware.describe()})


def _segmentation(model: Model, frames: Frames) -> dict[str, object]:
    classes = model.spec.classes
    matrix = np.zeros((len(classes),) * 2, np.int64)
    for (part, row), output in zip(frames.places, frames.outputs(model, "score"), strict=True):
        truth = frames.library.stores[part].truth(row)
        guess = to_classes(output, truth.shape).cpu().numpy()
        matrix += confusion_matrix(truth, guess, len(classes))
    return {"classes": classes, "confusion": matrix.tolist()}


def _readings(model: Model, frames: Frames) -> dict[str, object]:
    sensor = model.spec.sensor
    assert sensor is not None
    sums = torch.zeros(4, dtype=torch.float64)
    outputs = frames.outputs(model, "score")
    truths = [row[..., 0] for row in frames.library.rows("sensor", frames.places)]
    for (part, _), output, truth in zip(frames.places, outputs, truths, strict=True):
        guess = sensor.restore(resize(output[None], truth.shape))[0, 0].cpu()
        region = frames.library.stores[part].description.get("depth_region", (0, 1, 0, 1))
        top, bottom, left, right = (
            np.multiply(region, np.repeat(truth.shape, 2)).round().astype(int)
        )
        sums += error_sums(guess[top:bottom, left:right], truth[top:bottom, left:right])
    relative, squared, close = (sums[1:] / sums[0].clamp_min(1)).tolist()
    ratios = {"absrel": relative, "delta1": 100 * close} if sensor.modality == "depth" else {}
    return {"rmse": squared**0.5} | ratios


def error_sums(guess: Tensor, truth: Tensor) -> Tensor:
    """Over the pixels with a reading: their count, and the sums behind AbsRel, RMSE and δ1."""
    error, ratio = guess - truth, guess / truth
    terms = truth.isfinite(), (ratio - 1).abs(), error.square(), (ratio < 1.25) & (ratio > 0.8)
    return torch.stack([term.nansum().double() for term in terms])
