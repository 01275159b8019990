"""Groups of images that are not independent, which splits and intervals must keep whole.

A grouping is an array with a number for each image: the first row of its group.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from hashlib import sha256

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from secondsight.data.duplicates.matching import Kind, find_matches
from secondsight.data.duplicates.thumbnails import shrink

_FEWEST_UNITS = 6
_NEAR = 0.1


def by_key(keys: Iterable[Hashable], otherwise: np.ndarray | None = None) -> np.ndarray:
    """Group equal keys. Images whose key is None are grouped as `otherwise` says, or not at all."""
    first: dict[Hashable, int] = {}
    rows = []
    for row, key in enumerate(keys):
        fallback = row if otherwise is None else otherwise[row]
        rows.append(first.setdefault((None, fallback) if key is None else key, row))
    return np.array(rows, int)


def joined(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The groups, merged along links (L, 2) between rows."""
    ends = np.concatenate([links, np.column_stack([np.arange(len(groups)), groups])]).T
    graph = sparse.coo_array((np.ones(ends.shape[1]), ends), (len(groups), len(groups)))
    return by_key(sparse.csgraph.connected_components(graph, directed=False)[1])


def merged(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    return joined(groups, np.column_stack([np.arange(len(others)), others]))


def near_duplicates(thumbnails: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Two groupings: of near-duplicates, and of all images that share a view."""
    copies = views = by_key(sha256(each.numpy().tobytes()).digest() for each in thumbnails)
    queries = distinct = np.unique(copies)
    # An image's nearest copies hide the farther ones, so a group that has grown searches again.
    while len(queries):
        matches = find_matches(thumbnails, queries, distinct, copies, tries=3)
        links = matches[["query", "key"]].to_numpy()
        close = links[matches.kind >= Kind.NEAR_DUPLICATE]
        copies, views = joined(copies, close), joined(views, links)
        queries = distinct[np.isin(copies[distinct], copies[close])]
    return copies, views


def follows_on(thumbnails: Tensor) -> np.ndarray:
    """Whether each image has the one before it among the tenth of the set that is most like it."""
    colours = functional.adaptive_avg_pool2d(thumbnails.float(), 8).flatten(1)
    others = colours[:: math.ceil(len(colours) / 512)]
    near = torch.cdist(colours[1:], others).quantile(_NEAR, 1, interpolation="higher")
    return np.append(False, colours.diff(dim=0).norm(dim=1) <= near * 1.001)


def stretches(follows: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    """Group consecutive rows. A stretch ends between runs if it can, and within one if it must."""
    starts, start = [], 0
    for row, continues in enumerate(follows):
        if row - start >= (longest if continues else shortest):
            start = row
        starts.append(start)
    return np.array(starts, int)


def independent_units(rgb: Iterable[np.ndarray], given: Sequence[Hashable]) -> list[int]:
    """What an interval resamples, for images in name order: a number for each image.

    A unit is a given group, or else a block of a sequence, or else an image, in each case with its
    near-duplicates. Fewer than six groups would give no useful interval, so they are cut in blocks.
    """
    if not given:
        return []
    thumbnails, longest = shrink(rgb), math.ceil(len(given) / _FEWEST_UNITS)
    units, follows = by_key(given), follows_on(thumbnails)
    if len(set(units)) < _FEWEST_UNITS:
        units = by_key(
            zip(units, pd.Series(units).groupby(units).cumcount() // longest, strict=True)
        )
    elif _is_sequence(follows):
        shortest = min(math.isqrt(len(given)), longest)
        blocks = stretches(follows, shortest, min(2 * shortest, longest))
        units = by_key(given, otherwise=blocks)
    return merged(units, near_duplicates(thumbnails)[0]).tolist()


def _is_sequence(follows: np.ndarray) -> bool:
    """Whether neighbours are alike more often than in a shuffled set, by three deviations."""
    steps = len(follows) - 1
    expected = math.ceil(_NEAR * steps)
    return follows.sum() > expected + 3 * math.sqrt(expected * (1 - expected / steps))
