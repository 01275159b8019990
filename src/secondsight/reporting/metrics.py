"""metrics.json and the series that `dvc plots` draws."""

from pathlib import Path
from typing import Any

from secondsight.io.csvfile import write_csv
from secondsight.reporting import statistics
from secondsight.reporting.statistics import Sample, Summary
from secondsight.runtime.files import read_json, write_json


def write(summaries: list[Path], metrics: Path, rounds: Path) -> None:
    builders = {"segmentation": _segmentation, "classification": _classification}
    numbers = {each["task"]: builders[each["task"]](each) for each in map(read_json, summaries)}
    write_json(metrics, numbers)
    rgb, rgbd = (numbers.get("segmentation", {}).get(arm, {}) for arm in ("rgb", "rgbd"))
    series = [
        [number, *(arm.get(f"round{number}", {}).get("miou") for arm in (rgb, rgbd))]
        for number in range(len(rgb))
    ]
    write_csv(rounds, [["round", "rgb", "rgbd"], *series])


def _segmentation(summary: Summary) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for run in summary["scores"]:
        arm, _, stage = run.partition("/")
        if stage:
            numbers.setdefault(arm, {})[stage] = _entry("miou", statistics.headline(summary, run))
    for name, sample in statistics.depth_scores(summary).items():
        numbers.setdefault("depth_teacher", {}).update(_entry(name, sample))
    for name, sample in statistics.segmentation_gains(summary).items():
        numbers.setdefault("gain_over", {})[name] = _entry("miou", sample, with_interval=True)
    return numbers


def _classification(summary: Summary) -> dict[str, Any]:
    return {
        name: {
            row: _entry("accuracy", statistics.headline(summary, f"{name}/{row}"))
            for row in summary["rows"]
        }
        for name in summary["datasets"]
    }


def _entry(name: str, sample: Sample | None, with_interval: bool = False) -> dict[str, Any]:
    if sample is None:
        return {name: None}
    entry = {name: sample.mean}
    if sample.deviation is not None:
        entry[f"{name}_std"] = sample.deviation
    if with_interval and sample.interval:
        entry[f"{name}_low"], entry[f"{name}_high"] = sample.interval
    return {key: round(value, 4) for key, value in entry.items()}
