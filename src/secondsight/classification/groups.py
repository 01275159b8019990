"""Find the images of a set that every split must keep together, once for all seeds."""

from itertools import chain
from pathlib import Path

import numpy as np
from torch import Tensor

from secondsight.data.duplicates.matching import Kind, find_matches
from secondsight.data.duplicates.thumbnails import shrink
from secondsight.data.groups import by_key, exceeds, merged, near_duplicates
from secondsight.data.store import Store
from secondsight.runtime.files import write_json

_BACKGROUND = 1 / 3
"""A view that more of a class shares is a fixed camera's background, and no burst."""


def find_groups(prepared: Path, groups: Path, unlabelled: Path | None = None) -> None:
    """Write each image's `copies` and wider `groups`, and which rows each `pool` image copies."""
    stores = [Store(path) for path in (prepared, unlabelled) if path]
    thumbnails = shrink(chain.from_iterable(store.array("rgb") for store in stores))
    items = stores[0].items
    labels = [item["label"] for item in items]
    copies, views = near_duplicates(thumbnails[: len(items)], labels)
    bursts = with_bursts(copies, views, labels)
    together = merged(bursts, by_key(item.get("group") for item in items))
    pool = _copied_by_pool(thumbnails, len(items))
    write_json(groups, {"copies": copies.tolist(), "groups": together.tolist(), "pool": pool})
    sizes = np.bincount(together)
    sizes = sizes[sizes > 1]
    found = f"{sizes.sum()} of {len(items)} images are in {len(sizes)} groups that no split divides"
    print(f"{prepared.stem}: {found if len(sizes) else 'no near-duplicates were found'}.")


def with_bursts(copies: np.ndarray, views: np.ndarray, labels: list[str]) -> np.ndarray:
    """Widen each group of copies to all that shares its view, unless that is a background."""
    return np.where(exceeds(views, labels, _BACKGROUND), copies, views)


def _copied_by_pool(thumbnails: Tensor, labelled: int) -> list[list[int]]:
    """For each thumbnail after the first `labelled`, which of those it is a near-duplicate of."""
    keys, pool = np.split(np.arange(len(thumbnails)), [labelled])
    copied: list[list[int]] = [[] for _ in pool]
    if len(pool):
        matches = find_matches(thumbnails, pool, keys, tries=3)
        close = matches[matches.kind >= Kind.NEAR_DUPLICATE]
        for query, key in zip(close["query"], close.key, strict=True):
            copied[query - labelled].append(key)
    return copied
