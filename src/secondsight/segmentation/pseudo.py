"""What the teachers hand to a student: labels for the pool, and readings for labelled frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from secondsight.data import store
from secondsight.models.segmenter import Segmenter
from secondsight.networks.backbones import resize
from secondsight.networks.smoothing import smooth
from secondsight.runtime import hardware, heap
from secondsight.runtime.files import read_json, write_json
from secondsight.runtime.progress import track
from secondsight.runtime.serialisation import as_json, parse
from secondsight.segmentation.frames import Frames, Parts
from secondsight.segmentation.shares import Labeller, Shares
from secondsight.segmentation.sparse import compress, expand
from secondsight.segmentation.train import fit_sensor
from secondsight.segmentation.views import Views
from secondsight.settings.data import Intrinsics
from secondsight.settings.segmentation import PseudoLabels

_BINS = 2**16
_LARGEST_PORTION = 0.5


def estimate_depth(
    stores: list[Path], features: list[Path], split: Path, teacher: Path, estimates: Path
) -> None:
    model = Segmenter.load_head(teacher)
    frames = Frames(Parts(stores, features), read_json(split)["labelled"], model.spec)
    items = (
        store.Item(name, {"sensor": output.permute(1, 2, 0).cpu().numpy()})
        for name, output in zip(
            frames.names, frames.predictions(model, "pseudo-depth"), strict=True
        )
    )
    store.write(estimates, items, len(frames), {})


def label_pool(
    stores: list[Path],
    features: list[Path],
    sensor_features: list[Path],
    split: Path,
    teacher: Path,
    selection: PseudoLabels,
    seed: int,
    round: int,
    intrinsics: Intrinsics | None,
    labels: Path,
    views: Path,
    earlier: Path | None = None,
) -> None:
    """The sensor's views correct the RGB teacher. Later teachers have learnt what they knew."""
    parts, places = Parts(stores, features, sensor_features), read_json(split)
    model, before = Segmenter.load_head(teacher), store.Store(earlier) if earlier else None
    spec, asks_views = model.spec, bool(selection.views) and round == 1
    if spec.arm == "rgb" and (asks_views or selection.depth_smoothing):
        sensor = fit_sensor(parts, places["pool"], intrinsics)
        spec = replace(spec, arm="rgbd", sensor=sensor, sensor_features=parts.has_sensor_features)
    pool = Frames(parts, places["pool"], spec)
    fitted = Views(pool, model, selection.views, seed) if asks_views else None
    uses_sensor = fitted.are_informative if fitted else not spec.ignores_sensor
    write_json(views, {"views": fitted.weights if fitted else {}, "used": uses_sensor})
    if fitted and not uses_sensor:
        print(
            f"The pool's {spec.reading.modality} is not shown to match its images, and is not used."
        )
        fitted = None

    labeller: Labeller = fitted.labels if fitted else partial(teacher_labels, pool, model)
    portion, factors = portion_in(round, selection), torch.ones(1, device=hardware.device())
    facts: dict[str, object] = {"uses_sensor": uses_sensor, "portion": portion}
    if selection.keep_shares:
        if before:
            anchor = parse(Shares, before.description["shares"])
        else:
            anchor = Shares.of_teacher(pool, places["labelled"], labeller, fitted)
        factors, facts["shares"] = anchor.factors(labeller), as_json(anchor)

    remembered = torch.from_numpy(before.array("labels")) if before and selection.memory else None
    predictions = partial(soft_labels, pool, labeller, factors, selection, remembered)
    # Two passes over the pool, so that its probabilities are never held at once.
    thresholds = class_thresholds(predictions(), portion) if portion < 1 else torch.zeros(1)

    def items() -> Iterator[store.Item]:
        for name, output in zip(pool.names, predictions(), strict=True):
            kept = (output >= thresholds.to(output)[:, None, None]).any(0)
            sparse = compress(output, kept, selection.top)
            yield store.Item(name, {"labels": sparse.cpu().numpy()})

    store.write(labels, items(), len(pool), facts | {"thresholds": thresholds.tolist()})


@torch.no_grad()
def teacher_labels(
    pool: Frames, teacher: Segmenter, row: int, lattice: tuple[int, int] | None = None
) -> Tensor:
    """The mean over both mirror images, where there are both."""
    upright = teacher.predict(replace(pool.inputs(row, False), lattice=lattice))
    if lattice or not pool.can_mirror:
        return upright
    return (upright + teacher.predict(pool.inputs(row, True)).flip(3)) / 2


def soft_labels(
    pool: Frames,
    labeller: Labeller,
    factors: Tensor,
    selection: PseudoLabels,
    remembered: Tensor | None = None,
) -> Iterator[Tensor]:
    """Each frame's probabilities (C, H, W), as its student is to learn them."""
    spec, sensor = pool.spec, pool.spec.input_sensor
    # A full-size output is stored at half size, where AdapNet++ has no finer detail anyway.
    size = spec.input_size if spec.features else (spec.size[0] // 2, spec.size[1] // 2)
    for row in heap.trim_between(track(range(len(pool)), "pseudo-labels")):
        output = resize(labeller(row, None), size)
        if sensor and selection.depth_smoothing:
            inputs = pool.inputs(row, False).each(hardware.upload)
            assert inputs.sensor is not None
            surfaces = sensor.surfaces(inputs.sensor)
            output = smooth(output, inputs.rgb, surfaces, selection.depth_smoothing)
        output = (output[0] * factors) ** (1 / selection.temperature)
        output = output / output.sum(0)
        if remembered is not None:
            # Each teacher's mistakes differ a little, so a running mean drifts less than one.
            before = expand(hardware.upload(remembered[row : row + 1]), len(output))[0]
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
    reaching = counts.cpu().flip(1).cumsum(1).flip(1)
    wanted = (portion * reaching[:, :1].double()).long()
    thresholds = ((reaching >= wanted).sum(1) - 1) / _BINS
    return thresholds.where(wanted[:, 0] > 0, 1)
