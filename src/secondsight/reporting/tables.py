"""The papers' two tables and the two studies, built from a summary."""

from functools import partial
from pathlib import Path

import numpy as np

from secondsight.data.sources.catalogue import IMAGE_SETS
from secondsight.io.csvfile import write_csv
from secondsight.reporting import latex, quoted, statistics
from secondsight.reporting.layout import Cell, Column, Table, gain_text
from secondsight.reporting.statistics import Sample, Summary, gain, headline, measure
from secondsight.runtime.files import read_json
from secondsight.scoring.metrics import class_accuracies
from secondsight.settings.run import Tables

_RANKS = "Best in bold, second in italics."
_RIVALS = {
    "rgb_teacher": "the RGB teacher",
    "rgb_student": "the last RGB student",
    "rgbd_supervised": "the supervised model with the sensor",
}


def write(summary: Path, name: str, options: Tables, tex: Path, csv: Path) -> None:
    facts = read_json(summary)
    table = BUILDERS[name](facts, options)
    provenance = {key: facts[key] for key in ("code", "environments", "settings")}
    tex.write_text(latex.render(table, name.replace("_", "-"), provenance), "utf-8")
    data = [(title, *values) for column in table.columns for title, values in column.data().items()]
    write_csv(csv, zip(*data, strict=True))


def segmentation(summary: Summary, options: Tables) -> Table:
    shown = {f"round{number}" for number in (0, 1, summary["settings"]["rounds"])}
    runs = [run for run in summary["scores"] if run.partition("/")[2] in shown]
    columns = [Column("Method", [run_title(summary, run) for run in runs], "text")]
    first = summary["scores"]["rgb/round0"]
    classes = first[0]["classes"] if first else []
    for index, name in enumerate(classes):
        cells: list[Cell] = [measure(summary, run, partial(_class_accuracy, index)) for run in runs]
        columns.append(Column(name, cells, "detail", str(index + 1)))
    columns.append(Column("mIoU", [headline(summary, run) or "not scored" for run in runs]))
    notes = ["* Self-trained."] if "rgb/round1" in runs else []
    if classes:
        notes.append(
            f"Classes: {', '.join(f'{at + 1} {name}' for at, name in enumerate(classes))}."
        )
    if gains := statistics.segmentation_gains(summary):
        each = "; ".join(
            f"{gain_text(sample)} over {_RIVALS[name]}" for name, sample in gains.items()
        )
        notes.append(f"The last row gains {each}.{_interval_note(summary)}")
    if options.quote_papers and len(classes) == 13:
        figures = [quoted.BURNEL_MIOU.get(run) for run in runs]
        columns.append(
            Column("Paper (quoted)", [Sample((x,)) if x else None for x in figures], "quoted")
        )
        notes.append("Quoted from Burnel et al., who train AdapNet++ on 795 labelled NYU frames.")
    caption = f"Accuracy per class and mIoU, in percent. {_frames(summary)} {_RANKS}"
    second_arm = tuple(at for at, run in enumerate(runs) if run.startswith("rgbd"))[:1]
    return Table(
        _caption(summary, options.segmentation_caption or caption), columns, notes, second_arm
    )


def ablation(summary: Summary, options: Tables) -> Table:
    rows = summary["rows"]
    parts = {"Multi-layer": "multilayer", "2nd order": "covariance", "Ensemble": "ensemble"}
    columns = [
        Column(title, ["✓" if part in row or row == "ensemble" else "–" for row in rows], "text")
        for title, part in parts.items()
    ]
    notes = []
    for name, title in dataset_titles(summary).items():
        columns.append(Column(title, [headline(summary, f"{name}/{row}") for row in rows]))
        if options.quote_papers and name in quoted.AKODAD_ACCURACY:
            figures: list[Cell] = [Sample((x,)) for x in quoted.AKODAD_ACCURACY[name]]
            columns.append(Column(f"{title} (quoted)", figures, "quoted", "(quoted)"))
        plain, single = (
            gain(summary, f"{name}/ensemble", f"{name}/{row}") for row in (rows[0], rows[3])
        )
        if plain and single:
            notes.append(
                f"{title}, {_images(summary, name)}: the ensemble gains {gain_text(plain)} "
                f"over the first row and {gain_text(single)} over the fourth."
            )
    notes.append(_interval_note(summary))
    if any(column.kind == "quoted" for column in columns):
        notes.append("Quoted figures are Akodad et al.'s.")
    caption = (
        f"Ablation of the covariance ensemble: accuracy in percent. {_ensemble(summary)} {_RANKS}"
    )
    return Table(_caption(summary, options.ablation_caption or caption), columns, notes)


