"""What the teachers hand to a student: labels for the pool, and depth for the labelled frames."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from secondsight.data import store
from secondsight.models.segmenter import Model
from secondsight.networks.backbones import resize
from secondsight.networks.sensor import Sensor
from secondsight.networks.smoothing import smooth
from secondsight.runtime.files import read_json
from secondsight.segmentation.frames import Frames, Library
from secondsight.segmentation.sparse import compress, expand
from secondsight.settings.data import Intrinsics
from secondsight.settings.segmentation import PseudoLabels

_BINS = 2**16
_LARGEST_PORTION = 0.5


def estimate_depth(
    stores: list[Path], features: list[Path], split: Path, teacher: Path, estimates: Path
) -> None:
    model = Model.load(teacher)
    frames = Frames(Library(stores, features), read_json(split)["labelled"], model.spec.input_size)
    sensor, outputs = model.spec.sensor, frames.outputs(model, "pseudo-depth")
    assert sensor is not None
    items = (
        store.Item(name, {"sensor": sensor.restore(output.permute(1, 2, 0)).cpu().numpy()})
        for name, output in zip(frames.names, outputs, strict=True)
    )
    store.write(estimates, items, len(frames), {})


def label_pool(
    stores: list[Path],
    features: list[Path],
    split: Path,
    teacher: Path,
    selection: PseudoLabels,
    round: int,
    modality: str,
    intrinsics: Intrinsics | None,
    labels: Path,
    earlier: Path | None = None,
) -> None:
    model = Model.load(teacher)
    pool = Frames(Library(stores, features), read_json(split)["pool"], model.spec.input_size)
    sensor = (
        Sensor.fitted(pool.readings, modality, intrinsics) if selection.depth_smoothing else None
    )
    remembered = torch.from_numpy(store.Store(earlier).array("labels")) if earlier else None
    predictions = partial(soft_labels, pool, model, sensor, selection, remembered)
    portion = portion_in(round, selection)
    # Two passes over the pool, so that its probabilities are never held at once.
    thresholds = class_thresholds(predictions(), portion) if portion < 1 else torch.zeros(1)

    def items() -> Iterator[store.Item]:
        for name, output in zip(pool.names, predictions(), strict=True):
            kept = (output >= thresholds.to(output)[:, None, None]).any(0)
            sparse = compress(output, kept, selection.top)
            yield store.Item(name, {"labels": sparse.cpu().numpy()})

    store.write(labels, items(), len(pool), {"portion": portion, "thresholds": thresholds.tolist()})


@torch.no_grad()
def soft_labels(
    pool: Frames,
    teacher: Model,
    sensor: Sensor | None,
    selection: PseudoLabels,
    remembered: Tensor | None = None,
) -> Iterator[Tensor]:
    """Each frame's probabilities. They are smoothed only if there is a `sensor`."""
    spec = teacher.spec
    # A full-size output is stored at half size, where AdapNet++ has no finer detail anyway.
    size = spec.input_size if spec.features else (spec.size[0] // 2, spec.size[1] // 2)
    for rows in pool.in_eights("pseudo-labels"):
        upright, mirrored = (
            teacher(pool.batch(teacher, rows, [mirror] * len(rows)))[0].softmax(1)
            for mirror in (False, True)
        )
        for row, output in zip(rows, resize((upright + mirrored.flip(3)) / 2, size), strict=True):
            if sensor:
                encoded = sensor.encode(pool.readings[row][None].to(output))[0]
                rgb = pool.rgb[row].to(output)
                output = smooth(output, rgb, encoded, selection.depth_smoothing)
            output = output ** (1 / selection.temperature)
            output = output / output.sum(0)
            if remembered is not None:
                # Each teacher's mistakes differ a little, so a running mean drifts less than one.
                before = expand(remembered[row].to(output.device), len(output))
                output = output + selection.memory * (before - before.sum(0) * output)
            yield output


def portion_in(round: int, selection: PseudoLabels) -> float:
    """CBST's schedule: a step more each round, up to a half."""
    grown = selection.portion + (round - 1) * selection.portion_step
    return max(selection.portion, min(grown, _LARGEST_PORTION))


def class_thresholds(predictions: Iterable[Tensor], portion: float) -> Tensor:
    """Per class, the confidence that `portion` of the pixels predicted as that class reach."""
    counts = None
    for probabilities in predictions:
        if counts is None:
            counts = probabilities.new_zeros((len(probabilities), _BINS), dtype=torch.long)
        confidence, classes = probabilities.flatten(1).max(0)
        bins = classes * _BINS + (confidence * _BINS).long().clamp_max(_BINS - 1)
        counts.view(-1).index_add_(0, bins, torch.ones_like(bins))
    assert counts is not None
    reaching = counts.flip(1).cumsum(1).flip(1)
    wanted = (portion * reaching[:, :1].double()).long()
    thresholds = ((reaching >= wanted).sum(1) - 1) / _BINS
    return thresholds.where(wanted[:, 0] > 0, 1).cpu()
