"""`secondsight evaluate`: a model's scores on a labelled folder, as files and as text."""

import json
from dataclasses import replace
from math import isnan
from pathlib import Path
from typing import Any

from secondsight.inference.classifier import ClassPredictor
from secondsight.inference.evaluation import WORST, Results, score_classifier, score_segmenter
from secondsight.inference.loading import Predictor
from secondsight.inference.outputs import Outputs
from secondsight.inference.segmenter import SegmentPredictor
from secondsight.io.csvfile import write_csv
from secondsight.runtime.errors import UserError
from secondsight.scoring.intervals import (
    ClassMeasure,
    Estimate,
    Measure,
    estimate,
    estimate_by_class,
)

Scores = dict[str, Any]
_FILES = "scores.json", "classes.csv", "confusion.csv", "images.csv", "worst.jpg"


def evaluate(
    model: Predictor,
    folder: Path,
    out: Path,
    against: Predictor | None = None,
    metres_per_unit: float | None = None,
) -> Scores:
    """Write the scores, in percent, and return what scores.json holds."""
    if against and (type(against), _names(against)) != (type(model), _names(model)):
        raise UserError("--against must be a model of the same kind, with the same classes.")
    outputs = Outputs(out)
    outputs.require_free(*_FILES)
    results = _score(model, folder, metres_per_unit)
    is_segmenter = isinstance(model, SegmentPredictor)
    measure: Measure = "miou" if is_segmenter else "accuracy"
    scores = _figures(measure, estimate(results.record.table(), measure))
    if against:
        other = _score(against, folder, metres_per_unit)
        scores["against"] = _comparison(measure, results, other)
    scores |= _details(results, is_segmenter)
    _write(scores, results, outputs)
    return scores


def summary(scores: Scores) -> str:
    measure, title = ("miou", "mIoU") if "miou" in scores else ("accuracy", "Accuracy")
    lines = [
        f"{title} {_written(scores, measure)} on {scores['images']} images, with its 95% interval."
    ]
    if against := scores.get("against"):
        verdict = (
            "The images show that difference." if against["is_shown"] else "That is within noise."
        )
        lines.append(
            f"The other model has {_written(against, measure)}. This one, less that: "
            f"{_written(against['paired'], 'difference', '+')}. {verdict}"
        )
    width, key = max(map(len, scores["classes"])), "iou" if measure == "miou" else "accuracy"
    lines += [f"  {name:{width}}  {_written(row, key)}" for name, row in scores["classes"].items()]
    if blind := scores["without_sensor"]:
        lines.append(f"Scored on their colour alone, for want of readings: {len(blind)} images.")
    return "\n".join([*lines, "Worst: " + ", ".join(row["image"] for row in scores["worst"][:3])])


def _names(model: Predictor) -> set[str]:
    return set(model.spec.classes)


def _score(model: Predictor, folder: Path, unit: float | None) -> Results:
    if isinstance(model, ClassPredictor):
        return score_classifier(model, folder)
    if isinstance(model, SegmentPredictor):
        return score_segmenter(model, folder, unit)
    raise UserError("This model estimates a sensor's readings, so labels cannot score it.")


def _figures(name: str, score: Estimate) -> Scores:
    return {name: None if isnan(score.mean) else score.mean, "interval": score.interval}


def _comparison(measure: Measure, ours: Results, theirs: Results) -> Scores:
    """Paired by the same groups of images or, if the two cut other tiles, by the files."""
    are_alike = ours.record.images == theirs.record.images
    first, second = (
        estimate(replace(each.record, groups=groups).table(), measure)
        for each in (ours, theirs)
        for groups in [ours.record.groups if are_alike else each.sources]
    )
    return _figures(measure, second) | {
        "paired": _figures("difference", first - second),
        "is_shown": first.beats(second) or second.beats(first),
    }


def _details(results: Results, is_segmenter: bool) -> Scores:
    record, table = results.record, results.record.table()
    measure: ClassMeasure = "iou" if is_segmenter else "class_accuracy"
    by_class = estimate_by_class(table, measure).values()
    name, counted = ("iou", "pixels") if is_segmenter else ("accuracy", "images")
    return {
        "images": len(record.images),
        "classes": {
            label: _figures(name, score) | {counted: int(row.sum())}
            for label, score, row in zip(record.classes, by_class, record.confusion, strict=True)
        },
        "confusion": record.confusion.tolist(),
        "worst": results.images.head(WORST).to_dict("records"),
        "without_sensor": results.without_sensor,
    }


def _write(scores: Scores, results: Results, outputs: Outputs) -> None:
    classes = scores["classes"]
    score, _, counted = next(iter(classes.values()))
    by_class = (
        (name, row[score], *(row["interval"] or (None, None)), row[counted])
        for name, row in classes.items()
    )
    confusion = ((name, *row) for name, row in zip(classes, scores["confusion"], strict=True))
    tables: dict[str, list[Any]] = {
        "classes.csv": [("class", score, "low", "high", counted), *by_class],
        "confusion.csv": [("true \\ predicted", *classes), *confusion],
        "images.csv": [results.images.columns, *results.images.itertuples(index=False)],
    }
    for name, rows in tables.items():
        with outputs.writing(name) as scratch:
            write_csv(scratch, rows)
    if results.picture is not None:
        outputs.save_picture("worst.jpg", results.picture)
    with outputs.writing("scores.json") as scratch:
        scratch.write_text(json.dumps(scores, indent=1, allow_nan=False) + "\n")


def _written(figures: Scores, name: str, sign: str = "") -> str:
    if figures[name] is None:
        return "not in the labels"
    ends = ", ".join(f"{end:{sign}.2f}" for end in figures["interval"] or ())
    return f"{figures[name]:{sign}.2f} [{ends or 'too few images for an interval'}]"
