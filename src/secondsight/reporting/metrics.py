"""metrics.json and the series that `dvc plots` draws."""

from pathlib import Path
from typing import Any

from secondsight.io.csvfile import write_csv
from secondsight.reporting import segmentation_text
from secondsight.reporting.layout import spread
from secondsight.reporting.segmentation_tables import estimator_errors
from secondsight.reporting.summary import Summary
from secondsight.runtime.files import write_json
from secondsight.scoring.intervals import Estimate


def write(summaries: list[Path], scores: list[Path], metrics: Path, rounds: Path) -> None:
    builders = {"segmentation": _segmentation, "classification": _classification}
    numbers = {each.task: builders[each.task](each) for each in map(Summary, summaries, scores)}
    write_json(metrics, numbers)
    rgb, rgbd = (numbers.get("segmentation", {}).get(arm, {}) for arm in ("rgb", "rgbd"))
    series = [
        [number, *(arm.get(f"round{number}", {}).get("miou") for arm in (rgb, rgbd))]
        for number in range(len(rgb))
    ]
    write_csv(rounds, [["round", "rgb", "rgbd"], *series])


def _segmentation(summary: Summary) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for run in summary.runs:
        arm, _, stage = run.partition("/")
        if stage:
            numbers.setdefault(arm, {})[stage] = _entry("miou", summary.score(run))
    for name, values in estimator_errors(summary).items():
        found = {name: values.mean()} | ({f"{name}_std": values.std()} if len(values) > 1 else {})
        numbers.setdefault("depth_teacher", {}).update(_rounded(found))
    for name, gain in segmentation_text.gains(summary).items():
        numbers.setdefault("gain_over", {})[name] = _entry("miou", gain)
    return numbers


def _classification(summary: Summary) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for run in summary.runs:
        name, _, row = run.rpartition("/")
        balanced = _entry("balanced_accuracy", summary.score(run, "balanced_accuracy"))
        numbers.setdefault(name, {})[row] = _entry("accuracy", summary.score(run)) | balanced
    return numbers


def _entry(name: str, score: Estimate | None) -> dict[str, Any]:
    if score is None:
        return {name: None}
    around = {f"{name}_{key}": value for key, value in spread(score).items()}
    return _rounded({name: score.mean} | around)


def _rounded(numbers: dict[str, float]) -> dict[str, float]:
    return {key: round(value, 4) for key, value in numbers.items()}
