"""A frozen backbone's maps: computed once, kept in the cache, and memory-mapped.

The step's output is a small index. The maps lie in the cache, named by the pixels, settings and
code that they follow from. Whoever finds them missing, as after a clone, computes them again.
"""

import math
import shutil
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from secondsight.data.store import Store
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.networks.backbones import Backbone
from secondsight.runtime.code import own_digest
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import CACHE, digest, read_json, write_json
from secondsight.runtime.progress import track
from secondsight.runtime.serialisation import as_json, parse

_BATCH = 8


@dataclass(frozen=True)
class Index:
    recipe: Recipe
    store: Path
    key: str
    channels: list[int]

    @classmethod
    def read(cls, path: Path) -> "Index":
        return parse(cls, read_json(path))

    def maps(self, extractor: FrozenFeatures | None = None) -> Tensor:
        """(images, views, H, W, C) in bfloat16."""
        store, path = Store(self.store), CACHE / "features" / f"{self.key}.bf16"
        shape = (len(store), len(self.recipe.views), *self.recipe.grid, sum(self.channels))
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _compute(
                    extractor or FrozenFeatures(self.recipe), store, path, 2 * math.prod(shape[1:])
                )
        return torch.from_numpy(np.memmap(path, np.int16, "c", shape=shape)).view(torch.bfloat16)


def extract(prepared: Path, recipe: Recipe, index: Path) -> None:
    pixels = [item["pixels"] for item in Store(prepared).items]
    extractor = FrozenFeatures(recipe)
    code = (
        own_digest(FrozenFeatures.__module__, Backbone.__module__),
        version("torch"),
        version("timm"),
    )
    key = digest(pixels, asdict(recipe), code)
    _drop_superseded(digest(str(prepared), asdict(recipe)), key)
    made = Index(recipe, prepared, key, extractor.backbone.channels)
    made.maps(extractor)
    write_json(index, as_json(made))


def _drop_superseded(user: str, key: str) -> None:
    """Each changed image would otherwise leave gigabytes behind."""
    folder = CACHE / "features"
    claim = folder / f"{user}.json"
    before = read_json(claim) if claim.exists() else key
    write_json(claim, key)
    if before not in map(read_json, folder.glob("[!.]*.json")):
        (folder / f"{before}.bf16").unlink(missing_ok=True)


def _announce(needed: int, folder: Path) -> None:
    free = shutil.disk_usage(folder).free
    need = f"Features need {needed / 1e9:.2f} GB in {folder}, where {free / 1e9:.1f} GB is free."
    if needed > free:
        raise UserError(f"{need} Empty that folder, or use fewer views or a smaller size.")
    print(need)


def _compute(extractor: FrozenFeatures, store: Store, path: Path, image_bytes: int) -> None:
    """Append to what an interrupted run left, from its last whole batch."""
    partial, rgb = path.with_suffix(".partial"), torch.from_numpy(store.array("rgb"))
    with partial.open("ab") as file:
        done = file.tell() // (image_bytes * _BATCH) * _BATCH
        _announce((len(rgb) - done) * image_bytes, path.parent)
        file.truncate(done * image_bytes)
        for start in track(
            range(done, len(rgb), _BATCH), f"features of {store.path.stem}", unit="batch"
        ):
            maps = extractor.of_views(rgb[start : start + _BATCH])
            file.write(maps.contiguous().view(torch.int16).cpu().numpy().data)
    partial.replace(path)
