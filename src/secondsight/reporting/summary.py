"""Gather one table's scores, curves and settings into the single file that reporting reads."""

import csv
import json
from itertools import product
from pathlib import Path
from typing import Any

from secondsight.runtime.files import read_json, write_json


def of_segmentation(
    runs: list[str],
    scores: list[Path],
    curves: list[Path],
    splits: list[Path],
    roles: Path,
    context: dict[str, Any],
    summary: Path,
) -> None:
    frames, split = read_json(roles), read_json(splits[0])
    counts = {key: len(places) for key, places in (frames | split).items()}
    gathered = _gather(runs, scores, curves, len(splits))
    write_json(summary, {"task": "segmentation", "counts": counts} | context | gathered)


def of_classification(
    rows: list[str], scores: list[Path], curves: list[Path], context: dict[str, Any], summary: Path
) -> None:
    settings = context["settings"]
    names = [dataset["name"] for dataset in settings["classification"]["datasets"]]
    runs = [f"{name}/{row}" for name, row in product(names, rows)]
    gathered = _gather(runs, scores, curves, len(settings["seeds"]))
    write_json(
        summary, {"task": "classification", "datasets": names, "rows": rows} | context | gathered
    )


def _gather(runs: list[str], scores: list[Path], curves: list[Path], seeds: int) -> dict[str, Any]:
    """The files come run by run, and within a run seed by seed. Unscored runs have no score."""
    results = [read_json(path) for path in scores]
    environments = {json.dumps(result.pop("environment")) for result in results}
    return {
        "environments": [json.loads(each) for each in sorted(environments)],
        "scores": {run: results[at * seeds : (at + 1) * seeds] for at, run in enumerate(runs)},
        "curves": {run: _read_curve(curves[at * seeds]) for at, run in enumerate(runs)},
    }


def _read_curve(path: Path) -> list[list[float]]:
    with path.open(newline="") as file:
        return [[int(row["step"]), float(row["loss"])] for row in csv.DictReader(file)]
