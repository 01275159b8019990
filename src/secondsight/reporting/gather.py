"""Gather one table's runs into the two files that reporting reads: its facts, and its scores."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from secondsight.runtime.files import read_json, write_json
from secondsight.scoring.records import Record
from secondsight.scoring.tidy import write_scores


def segmentation(
    runs: list[str],
    records: list[Path],
    curves: list[Path],
    views: list[Path],
    split: Path,
    roles: Path,
    context: dict[str, Any],
    summary: Path,
    scores: Path,
) -> None:
    """`runs` names every network that was trained. Those that were scored are in `records`."""
    frames = read_json(roles) | read_json(split)
    estimators = [path for path in records if _run(path) == "depth_teacher"]
    facts = {
        "task": "segmentation",
        "runs": runs,
        "counts": {key: len(frames[key]) for key in ("labelled", "pool", "scored", "removed")},
        "held_out": any(part == "train" for part, _ in frames["scored"]),
        "depth_teacher": [read_json(path) for path in estimators],
        "views": [{"seed": _seed(path, context)} | read_json(path) for path in views],
        "curves": {_run(path): _read_curve(path) for path in curves},
    }
    found = [(_run(path), path) for path in records if path not in estimators]
    _write(found, facts | context, summary, scores)


def classification(
    datasets: dict[str, str],
    records: list[Path],
    curves: list[Path],
    context: dict[str, Any],
    summary: Path,
    scores: Path,
) -> None:
    """`datasets` gives the name of each data set's folder of results."""

    def run(path: Path) -> str:
        folder = path.parent if path.name.startswith("final.") else path.parent.parent
        return f"{datasets[folder.name]}/{path.name.partition('.')[0]}"

    facts = {
        "task": "classification",
        "runs": list(dict.fromkeys(map(run, records))),
        "datasets": list(datasets.values()),
        "curves": {run(path): _read_curve(path) for path in curves},
    }
    _write([(run(path), path) for path in records], facts | context, summary, scores)


def _write(
    records: list[tuple[str, Path]], facts: dict[str, Any], summary: Path, scores: Path
) -> None:
    tables: list[pd.DataFrame] = []
    scored: dict[str, dict[str, Any]] = {}
    environments: set[str] = set()
    for run, path in records:
        record = Record.load(path)
        table = record.table(_seed(path, facts))
        table.insert(0, "run", run)
        tables.append(table.assign(row=record.facts["rows"]) if "rows" in record.facts else table)
        environments.add(json.dumps(record.facts["environment"]))
        sizes = {key: record.facts[key] for key in ("trained_on", "pool") if key in record.facts}
        classes = list(table["class"].cat.categories)
        scored.setdefault(run, {"classes": classes, "images": len(record.images)} | sizes)
    write_scores(scores, tables)
    facts |= {"scored": scored, "environments": [json.loads(each) for each in sorted(environments)]}
    write_json(summary, facts)


def _run(path: Path) -> str:
    """`rgb/round1`, from `.../seed0/rgb/round1.score.json`."""
    return re.split(r"/seed\d+/", path.as_posix())[-1].partition(".")[0]


def _seed(path: Path, context: dict[str, Any]) -> int:
    """What belongs to no seed is filed under the first."""
    found = re.findall(r"/seed(\d+)(?=/)", path.as_posix())
    is_seeded = found and not path.name.startswith("final.")
    return int(found[-1]) if is_seeded else context["settings"]["seeds"][0]


def _read_curve(path: Path) -> dict[str, list[float]]:
    with path.open(newline="") as file:
        return {
            name: list(map(float, values)) for name, *values in zip(*csv.reader(file), strict=True)
        }
