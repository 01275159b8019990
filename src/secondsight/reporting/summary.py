"""One table's facts and scores, and the estimates that are drawn from them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondsight.runtime.files import read_json
from secondsight.scoring.intervals import (
    ClassMeasure,
    Estimate,
    Measure,
    estimate,
    estimate_by_class,
)
from secondsight.scoring.tidy import read_scores


class Summary:
    """A run is `<arm>/round<n>` or `<data set>/<row>`. One that was not scored gives None."""

    def __init__(self, summary: Path, scores: Path) -> None:
        self.facts: dict[str, Any] = read_json(summary)
        self.task: str = self.facts["task"]
        self.settings: dict[str, Any] = self.facts["settings"]
        self.runs: list[str] = self.facts["runs"]
        self.scored: dict[str, dict[str, Any]] = self.facts["scored"]
        self._scores = read_scores(scores)
        self._estimates: dict[tuple[str, Measure], Estimate] = {}

    @property
    def provenance(self) -> dict[str, Any]:
        return {key: self.facts[key] for key in ("code", "environments", "settings")}

    def results(self, run: str) -> pd.DataFrame:
        rows, classes = self._scores[self._scores["run"] == run], self.scored[run]["classes"]
        return rows.assign(
            **{key: rows[key].cat.set_categories(classes) for key in ("class", "predicted")}
        )

    def score(self, run: str, measure: Measure | None = None) -> Estimate | None:
        measure = measure or ("miou" if self.task == "segmentation" else "accuracy")
        if run in self.scored and (run, measure) not in self._estimates:
            self._estimates[run, measure] = estimate(self.results(run), measure)
        return self._estimates.get((run, measure))

    def by_class(self, run: str, measure: ClassMeasure) -> dict[str, Estimate]:
        return estimate_by_class(self.results(run), measure) if run in self.scored else {}

    def gain(self, run: str, over: str) -> Estimate | None:
        ours, theirs = self.score(run), self.score(over)
        return ours - theirs if ours and theirs else None

    def confusion(self, run: str) -> np.ndarray:
        """Summed over seeds."""
        counts = self.results(run).groupby(["class", "predicted"], observed=False)["count"].sum()
        return counts.to_numpy().reshape(len(self.scored[run]["classes"]), -1)
