"""What the teachers hand to a student: labels for the pool, and depth for the labelled frames."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.datasets import store
from secondsight.files import read_json
from secondsight.networks.backbones import resize
from secondsight.segmentation.frames import Frames, Library
from secondsight.segmentation.model import Model, shrink_readings
from secondsight.segmentation.sensor import Sensor
from secondsight.segmentation.sparse import compress, expand
from secondsight.settings import Intrinsics, PseudoLabels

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
        store.Item(name, {"depth": sensor.restore(output[0]).cpu().numpy()})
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
    # A full-size output is stored at half size, where AdapNet++ has no finer detail anyway.
    size = (
        model.spec.input_size
        if model.spec.features
        else tuple(side // 2 for side in model.spec.size)
    )

    remembered = store.Store(earlier).array("labels") if earlier else None

    def predictions() -> Iterator[Tensor]:
        for row, output in enumerate(pool.outputs(model, "pseudo-labels", both_ways=True)):
            output = resize(output[None], size)
            if sensor:
                rgb = resize(pool.rgb[row][None].to(output), size)
                readings = shrink_readings(pool.readings[row][0].to(output), (size[0], size[1]))
                guide = _guide(rgb, sensor.encode(readings[None]))
                output = smooth(output, guide, selection.depth_smoothing)
            output = output[0] ** (1 / selection.temperature)
            output = output / output.sum(0)
            if remembered is not None:
                # Each teacher's mistakes differ a little, so a running mean drifts less than one.
                before = expand(torch.from_numpy(remembered[row]).to(output.device), len(output))
                output = output + selection.memory * (before - before.sum(0) * output)
            yield output

    portion = portion_in(round, selection)
    # Two passes over the pool, so that its probabilities are never held at once.
    thresholds = class_thresholds(predictions(), portion) if portion < 1 else torch.zeros(1)

    def items() -> Iterator[store.Item]:
        for name, output in zip(pool.names, predictions(), strict=True):
            kept = (output >= thresholds.to(output)[:, None, None]).any(0)
            sparse = compress(output, kept, selection.top)
            yield store.Item(name, {"labels": sparse.cpu().numpy()})

    store.write(labels, items(), len(pool), {"portion": portion, "thresholds": thresholds.tolist()})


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


def smooth(probabilities: Tensor, guide: Tensor, passes: int) -> Tensor:
    """Average each pixel with those near it that resemble it in `guide`: the same surface."""
    reaches = (1, 2, 4, 8)
    height, width = guide.shape[2:]
    margin = max(reaches)

    def neighbours(maps: Tensor) -> Iterator[Tensor]:
        padded = functional.pad(maps, (margin,) * 4, "replicate")
        for reach in reaches:
            for down, right in (-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1):
                top, left = margin + down * reach, margin + right * reach
                yield padded[..., top : top + height, left : left + width]

    distances = [(other - guide).square_().sum(1, keepdim=True) for other in neighbours(guide)]
    weights = torch.cat(distances).clamp_max_(60).mul_(-0.5).exp_()
    total = 1 + weights.sum(0)
    for _ in range(passes):
        mixed = probabilities.clone()
        for weight, other in zip(weights, neighbours(probabilities), strict=True):
            mixed.addcmul_(weight, other)
        probabilities = mixed / total
    return probabilities


def _guide(rgb: Tensor, encoded: Tensor) -> Tensor:
    """Colour, value and orientation, each in units of a difference that parts two surfaces."""
    return torch.cat([rgb / 16, encoded[:, :1] / 0.1, encoded[:, 2:] / 0.5], 1)
