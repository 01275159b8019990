"""Score a segmenter against label masks at their own size, or the depth teacher's readings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from secondsight.models.segmenter import Segmenter, to_classes
from secondsight.networks.backbones import resize
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json, write_json
from secondsight.scoring.records import Record
from secondsight.segmentation.frames import Frames, Parts


def score(
    stores: list[Path],
    features: list[Path],
    sensor_features: list[Path],
    roles: Path,
    model: Path,
    smoothing: int,
    result: Path,
) -> None:
    parts, chosen = Parts(stores, features, sensor_features), read_json(roles)
    scored = Segmenter.load_head(model, smoothing)
    if scored.spec.kind == "depth_teacher":
        frames = Frames(parts, parts.with_sensor(chosen["scored"]), scored.spec)
        write_json(result, _reading_errors(scored, frames) | {"environment": hardware.describe()})
        return
    frames = Frames(parts, chosen["scored"], scored.spec)

    def masks() -> Iterator[tuple[str, object, np.ndarray, np.ndarray]]:
        outputs = frames.predictions(scored, "score")
        rows = zip(frames.places, frames.names, chosen["groups"], outputs, strict=True)
        for (part, row), name, group, output in rows:
            truth = parts.stores[part].truth(row)
            yield name, group, truth, to_classes(output, truth.shape).cpu().numpy()

    Record.of_masks(scored.spec.classes, masks(), environment=hardware.describe()).save(result)


def _reading_errors(model: Segmenter, frames: Frames) -> dict[str, object]:
    sums = torch.zeros(4, dtype=torch.float64)
    for place, output in zip(frames.places, frames.predictions(model, "score"), strict=True):
        truth = frames.parts.row("sensor", place).permute(2, 0, 1)
        estimate = resize(output[None], truth.shape[1:])[0].cpu()
        region = frames.parts.stores[place[0]].description.get("depth_region", (0, 1, 0, 1))
        sides = np.repeat(truth.shape[1:], 2)
        top, bottom, left, right = np.multiply(region, sides).round().astype(int)
        sums += error_sums(*(each[:, top:bottom, left:right] for each in (estimate, truth)))
    relative, squared, close = (sums[1:] / sums[0].clamp_min(1)).tolist()
    is_depth = model.spec.reading.modality == "depth"
    return {"rmse": squared**0.5} | (
        {"absrel": relative, "delta1": 100 * close} if is_depth else {}
    )


def error_sums(estimate: Tensor, truth: Tensor) -> Tensor:
    """Over the pixels with a reading: their count, and the sums behind AbsRel, RMSE and δ1."""
    error, ratio = estimate - truth, estimate / truth
    terms = truth.isfinite(), (ratio - 1).abs(), error.square(), (ratio < 1.25) & (ratio > 0.8)
    return torch.stack([term.nansum().double() for term in terms])
