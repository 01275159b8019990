"""Means, spreads and paired confidence intervals over seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from secondsight.scoring.metrics import accuracy, mean_iou

Summary = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    """One figure for each seed, in the seeds' order."""

    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def deviation(self) -> float | None:
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval of the mean."""
        if self.deviation is None:
            return None
        count = len(self.values)
        margin = float(stdtrit(count - 1, 0.975)) * self.deviation / count**0.5
        return self.mean - margin, self.mean + margin

    def __sub__(self, other: "Sample") -> "Sample":
        """Paired: within a seed, both runs have the same split."""
        return Sample(tuple(a - b for a, b in zip(self.values, other.values, strict=True)))


def measure(summary: Summary, run: str, score: Callable[[np.ndarray], float]) -> Sample | None:
    results = summary["scores"].get(run)
    return (
        Sample(tuple(score(np.array(each["confusion"])) for each in results)) if results else None
    )


def headline(summary: Summary, run: str) -> Sample | None:
    return measure(summary, run, mean_iou if summary["task"] == "segmentation" else accuracy)


def gain(summary: Summary, run: str, over: str) -> Sample | None:
    ours, theirs = headline(summary, run), headline(summary, over)
    return ours - theirs if ours and theirs else None


def segmentation_gains(summary: Summary) -> dict[str, Sample]:
    """The final RGB-D student's gains over the three systems that the paper compares it with."""
    last = f"round{summary['settings']['rounds']}"
    rivals = {
        "rgb_teacher": "rgb/round0",
        "rgb_student": f"rgb/{last}",
        "rgbd_supervised": "rgbd/round0",
    }
    gains = {name: gain(summary, f"rgbd/{last}", run) for name, run in rivals.items()}
    return {name: sample for name, sample in gains.items() if sample}


def depth_scores(summary: Summary) -> dict[str, Sample]:
    results = summary["scores"].get("depth_teacher") or [{}]
    return {key: Sample(tuple(each[key] for each in results)) for key in sorted(results[0])}
