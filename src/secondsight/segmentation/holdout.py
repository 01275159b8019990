"""Choose training frames to score on, which nothing left for training resembles too closely."""

from collections import Counter

import numpy as np
from torch import Tensor

from secondsight.data import groups
from secondsight.runtime.files import digest

_BLOCK = 16


def hold_out(thumbnails: Tensor, given: np.ndarray, pooled: set[str], share: float) -> np.ndarray:
    """Rows that make up about `share`, or none if all frames are copies of one.

    The `pooled` groups are taken last, since their unlabelled frames would have to go too.
    """
    units, wanted = _units(thumbnails, given, share), share * len(given)
    sizes = Counter(units.tolist())
    order = sorted(sizes, key=lambda first: (given[first] in pooled - {None}, digest(first)))
    held, count = [], 0
    for first in order:
        if count + sizes[first] / 2 < wanted and count + sizes[first] < len(units):
            held.append(first)
            count += sizes[first]
    if not held and len(order) > 1:
        held = [min(order, key=sizes.__getitem__)]
    return np.flatnonzero(np.isin(units, held))


def _units(thumbnails: Tensor, given: np.ndarray, share: float) -> np.ndarray:
    """Whole groups, or blocks of neighbours where there are none, with their near-duplicates."""
    if given[0] is not None and len(set(given)) == 1:
        print(f"All labelled frames are of `{given[0]}`, so stretches of it are scored.")
        given = np.full(len(given), None)
    copies = groups.near_duplicates(thumbnails).copies
    shortest = max(1, min(_BLOCK, len(given) // 10))
    longest = max(shortest, int(share * len(given)))
    blocks = groups.stretches(groups.follows_on(thumbnails), shortest, longest)
    # A frame joins its first copy's block. Merging the two blocks could chain all into one.
    return groups.merged(groups.by_key(given, otherwise=blocks[copies]), copies)
