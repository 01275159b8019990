"""The segmentation paper's table, the same by IoU, and the study of what each part adds."""

import pandas as pd

from secondsight.reporting import quoted
from secondsight.reporting import segmentation_text as text
from secondsight.reporting.layout import Column, Table
from secondsight.reporting.summary import Summary
from secondsight.reporting.wording import caption, comparisons
from secondsight.scoring.intervals import ClassMeasure
from secondsight.settings.run import Tables


def segmentation(summary: Summary, options: Tables) -> Table:
    title = f"Accuracy per class and mIoU, in percent. {text.frames(summary)}"
    table = _by_class(summary, "class_accuracy", options.segmentation_caption or title)
    gains = {text.RIVALS[name]: gain for name, gain in text.gains(summary).items()}
    table.notes += comparisons("In mIoU, the last row", gains)
    if not gains:
        teacher = summary.gain(text.last(summary, "rgb"), "rgb/round0")
        table.notes += comparisons("In mIoU, the last RGB student", {"its teacher": teacher})
        supervised = summary.gain("rgbd/round0", "rgb/round0")
        table.notes += comparisons("In mIoU, the model with the sensor", {"RGB alone": supervised})
    table.notes += text.gaps(summary)
    if options.quote_papers and len(text.classes(summary)) == 13:
        figures = [quoted.BURNEL_MIOU.get(run) for run in _shown(summary)]
        table.columns.append(Column("Paper (quoted)", figures, short_title="(quoted)"))
        table.notes.append(
            "Quoted from Burnel et al., who train AdapNet++ on 795 labelled NYU frames."
        )
    return table


def segmentation_iou(summary: Summary, _options: Tables) -> Table:
    table = _by_class(summary, "iou", f"IoU per class, in percent. {text.frames(summary)}")
    table.notes += text.gaps(summary)
    return table


def segmentation_study(summary: Summary, _options: Tables) -> Table:
    default = "rgbd/round1"
    titles = {"rgb/round0": "RGB teacher", default: "Default student"}
    titles |= {f"{name}/round1": label for name, label in summary.facts["labels"].items()}
    columns = [
        Column("Variant", list(titles.values()), "text"),
        Column("mIoU", [summary.score(run) for run in titles]),
        Column(
            "Change", [None if run == default else summary.gain(run, default) for run in titles]
        ),
    ]
    names = {"absrel": "AbsRel", "rmse": "RMSE", "delta1": "δ1 (%)"}
    errors = ", ".join(
        f"{names[key]} {values.mean():.3g}" for key, values in estimator_errors(summary).items()
    )
    sensor = text.sensor(summary)
    notes = [f"The {sensor} teacher, on the same frames: {errors}."] if errors else []
    title = f"What each part of self-training adds: one round with {sensor}. {text.frames(summary)}"
    return Table(caption(summary, title), columns, notes, (2,))


def estimator_errors(summary: Summary) -> dict[str, pd.Series]:
    """Of the network that estimates the sensor's readings from colour, by seed."""
    errors = pd.DataFrame(summary.facts["depth_teacher"]).select_dtypes("number")
    return {key: errors[key] for key in sorted(errors.columns)}


def _shown(summary: Summary) -> list[str]:
    wanted = 0, 1, summary.settings["rounds"]
    arms = (text.rounds(summary, arm) for arm in ("rgb", "rgbd"))
    return [run for runs in arms for number, run in runs.items() if number in wanted]


def _by_class(summary: Summary, measure: ClassMeasure, title: str) -> Table:
    runs, classes = _shown(summary), text.classes(summary)
    scores = [summary.by_class(run, measure) for run in runs]
    columns = [Column("Method", [text.run_title(summary, run) for run in runs], "text")]
    columns += [Column(name, [each.get(name) for each in scores], "detail") for name in classes]
    columns.append(Column("mIoU", [summary.score(run) or "not scored" for run in runs]))
    notes = ["* Self-trained."] if "rgb/round1" in runs else []
    if absent := [name for name, score in scores[0].items() if score.values.empty]:
        notes.append(f"No scored frame shows {', '.join(absent)}, which mIoU leaves out.")
    second_arm = tuple(at for at, run in enumerate(runs) if run.startswith("rgbd"))[:1]
    title = " ".join([title, *text.smoothing(summary)])
    return Table(caption(summary, title), columns, notes, second_arm)
