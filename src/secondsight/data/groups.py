"""Groups of images that are not independent, which splits and intervals must keep whole.

A grouping is an array with a number for each image: the first row of its group.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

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


class Groupings(NamedTuple):
    copies: np.ndarray
    """Of near-duplicates."""
    views: np.ndarray
    """Of all images that share a view, whatever differs in it."""


def near_duplicates(thumbnails: Tensor, labels: Sequence[str] | None = None) -> Groupings:
    """Group a set, which is of one class unless it has `labels`.

    A slow video is one chain of near-duplicates, which no split could divide. So where a chain
    takes in most of a class, only its true copies stay together.
    """
    copies, views = _linked(thumbnails, Kind.NEAR_DUPLICATE)
    chained = np.flatnonzero(exceeds(copies, labels or [""] * len(copies), 1 / 2))
    if len(chained):
        copies[chained] = chained[_linked(thumbnails[chained], Kind.COPY).copies]
    return Groupings(copies, views)


def exceeds(groups: np.ndarray, labels: Sequence[str], share: float) -> np.ndarray:
    """Whether each image's group holds more than `share` of some class."""
    table = pd.DataFrame({"group": groups, "label": labels})
    part, whole = (table.groupby(by).group.transform("size") for by in (list(table), "label"))
    return (part > share * whole).groupby(groups).transform("any").to_numpy()


def _linked(thumbnails: Tensor, least: Kind) -> Groupings:
    copies = by_key(sha256(each.numpy().tobytes()).digest() for each in thumbnails)
    views, distinct = copies.copy(), np.unique(copies)
    queries = distinct
    # An image's nearest copies hide the farther ones, so a group that has grown searches again.
    while len(queries):
        matches = find_matches(thumbnails, queries, distinct, copies, tries=3)
        links = matches[["query", "key"]].to_numpy()
        close = links[matches.kind >= least]
        copies, views = joined(copies, close), joined(views, links)
        queries = distinct[np.isin(copies[distinct], copies[close])]
    return Groupings(copies, views)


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
    return merged(units, near_duplicates(thumbnails).copies).tolist()


def _is_sequence(follows: np.ndarray) -> bool:
    """Whether neighbours are alike more often than in a shuffled set, by three deviations."""
    steps = len(follows) - 1
    expected = math.ceil(_NEAR * steps)
    return follows.sum() > expected + 3 * math.sqrt(expected * (1 - expected / steps))