def segmentation_study(summary: Summary, _options: Tables) -> Table:
    titles = {"rgb/round0": "RGB teacher", "rgbd/round1": "Default student"}
    titles |= {f"{name}/round1": label for name, label in summary["labels"].items()}
    columns = [Column("Variant", list(titles.values()), "text")]
    columns += _against_default(summary, list(titles), "rgbd/round1", "mIoU")
    names = {"absrel": "AbsRel", "rmse": "RMSE", "delta1": "δ1 (%)"}
    depth = ", ".join(
        f"{names[key]} {each.mean:.3g}" for key, each in statistics.depth_scores(summary).items()
    )
    notes = [f"The depth teacher, on the same frames: {depth}.{_interval_note(summary)}"]
    caption = f"What each part of self-training adds: one round with the sensor. {_frames(summary)}"
    return Table(_caption(summary, caption), columns, notes, (2,))


def classification_study(summary: Summary, _options: Tables) -> Table:
    columns = [Column("Variant", ["Default ensemble", *summary["labels"].values()], "text")]
    for name, title in dataset_titles(summary).items():
        runs = [f"{name}/{row}" for row in summary["rows"]]
        columns += _against_default(summary, runs, runs[0], title)
    caption = f"The ensemble's shape: accuracy in percent. By default: {_ensemble(summary)}"
    return Table(_caption(summary, caption), columns, [_interval_note(summary)], (1,))


BUILDERS = {
    each.__name__: each
    for each in (segmentation, ablation, segmentation_study, classification_study)
}


def run_title(summary: Summary, run: str) -> str:
    arm, _, number = run.partition("/round")
    modality = summary["settings"]["segmentation"]["data"]["modality"]
    inputs = "RGB" if arm == "rgb" else "RGB-D" if modality == "depth" else f"RGB + {modality}"
    return f"{inputs}, " + (
        "supervised" if number == "0" else f"{number} round{'s' * (number != '1')}*"
    )


def dataset_titles(summary: Summary) -> dict[str, str]:
    return {
        name: IMAGE_SETS[name].title if name in IMAGE_SETS else name for name in summary["datasets"]
    }


def _against_default(summary: Summary, runs: list[str], default: str, title: str) -> list[Column]:
    changes: list[Cell] = [None if run == default else gain(summary, run, default) for run in runs]
    return [
        Column(title, [headline(summary, run) for run in runs]),
        Column("Change", changes, "gain"),
    ]


def _class_accuracy(index: int, matrix: np.ndarray) -> float:
    return float(class_accuracies(matrix)[index])


def _caption(summary: Summary, text: str) -> str:
    """Whatever the wording, a caption keeps the facts that change what its figures mean."""
    settings = summary["settings"]
    if summary["task"] == "segmentation":
        data = settings["segmentation"]["data"]
        synthetic, leaky = data["synthetic"], data["raw"]["keep_test_scenes"]
    else:
        sets = settings["classification"]["datasets"]
        synthetic = any(not each["folder"] and IMAGE_SETS[each["name"]].synthetic for each in sets)
        leaky = False
    seeds = len(settings["seeds"])
    facts = {
        "The data is synthetic.": synthetic,
        "The pool includes videos of the test scenes, as in the paper.": leaky,
        "Scored on validation data, not the test set.": settings["validation"],
        f"Mean ± standard deviation of {seeds} seeds." if seeds > 1 else "One seed.": True,
    }
    return " ".join([text, *filter(facts.get, facts)])


def _frames(summary: Summary) -> str:
    data, counts = summary["settings"]["segmentation"]["data"], summary["counts"]
    source = data["folder"] or ("Generated rooms" if data["synthetic"] else "NYU Depth V2")
    sizes = "{labelled} labelled frames, a pool of {pool}, {scored} scored.".format(**counts)
    return f"{source}: {sizes}"


def _images(summary: Summary, name: str) -> str:
    result = summary["scores"][f"{name}/ensemble"][0]
    return f"{result['trained_on']} images trained on and {np.sum(result['confusion'])} scored"


def _ensemble(summary: Summary) -> str:
    chosen = summary["settings"]["classification"]
    return (
        f"{chosen['features']['backbone']}, N = {chosen['members']['count']}, "
        f"d = {chosen['head']['channels']}, {chosen['head']['hidden']} hidden units."
    )


def _interval_note(summary: Summary) -> str:
    several = len(summary["settings"]["seeds"]) > 1
    return " Brackets are 95% intervals, paired by seed." if several else ""
