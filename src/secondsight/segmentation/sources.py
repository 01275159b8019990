"""Frames with their targets, and the batches that are drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.models.segmenter import shrink_readings
from secondsight.networks.batch import Batch
from secondsight.networks.light import DETAIL, LATTICE
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.segmentation.frames import Frames
from secondsight.segmentation.losses import reading_target
from secondsight.segmentation.sparse import expand
from secondsight.training.loop import batch_at

WINDOW = 12
"""Patches along each side of a training window. Cached features already know the whole frame."""
_AIMED = 0.25
"""The share of windows that are aimed at a class, so that small things are seen often enough."""


@dataclass(frozen=True)
class Source:
    """Frames that fill `count` places of every batch, and the target of each."""

    frames: Frames
    count: int
    stored: Callable[[int], Tensor]
    """A frame's target (C, H, W) at the input size, in a form that is cheap to cut."""
    dense: Callable[[Tensor], Tensor]
    """From a batch of those to what the loss takes."""
    has_classes: bool = True
    """Whether the stored form's first channel is a class."""


def true_labels(frames: Frames, count: int) -> Source:
    def dense(labels: Tensor) -> Tensor:
        classes = torch.arange(len(frames.spec.classes), device=labels.device)
        return (labels == classes[:, None, None]).float()

    return Source(frames, count, lambda row: frames.labels(row)[None], dense)


def sparse_labels(frames: Frames, count: int, sparse: Tensor) -> Source:
    def stored(row: int) -> Tensor:
        planes, size = sparse[row].flatten(0, 1), frames.spec.input_size
        if planes.shape[1:] == size:
            return planes
        return functional.interpolate(planes[None], size, mode="nearest-exact")[0]

    def dense(planes: Tensor) -> Tensor:
        return expand(planes.unflatten(1, (2, -1)), len(frames.spec.classes))

    return Source(frames, count, stored, dense)


def readings(frames: Frames, count: int, sensor: Sensor) -> Source:
    def stored(row: int) -> Tensor:
        measured = frames.readings(row)
        assert measured is not None
        return shrink_readings(measured, frames.spec.input_size)[0]

    return Source(frames, count, stored, lambda x: reading_target(sensor.standardise(x)), False)


def draw(sources: list[Source], step: int, seed: int) -> Batch:
    """The sources' next frames, on the device. Of cached features, it takes a window of each."""
    lattice = None
    if sources[0].frames.spec.features:
        lattice = int(torch.randint(LATTICE, ())), int(torch.randint(LATTICE, ()))
    parts = []
    for source in sources:
        rows = batch_at(step, source.count, len(source.frames), seed)
        part = Batch.join([_example(source, row, lattice) for row in rows]).each(hardware.upload)
        assert part.target is not None
        part.target = source.dense(part.target)
        parts.append(part)
    return Batch.join(parts) if len(parts) > 1 else parts[0]


def _example(source: Source, row: int, lattice: tuple[int, int] | None) -> Batch:
    mirrored = source.frames.can_mirror and bool(torch.rand(()) < 0.5)
    target = source.stored(row)[None]
    example = source.frames.inputs(row, mirrored).each(lambda maps: maps)
    example.target, example.lattice = target.flip(3) if mirrored else target, lattice
    if lattice is None:
        return example
    classes = example.target[0, 0, DETAIL // 2 :: DETAIL, DETAIL // 2 :: DETAIL]
    is_aimed = source.has_classes and bool(torch.rand(()) < _AIMED)
    example = example.each(partial(_cut, len(classes), _window(classes, is_aimed)))
    assert example.target is not None
    example.target = example.target[..., lattice[0] :: LATTICE, lattice[1] :: LATTICE]
    return example


def _window(classes: Tensor, is_aimed: bool) -> list[tuple[int, int]]:
    """Spans of patches down and across, around a random patch or one of a random class."""
    weights = torch.ones(classes.numel())
    if is_aimed:
        flat = classes.flatten().long()
        weights = weights / torch.bincount(flat)[flat]
    centre = divmod(int(torch.multinomial(weights, 1)), classes.shape[1])
    spans = []
    for middle, side in zip(centre, classes.shape, strict=True):
        length = min(WINDOW, side)
        start = middle - int(torch.randint(length // 4, length - length // 4, ()))
        start = min(max(start, 0), side - length)
        spans.append((start, start + length))
    return spans


def _cut(grid_height: int, spans: list[tuple[int, int]], maps: Tensor) -> Tensor:
    scale = maps.shape[2] // grid_height
    rows, columns = (slice(start * scale, stop * scale) for start, stop in spans)
    return maps[..., rows, columns]
