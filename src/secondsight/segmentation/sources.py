"""Frames with their targets, and the batches that are drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.models.segmenter import Batch, Model
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.segmentation.frames import Frames
from secondsight.segmentation.losses import reading_target
from secondsight.segmentation.sparse import expand
from secondsight.training.loop import batch_at


@dataclass(frozen=True)
class Source:
    """Frames that fill `count` places of every batch, and the target of each."""

    frames: Frames
    count: int
    target: Callable[[int], Tensor]


def true_labels(frames: Frames, count: int, classes: int) -> Source:
    def target(row: int) -> Tensor:
        labels = frames.labels[row].to(hardware.device())
        values = torch.arange(classes, device=labels.device, dtype=labels.dtype)
        return (labels == values[:, None, None]).float()

    return Source(frames, count, target)


def sparse_labels(frames: Frames, count: int, classes: int, sparse: Tensor) -> Source:
    sparse = hardware.resident(sparse)

    def target(row: int) -> Tensor:
        dense = expand(sparse[row].to(hardware.device()), classes)
        return functional.interpolate(dense[None], frames.size, mode="nearest-exact")[0]

    return Source(frames, count, target)


def readings(frames: Frames, count: int, sensor: Sensor) -> Source:
    def target(row: int) -> Tensor:
        measured = frames.readings[row].to(hardware.device())
        return reading_target(sensor.standardise(measured[None]))[0]

    return Source(frames, count, target)


def draw(model: Model, sources: list[Source], step: int, seed: int) -> Batch:
    """The sources' next frames, half of them mirrored."""
    parts = []
    for source in sources:
        rows = batch_at(step, source.count, len(source.frames), seed)
        mirrored = (torch.rand(len(rows)) < 0.5).tolist()
        part = source.frames.batch(model, rows, mirrored)
        targets = zip(map(source.target, rows), mirrored, strict=True)
        part.target = torch.stack([dense.flip(2) if mirror else dense for dense, mirror in targets])
        parts.append(part.maps())
    return Batch(**{name: torch.cat([part[name] for part in parts]) for name in parts[0]})
