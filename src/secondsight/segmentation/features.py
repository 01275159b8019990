"""Cache a frozen backbone's features of a part's images, or of its sensor's pictures."""

from pathlib import Path
from typing import Literal

import numpy as np
import torch

from secondsight.data.store import Store
from secondsight.models.features import Recipe
from secondsight.models.segmenter import shrink_rgb
from secondsight.networks.sensor import picture
from secondsight.training import cache


def extract(
    prepared: Path,
    kind: Literal["rgb", "sensor"],
    recipe: Recipe,
    index: Path,
    refresh: bool = False,
) -> None:
    cache.extract(prepared, recipe, index, source_of(kind, recipe), refresh)


def source_of(kind: str, recipe: Recipe) -> cache.Source:
    def source(store: Store, row: int) -> np.ndarray:
        stored = torch.from_numpy(store.array(kind)[row]).permute(2, 0, 1)[None]
        image = shrink_rgb(stored, recipe.taps.size) if kind == "rgb" else picture(stored).byte()
        return image[0].permute(1, 2, 0).contiguous().numpy()

    return source
