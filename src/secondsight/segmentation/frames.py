"""Chosen frames of the stores, as tensors that batches are stacked from."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from secondsight.data.store import Store, open_parts
from secondsight.io.images import Size, resize_plane
from secondsight.models.segmenter import Batch, Model, shrink_readings, shrink_rgb
from secondsight.runtime import hardware, heap
from secondsight.runtime.progress import track
from secondsight.training.cache import Index

Place = tuple[str, int]
"""A store's name, and a row of it."""


class Library:
    """The stores that a job may read, with their features if the backbone is frozen."""

    def __init__(self, stores: Sequence[Path], features: Sequence[Path] = ()) -> None:
        self.stores = open_parts(stores)
        self.indices = {path.stem: Index.read(path) for path in features}
        self._arrays: dict[tuple[str, str], Tensor] = {}

    def rows(self, key: str, places: Sequence[Place]) -> list[Tensor]:
        return [self._array(part, key)[row] for part, row in places]

    def _array(self, part: str, key: str) -> Tensor:
        if (part, key) not in self._arrays:
            self._arrays[part, key] = (
                self.indices[part].maps()
                if key == "features"
                else torch.from_numpy(self.stores[part].array(key))
            )
        return self._arrays[part, key]


class Frames:
    """Nothing is read until it is asked for, so a job touches only what its protocol allows."""

    def __init__(self, library: Library, places: Sequence[Place], size: Size) -> None:
        self.library, self.places, self.size = library, places, size

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def names(self) -> list[str]:
        return [self.library.stores[part].items[row]["name"] for part, row in self.places]

    @cached_property
    def rgb(self) -> list[Tensor]:
        return self._read("rgb", shrink_rgb)

    @cached_property
    def readings(self) -> list[Tensor]:
        """Measured, unless estimates have been assigned."""
        return self._read("sensor", shrink_readings)

    @cached_property
    def labels(self) -> list[Tensor]:
        return self._read("labels", lambda x, size: torch.from_numpy(resize_plane(x.numpy(), size)))

    @cached_property
    def features(self) -> list[Tensor]:
        return _resident(self.library.rows("features", self.places))

    def estimate_readings(self, estimates: Store | None) -> None:
        """Stand pseudo-depth, or else no reading at all, in for what was measured."""
        if estimates is None:
            self.readings = _resident([torch.full((1, *self.size), torch.nan)]) * len(self)
        else:
            planes = torch.from_numpy(estimates.array("sensor"))
            self.readings = _resident([shrink_readings(plane, self.size) for plane in planes])

    def batch(self, model: Model, rows: Sequence[int], mirrored: Sequence[bool]) -> Batch:
        chosen = list(zip(rows, mirrored, strict=True))
        rgb = stack(self.rgb, chosen)
        readings = stack(self.readings, chosen) if model.spec.arm != "rgb" else None
        features = None
        if model.spec.features:
            # A backbone's maps of a mirrored image are not its maps mirrored: both are cached.
            features = torch.stack([self.features[row][int(mirror)] for row, mirror in chosen])
        return model.batch(rgb, readings, features)

    def in_eights(self, label: str) -> Iterator[list[int]]:
        groups = [part.tolist() for part in torch.arange(len(self)).split(8)]
        return heap.trim_between(track(groups, label))

    def outputs(self, model: Model, label: str) -> Iterator[Tensor]:
        for rows in self.in_eights(label):
            yield from model.predict(self.batch(model, rows, [False] * len(rows)))

    def _read(self, key: str, shrink: Callable[[Tensor, Size], Tensor]) -> list[Tensor]:
        return _resident([shrink(row, self.size) for row in self.library.rows(key, self.places)])


def stack(frames: Sequence[Tensor], chosen: Sequence[tuple[int, bool]]) -> Tensor:
    return torch.stack([frames[row].flip(-1) if mirror else frames[row] for row, mirror in chosen])


def _resident(frames: list[Tensor]) -> list[Tensor]:
    if hardware.has_room_for(sum(frame.nbytes for frame in frames)):
        return [frame.to(hardware.device()) for frame in frames]
    return frames
