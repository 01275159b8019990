"""Chosen frames of the stores, as the batches that a model reads."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from secondsight.data.store import open_parts
from secondsight.io.images import resize_plane
from secondsight.models.segmenter import Segmenter, SegmenterSpec
from secondsight.networks.batch import Batch
from secondsight.runtime import hardware, heap
from secondsight.runtime.errors import UserError
from secondsight.runtime.progress import track
from secondsight.segmentation.features import source_of
from secondsight.training.cache import Index, Maps

Place = tuple[str, int]
"""A store's name, and a row of it."""
_REMEMBERED_PIXELS = 2**25
"""Inputs are kept for about this many pixels of a set of frames: 1 GB with depth."""


class Parts:
    """The stores that a job may read, with the features of their images and of their sensor."""

    def __init__(
        self,
        stores: Sequence[Path],
        features: Sequence[Path] = (),
        sensor_features: Sequence[Path] = (),
    ) -> None:
        self.stores = open_parts(stores)
        self.indices = {
            (kind, index.store.stem): index
            for kind, paths in (("rgb", features), ("sensor", sensor_features))
            for index in map(Index.read, paths)
        }
        self._array = cache(lambda part, key: torch.from_numpy(self.stores[part].array(key)))
        self._maps = cache(self._open_maps)

    def item(self, place: Place) -> dict:
        return self.stores[place[0]].items[place[1]]

    def with_sensor(self, places: Sequence[Place]) -> list[Place]:
        if found := [place for place in places if self.item(place)["has_sensor"]]:
            return found
        names = " or ".join(sorted({part for part, _ in places}))
        raise UserError(f"None of the frames chosen from {names} has a reading of the sensor.")

    @property
    def has_sensor_features(self) -> bool:
        return any(kind == "sensor" for kind, _ in self.indices)

    def row(self, key: str, place: Place) -> Tensor:
        return self._array(place[0], key)[place[1]]

    def features(self, kind: str, place: Place) -> Tensor:
        """(views, C, H, W), mapped from the cache, so that only what is used gets read."""
        maps = self._maps(kind, place[0])
        shape = maps.shape[1:]
        flat = torch.from_file(
            str(maps.files[place[1]]), False, math.prod(shape), dtype=torch.bfloat16
        )
        return flat.view(shape).permute(0, 3, 1, 2)

    def descriptions(self, places: Sequence[Place]) -> Tensor:
        """A vector a frame: the mean of its features or, where none are cached, a thumbnail."""
        if self.indices:
            return torch.stack([self.features("rgb", at)[0].mean((1, 2)) for at in places]).float()
        images = (self.row("rgb", at).permute(2, 0, 1).float() for at in places)
        return torch.stack([adaptive_avg_pool2d(image, 8).flatten() for image in images])

    def _open_maps(self, kind: str, part: str) -> Maps:
        index = self.indices[kind, part]
        return index.maps(source_of(kind, index.recipe))


class Frames:
    """Nothing is read until it is asked for, so a job touches only what its protocol allows."""

    def __init__(
        self,
        parts: Parts,
        places: Sequence[Place],
        spec: SegmenterSpec,
        estimates: Sequence[Tensor | None] | Tensor | None = None,
    ) -> None:
        """With `estimates`, one for each frame, the measured readings are never touched."""
        self.parts, self.places, self.spec, self._estimates = parts, places, spec, estimates
        # Frames of a network that is trained whole are large, and cheap beside its step.
        kept = _REMEMBERED_PIXELS // math.prod(spec.input_size) if spec.features else 0
        self.inputs, self.labels = lru_cache(kept)(self._inputs), lru_cache(kept)(self._labels)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def names(self) -> list[str]:
        return [self.parts.item(place)["name"] for place in self.places]

    @property
    def can_mirror(self) -> bool:
        """A backbone's maps of a mirrored image are not its maps mirrored: they are cached."""
        return self.spec.features is None or "mirrored" in self.spec.features.views

    def readings(self, row: int) -> Tensor | None:
        """(1, bands, H, W), at the size that they are stored at."""
        place = self.places[row]
        if self._estimates is not None:
            stored = self._estimates[row]
        else:
            stored = (
                self.parts.row("sensor", place) if self.parts.item(place)["has_sensor"] else None
            )
        return stored if stored is None else stored.permute(2, 0, 1)[None]

    def batches(self, label: str) -> Iterator[range]:
        # On a CPU, small batches stay in its cache.
        size, rows = 2 if hardware.device().type == "cpu" else 8, range(len(self))
        return heap.trim_between(track([rows[at : at + size] for at in rows[::size]], label))

    @torch.no_grad()
    def predictions(self, model: Segmenter, label: str) -> Iterator[Tensor]:
        for rows in self.batches(label):
            yield from model.predict(Batch.join([self._inputs(row, False) for row in rows]))

    def _inputs(self, row: int, mirrored: bool) -> Batch:
        """One frame, as a batch. It is shared, so change only copies of it."""
        place, view = self.places[row], slice(int(mirrored), mirrored + 1)
        rgb = self.parts.row("rgb", place).permute(2, 0, 1)[None]
        readings = self.readings(row) if self.spec.input_sensor else None
        if mirrored:
            rgb, readings = rgb.flip(3), readings if readings is None else readings.flip(3)
        if self._estimates is None:  # estimates come at the input size already
            rgb, readings = self.spec.at_size(rgb, readings)
        batch = self.spec.inputs(rgb, readings)
        batch = batch.each(lambda maps: maps.contiguous(memory_format=torch.channels_last))
        if self.spec.features:
            batch.features = self.parts.features("rgb", place)[view]
        if self.spec.sensor_features:
            is_measured = readings is not None and self._estimates is None
            # Without readings the network drops this term, so any maps of that shape will do.
            batch.sensor_features = (
                self.parts.features("sensor", place)[view] if is_measured else batch.features
            )
        return batch

    def _labels(self, row: int) -> Tensor:
        stored = self.parts.row("labels", self.places[row]).numpy()
        return torch.from_numpy(resize_plane(stored, self.spec.input_size))
