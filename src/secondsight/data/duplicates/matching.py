"""Which images are copies of which: the one judgement that both tasks use."""

from enum import IntEnum

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from secondsight.data.duplicates import comparison
from secondsight.data.duplicates.search import WINDOWS, shortlist
from secondsight.data.duplicates.thumbnails import turned
from secondsight.runtime.progress import track
from secondsight.settings.duplicates import Duplicates

_SIMILARITY = Duplicates().similarity
_BATCH = 64


class Kind(IntEnum):
    UNRELATED = 0
    SAME_VIEW = 1
    """One background, but something in it differs: a fixed camera's frames, or a burst's."""
    NEAR_DUPLICATE = 2
    """Nothing differs where they overlap, but the camera or the subject may have moved a little."""
    COPY = 3
    """One picture, whatever its orientation, size, crop, exposure or compression."""


def find_matches(
    images: Tensor,
    queries: np.ndarray,
    keys: np.ndarray,
    groups: np.ndarray | None = None,
    similarity: float = _SIMILARITY,
    tries: int = 6,
) -> pd.DataFrame:
    """Related pairs of thumbnails, closest first: `query`, `key`, `kind` and `similarity`.

    `queries` and `keys` are rows of `images`. Rows of one group are not compared. Each query is
    laid over its `tries` likeliest keys.
    """
    groups = np.arange(len(images)) if groups is None else groups
    # Either image may be the crop. A set that is searched against itself has both ways in one.
    pairs = shortlist(images, queries, keys, groups)
    pairs = pairs.assign(query=pairs.outer, key=pairs.inner)
    if not np.array_equal(queries, keys):
        back = shortlist(images, keys, queries, groups)
        pairs = pd.concat([pairs, back.assign(query=back.inner, key=back.outer)])
    pairs = pairs.sort_values("score", ascending=False, kind="stable")
    pairs = pairs.drop_duplicates(["query", "key", "turn"]).groupby("query").head(tries)
    kinds, similarities = np.zeros(len(pairs), int), np.zeros(len(pairs))
    for start in track(range(0, len(pairs), _BATCH), "compare images", unit="batch"):
        batch = slice(start, start + _BATCH)
        kinds[batch], similarities[batch] = _judge(images, pairs.iloc[batch], similarity)
    matches = pairs[["query", "key"]].assign(kind=kinds, similarity=similarities)[kinds > 0]
    return matches.sort_values(["kind", "similarity"], ascending=False, ignore_index=True)


def _judge(images: Tensor, pairs: pd.DataFrame, least: float) -> tuple[Tensor, Tensor]:
    moving = images[pairs.outer.tolist()] / 255
    fixed = torch.stack(list(map(turned, images[pairs.inner.tolist()], pairs.turn))) / 255
    windows = WINDOWS[pairs.window.tolist()]
    maps = torch.cat([torch.eye(2) * windows[:, :1, None], windows[:, 1:, None]], 2)

    # Most pairs are told apart at half the size.
    coarse = functional.avg_pool2d(moving, 2), functional.avg_pool2d(fixed, 2)
    maps = comparison.align(*coarse, maps, [2] * 7)
    warped, shared = comparison.warp(coarse[0], maps)
    similarity = comparison.coherence(warped, coarse[1], shared)
    kinds, close = torch.zeros(len(pairs), dtype=torch.long), similarity >= 0.8 * least
    if close.any():
        kinds[close], similarity[close] = _look_closer(
            *(each[close] for each in (moving, fixed, maps, similarity))
        )
    return kinds * (similarity >= least), similarity


def _look_closer(
    moving: Tensor, fixed: Tensor, maps: Tensor, coarse: Tensor
) -> tuple[Tensor, Tensor]:
    maps = comparison.align(moving, fixed, maps, [2, 2, 1, 0.5, 0.5])
    warped, shared = comparison.warp(moving, maps)
    similarity = comparison.coherence(warped, fixed, shared)
    usual, worst, unexplained = comparison.difference(warped, fixed, shared)
    # A blurred image has nothing but noise at the finer scale; then the pixels may vouch for it.
    similarity = similarity.where(worst > 0.25, similarity.maximum(coarse))
    # An object of its own stands out from the image or, if faint, from how well the rest agrees.
    # A fixed camera is held to more than a crop, whose edges were resampled.
    unchanged = (unexplained < 0.9) & (worst < usual * torch.where(comparison.unmoved(maps), 9, 16))
    # Parallax, however slight, tells a video's next frame from a crop.
    rigid = (similarity > 0.94) | ((similarity > 0.75) & (worst < 0.6))
    kinds = torch.where(rigid & comparison.nested(maps), Kind.COPY, Kind.NEAR_DUPLICATE)
    # Two things of one shape, such as two baseball fields, align well but differ all over.
    changed = torch.where(usual < 0.2, Kind.SAME_VIEW, Kind.UNRELATED)
    return kinds.where(unchanged, changed), similarity
