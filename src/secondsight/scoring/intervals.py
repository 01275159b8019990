"""Scores and paired differences with 95% intervals, from a tidy table of results.

An interval covers both which images were scored (a jackknife that leaves out one group at a time,
from every seed at once) and which seeds were run. docs/scores.md gives the reasons.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri, stdtrit

from secondsight.scoring.metrics import Counts

Measure = Literal["miou", "accuracy", "balanced_accuracy"]
ClassMeasure = Literal["iou", "class_accuracy"]

_QUANTILE = 0.975
_GROUPS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score in percent. `ours - theirs` is the difference, paired by seed and by image."""

    values: pd.Series
    """The score of each seed."""
    shifts: pd.Series
    """For each group, how far the mean moves without it."""
    grain: float
    """What one image or pixel is worth."""
    overlap: float
    """Where seeds resplit one set, the images scored for each one trained on; otherwise 0."""
    is_difference: bool = False

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def deviation(self) -> float | None:
        """The standard deviation over seeds."""
        return float(self.values.std()) if len(self.values) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """None if the scored images are all of one group, which says nothing of the next."""
        if len(self.shifts) < 2 or math.isnan(self.mean):
            return None
        margin = self._margin()
        if self.is_difference:
            return max(-100, self.mean - margin), min(100, self.mean + margin)
        return _bounded(self.mean / 100, margin / 100, len(self.shifts))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return replace(
            self,
            values=(self.values - other.values).dropna(),
            shifts=self.shifts.sub(other.shifts, fill_value=0),
            is_difference=True,
        )

    def beats(self, other: "Estimate") -> bool:
        interval = (self - other).interval
        return interval is not None and interval[0] > 0

    def _margin(self) -> float:
        groups, seeds = len(self.shifts), len(self.values)
        by_images = (groups - 1) * self.shifts.var(ddof=0)
        if self.is_difference:  # Agresti and Min: agreeing on few images does not prove equality
            by_images += self.grain**2
        if not self.deviation:
            return float(stdtrit(groups - 1, _QUANTILE) * by_images**0.5)
        by_seeds = self.deviation**2 / seeds
        variance = by_images + by_seeds
        freedom = variance**2 / (by_images**2 / (groups - 1) + by_seeds**2 / (seeds - 1))
        margin = stdtrit(freedom, _QUANTILE) * variance**0.5
        if self.overlap:
            # Nadeau and Bengio. Past 1, the ratio stands for shared test images: counted above.
            corrected = by_seeds + min(self.overlap, 1) * self.deviation**2
            margin = max(margin, stdtrit(seeds - 1, _QUANTILE) * corrected**0.5)
        return float(margin)


def estimate(results: pd.DataFrame, measure: Measure) -> Estimate:
    """From one run's rows: `Record.table(seed)`, or several seeds' tables concatenated."""
    return _estimates(results, measure)[0]


def estimate_by_class(results: pd.DataFrame, measure: ClassMeasure) -> dict[str, Estimate]:
    """The mean of a class that the truth never shows is NaN."""
    return dict(zip(_classes(results), _estimates(results, measure), strict=True))


def _estimates(results: pd.DataFrame, measure: Measure | ClassMeasure) -> list[Estimate]:
    score, classes = getattr(Counts, measure), _classes(results)
    values, shifts = {}, []
    for seed, rows in results.groupby("seed"):
        codes, groups = pd.factorize(rows["group"])
        counts = _counts_by_group(rows, codes, classes)
        totals = [each.sum(0) for each in counts]
        values[seed] = np.atleast_1d(score(Counts(*totals)))
        without = np.concatenate([score(each) for each in _leave_one_out(totals, counts)])
        shifts.append(pd.DataFrame(without.reshape(len(groups), -1) - values[seed], groups))
    by_seed = pd.DataFrame(values).T
    by_group = pd.concat(shifts).groupby(level=0).sum(min_count=1) / by_seed.count()
    scored = results.groupby("seed")["image"].nunique()
    is_resplit = results["image"].nunique() > scored.min()
    overlap = scored.mean() / np.mean(results.get("trained_on", scored)) if is_resplit else 0
    grain = 100 * len(by_seed) / results["count"].sum()
    return [Estimate(by_seed[at].dropna(), by_group[at].dropna(), grain, overlap) for at in by_seed]


def _classes(results: pd.DataFrame) -> pd.Index:
    true, predicted = (results[key].astype("category") for key in ("class", "predicted"))
    return true.cat.categories.union(predicted.cat.categories, sort=False)


def _counts_by_group(rows: pd.DataFrame, groups: np.ndarray, classes: pd.Index) -> list[csr_array]:
    true, predicted = (classes.get_indexer(pd.Index(rows[key])) for key in ("class", "predicted"))
    count, shape = rows["count"].to_numpy(), (groups.max() + 1, len(classes))
    parts = (count, true), (count, predicted), (count * (true == predicted), true)
    return [csr_array((weights, (groups, columns)), shape) for weights, columns in parts]


def _leave_one_out(totals: list[np.ndarray], counts: list[csr_array]) -> Iterator[Counts]:
    for start in range(0, counts[0].shape[0], _GROUPS_AT_ONCE):
        some = [each[start : start + _GROUPS_AT_ONCE].toarray() for each in counts]
        yield Counts(*(total - each for total, each in zip(totals, some, strict=True)))


def _bounded(share: float, margin: float, groups: int) -> tuple[float, float]:
    """Clopper and Pearson's interval for as many trials as the margin is worth (Korn and Graubard).

    It stays within 0 to 100, and 60 right answers of 60 give [94, 100], not [100, 100].
    """
    is_spread = margin > 1e-9 and 0 < share < 1
    trials = share * (1 - share) * (ndtri(_QUANTILE) / margin) ** 2 if is_spread else groups
    right, wrong = share * trials, (1 - share) * trials
    low = betaincinv(right, wrong + 1, 1 - _QUANTILE) if right else 0
    high = betaincinv(right + 1, wrong, _QUANTILE) if wrong else 1
    return 100 * float(low), 100 * float(high)
