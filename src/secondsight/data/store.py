"""The one format of prepared data. Nothing that reads it knows where the images came from.

An HDF5 file holds a JSON `description` and contiguous, memory-mappable arrays with a row an
image: `rgb`, and for segmentation `labels` and any `sensor`, at the working size. `truth/<row>`
keeps each label mask at its original size, for scoring.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from secondsight.data.sample import Sample
from secondsight.io.images import Size
from secondsight.io.reading import Reading
from secondsight.runtime.errors import reading, require_format
from secondsight.runtime.progress import track

FORMAT_VERSION = 2


@dataclass
class Item:
    name: str
    arrays: dict[str, np.ndarray]
    truth: np.ndarray | None = None
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, size: Size, modality: str = "depth", **facts: Any) -> "Item":
        arrays = sample.resized(size, modality)
        facts["pixels"] = hashlib.sha256(arrays["rgb"].data).hexdigest()[:16]
        known = {"group": sample.group, "window": sample.window}
        facts |= {key: value for key, value in known.items() if value}
        if sample.sensor is not None:
            facts["has_sensor"] = sample.has_sensor
        return cls(sample.name, arrays, sample.labels, facts)


def write(path: Path, items: Iterable[Item], at_most: int, description: dict[str, Any]) -> None:
    """Write items as they come. `description` is read last, so their source may still add to it."""
    import h5py  # here and below, so that the networks and the benchmark run without it

    entries, datasets = [], {}
    with h5py.File(path, "w", locking=False) as file:
        for row, item in enumerate(track(items, "prepare", total=at_most, unit="image")):
            for key, array in item.arrays.items():
                if not row:
                    datasets[key] = file.create_dataset(key, (at_most, *array.shape), array.dtype)
                datasets[key][row] = array
            if item.truth is not None:
                file.create_dataset(
                    f"truth/{row}", data=item.truth, chunks=item.truth.shape, compression=1
                )
            entries.append({"name": item.name} | item.facts)
        file.attrs["format"] = FORMAT_VERSION
        file["description"] = json.dumps(description | {"items": entries})


class Store:
    def __init__(self, path: Path) -> None:
        import h5py

        self.path = path
        with reading(path, OSError, KeyError):
            self._file = h5py.File(path, locking=False)
            require_format(path, int(self._file.attrs["format"]), FORMAT_VERSION)
        self.description: dict[str, Any] = json.loads(self._file["description"][()])
        self.items: list[dict[str, Any]] = self.description["items"]
        has_sensor = "sensor" in self
        for item in self.items:
            item.setdefault("has_sensor", has_sensor)
            if "scene" in item:  # as format 1 called it
                item["group"] = item["scene"]

    @property
    def reading(self) -> Reading:
        return Reading.model_validate(self.description.get("reading", {}))

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, key: str) -> bool:
        return self._name_of(key) in self._file

    def array(self, key: str) -> np.ndarray:
        """`rgb` is (N, H, W, 3), `labels` (N, H, W), and `sensor` (N, H, W, bands)."""
        dataset = self._file[self._name_of(key)]
        shape = (len(self), *dataset.shape[1:])
        array = np.memmap(self.path, dataset.dtype, "c", dataset.id.get_offset(), shape)
        return array[..., None] if key == "sensor" and array.ndim == 3 else array

    def _name_of(self, key: str) -> str:
        """Format 1 kept a sensor as one plane, named `depth`."""
        return "depth" if key == "sensor" and self._file.attrs["format"] == 1 else key

    def truth(self, row: int) -> np.ndarray:
        return self._file[f"truth/{row}"][()]


def open_parts(paths: Iterable[Path]) -> dict[str, Store]:
    """Stores by the stem of their file: `train`, `unlabelled` or `test`."""
    return {path.stem: Store(path) for path in paths}
