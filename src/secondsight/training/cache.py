"""A frozen backbone's maps: computed once, and kept in the cache, a file an image.

The step's output is a small index. A file is named by its image's pixels, in a folder named by all
else that the maps follow from. Whoever finds some missing, as after a clone, computes them again.
"""

import hashlib
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from secondsight.data.store import Store
from secondsight.models.features import FrozenFeatures, Recipe, provenance
from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import CACHE, digest, read_json, replacing, write_json
from secondsight.runtime.progress import track
from secondsight.runtime.serialisation import as_json, parse

Source = Callable[[Store, int], np.ndarray]
"""Gives the image of a store's row, as uint8 (H, W, 3)."""
FOLDER = CACHE / "features"
_BATCH = 8
_ROUNDING = 0.3
"""Above the relative difference that rounding makes between two machines."""


def colour(store: Store, row: int) -> np.ndarray:
    return store.array("rgb")[row]


class Maps:
    """Reads like a bfloat16 tensor (images, views, H, W, C) that is indexed by image first."""

    def __init__(self, files: Sequence[Path], shape: tuple[int, ...]) -> None:
        self.files, self.shape = files, (len(files), *shape)
        self.nbytes = 2 * math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int | slice | Sequence[int] | Tensor | tuple) -> Tensor:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = torch.arange(len(self))[first]
        maps = torch.empty(rows.numel(), *self.shape[1:], dtype=torch.bfloat16)
        for row, buffer in zip(rows.flatten().tolist(), maps.view(torch.uint8), strict=True):
            with self.files[row].open("rb") as file:
                file.readinto(buffer.numpy())
        if isinstance(first, slice):
            return maps[:, *rest]
        if not rest:
            return maps.view(*rows.shape, *self.shape[1:])
        return maps[torch.arange(len(maps)).view(rows.shape), *rest]

    def to(self, device: torch.device) -> Tensor:
        whole = torch.empty(self.shape, dtype=torch.bfloat16, device=device)
        for row in range(len(self)):
            whole[row] = self[row]
        return whole


@dataclass(frozen=True)
class Index:
    recipe: Recipe
    store: Path
    channels: list[int]
    images: list[str]
    """Each row's digest."""
    precision: str

    @classmethod
    def read(cls, path: Path) -> "Index":
        return parse(cls, read_json(path))

    def files(self) -> list[Path]:
        key = provenance(self.recipe, self.precision)
        return [FOLDER / key / f"{image}.bf16" for image in self.images]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image's maps."""
        return len(self.recipe.views), *self.recipe.grid, sum(self.channels)

    def holds(self, file: Path) -> bool:
        return file.exists() and file.stat().st_size == 2 * math.prod(self.shape)

    def maps(self, source: Source = colour) -> Maps:
        """`source` must be the one that made the index. It is called only for missing maps."""
        if not self.missing():
            return Maps(self.files(), self.shape)
        here = replace(self, precision=hardware.precision())
        if missing := here.missing():
            here.compute(missing, source, FrozenFeatures(self.recipe))
        return Maps(here.files(), self.shape)

    def missing(self) -> dict[Path, int]:
        """The files that the cache lacks, and the row of each."""
        return {path: row for row, path in enumerate(self.files()) if not self.holds(path)}

    def compute(self, rows: dict[Path, int], source: Source, extractor: FrozenFeatures) -> None:
        store, paths = Store(self.store), list(rows)
        _announce(sum(not path.exists() for path in paths) * 2 * math.prod(self.shape))
        for start in track(range(0, len(paths), _BATCH), f"features of {self.store.stem}"):
            batch = paths[start : start + _BATCH]
            images = [source(store, rows[path]) for path in batch]
            if [_name(image) for image in images] != [path.stem for path in batch]:
                raise UserError(f"{self.store} has changed since its features were indexed.")
            found = extractor.of_views(torch.from_numpy(np.stack(images)))
            for path, maps in zip(batch, found.contiguous().view(torch.int16).cpu(), strict=True):
                with replacing(path) as scratch:
                    scratch.write_bytes(maps.numpy().data)


def extract(
    prepared: Path, recipe: Recipe, index: Path, source: Source = colour, refresh: bool = False
) -> None:
    """Compute the maps that the cache lacks or, with `refresh`, all of them."""
    store, extractor = Store(prepared), FrozenFeatures(recipe)
    images = [_name(source(store, row)) for row in range(len(store))]
    made = Index(extractor.recipe, prepared, extractor.channels, images, hardware.precision())
    _claim(index, made.files())
    if refresh:  # written over and not deleted, since another job may be reading them
        made.compute({path: row for row, path in enumerate(made.files())}, source, extractor)
    else:
        _require_current(made, source, extractor)
        made.compute(made.missing(), source, extractor)
    write_json(index, as_json(made))


def _require_current(index: Index, source: Source, extractor: FrozenFeatures) -> None:
    """The cache's key holds no code, so an edit to the features shows only in their values."""
    files = index.files()
    row = next((row for row, path in enumerate(files) if index.holds(path)), None)
    if row is None:
        return
    kept = Maps(files, index.shape)[row].float()
    fresh = extractor.of_views(torch.tensor(source(Store(index.store), row))[None])[0].cpu()
    if (fresh - kept).norm() > _ROUNDING * kept.norm():
        raise UserError(
            f"The features in {files[row].parent} are not those that the code computes now. "
            "Delete that folder, or raise VERSION in models/features.py."
        )


def _name(image: np.ndarray) -> str:
    return digest(image.shape, hashlib.sha256(np.ascontiguousarray(image).data).hexdigest())


def _claim(index: Path, files: list[Path]) -> None:
    """Drop the files that this index used before, unless another uses them: they are gigabytes."""
    claim = FOLDER / f"{digest(str(index.resolve()))}.claim"
    unused = set(read_json(claim)) if claim.exists() else set()
    write_json(claim, [path.relative_to(FOLDER).as_posix() for path in files])
    for other in FOLDER.glob("[!.]*.claim"):
        unused.difference_update(read_json(other))
    for name in unused:
        (FOLDER / name).unlink(missing_ok=True)


def _announce(needed: int) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(FOLDER).free
    need = f"Features need {needed / 1e9:.2f} GB in {FOLDER}, where {free / 1e9:.1f} GB is free."
    if needed > free:
        raise UserError(f"{need} Empty that folder, or use fewer views or a smaller size.")
    if needed > 1e9:
        print(need)
