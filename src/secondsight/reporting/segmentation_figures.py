"""Segmentation's figures: mIoU by round, confusions, examples, duplicates and training curves."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from secondsight.data.store import Store
from secondsight.io import pictures
from secondsight.io.images import IGNORE, resize_plane
from secondsight.models.segmenter import Model, to_classes
from secondsight.reporting import plotting
from secondsight.reporting.statistics import Summary, headline
from secondsight.reporting.tables import run_title
from secondsight.runtime.files import read_json
from secondsight.segmentation.frames import Frames, Library, Place

_EXAMPLES = 3


def draw(
    summary: Path,
    stores: list[Path],
    features: list[Path],
    roles: Path,
    split: Path,
    student: Path,
    names: list[str],
    figures: list[Path],
    depth_teacher: Path | None = None,
    pseudo_labels: Path | None = None,
) -> None:
    facts, library = read_json(summary), Library(stores, features)
    places = read_json(roles) | read_json(split)
    drawers = {
        "rounds": lambda: _rounds(facts),
        "confusion": lambda: _confusion(facts),
        "examples": lambda: _examples(library, places, student, depth_teacher, pseudo_labels),
        "duplicates": lambda: _duplicates(library, places["removed"]),
        "curves": lambda: _curves(facts),
    }
    plotting.save_all(names, drawers, figures)


def _runs_by_arm(summary: Summary) -> dict[str, dict[int, str]]:
    arms: dict[str, dict[int, str]] = {}
    for run in summary["scores"]:
        if number := run.partition("/round")[2]:
            arms.setdefault(run_title(summary, run).rpartition(",")[0], {})[int(number)] = run
    return arms


def _rounds(summary: Summary) -> Figure:
    figure = Figure((5, 3), layout="constrained")
    axes = figure.subplots()
    for place, (arm, runs) in enumerate(_runs_by_arm(summary).items()):
        samples = {at: sample for at, run in runs.items() if (sample := headline(summary, run))}
        means = [sample.mean for sample in samples.values()]
        spreads = [sample.deviation or 0 for sample in samples.values()]
        axes.errorbar(
            np.array(list(samples)) + 0.04 * place, means, spreads, marker="o", capsize=3, label=arm
        )
        if not place:
            axes.set_xticks(list(samples), [str(at or "supervised") for at in samples])
    axes.set(xlabel="round", ylabel="mIoU (%)")
    axes.legend()
    return figure


def _confusion(summary: Summary) -> Figure:
    runs = [run for run in summary["scores"] if "/" in run]
    matrices = {
        run_title(summary, run): np.sum([each["confusion"] for each in summary["scores"][run]], 0)
        for run in (runs[0], runs[-1])
    }
    return plotting.confusion(matrices, summary["scores"][runs[0]][0]["classes"])


def _curves(summary: Summary) -> Figure:
    panels = {
        arm: {
            f"round {at}" if at else "supervised": summary["curves"][run]
            for at, run in runs.items()
        }
        for arm, runs in _runs_by_arm(summary).items()
    }
    if "depth_teacher" in summary["curves"]:
        panels["Depth teacher"] = {"on the pool": summary["curves"]["depth_teacher"]}
    return plotting.curves(panels)


def _examples(
    library: Library,
    places: dict[str, Any],
    student: Path,
    depth_teacher: Path | None,
    pseudo_labels: Path | None,
) -> Figure:
    """The first frames of the pool and of the scored set: none is picked for its looks."""
    model, colours = Model.load(student), pictures.palette()
    teacher = Model.load(depth_teacher) if depth_teacher else None
    size, pool = model.spec.size, places["pool"][:_EXAMPLES]
    scored = places["scored"][:: len(places["scored"]) // _EXAMPLES + 1]
    chosen = pool + scored or places["labelled"][:_EXAMPLES]
    frames = Frames(library, chosen, model.spec.input_size)
    estimates = list(frames.outputs(teacher, "examples")) if teacher else []
    rows = []
    for at, ((part, row), output) in enumerate(
        zip(chosen, frames.outputs(model, "examples"), strict=True)
    ):
        store, blank = library.stores[part], np.full((*size, 3), 245, np.uint8)
        role = "pool" if at < len(pool) else "scored" if scored else "labelled"
        cells = dict.fromkeys(
            ("measured", "estimated", "pseudo-label", "prediction", "truth"), blank
        )
        if "sensor" in store:
            measured = store.array("sensor")[row, ..., 0]
            cells["measured"] = pictures.paint_readings(measured, measured)
            if teacher and teacher.spec.sensor:
                estimate = teacher.spec.sensor.restore(estimates[at][0]).cpu().numpy()
                cells["estimated"] = pictures.paint_readings(estimate, measured)
        if pseudo_labels and role == "pool":
            classes, weights = Store(pseudo_labels).array("labels")[at, :, 0]
            cells["pseudo-label"] = colours[resize_plane(np.where(weights, classes, IGNORE), size)]
        cells["prediction"] = colours[to_classes(output, size).cpu().numpy()]
        if "labels" in store:
            cells["truth"] = colours[store.array("labels")[row]]
        titled = [
            (f"no {title}" if pixels is blank else title, pixels) for title, pixels in cells.items()
        ]
        rows.append([(f"{role}: {frames.names[at]}", store.array("rgb")[row]), *titled])
    classes_shown = model.spec.classes[:42]
    figure = plotting.gallery(rows, footer=0.15 + 0.2 * (len(classes_shown) // 7 + 1))
    patches = [Patch(color=colours[at] / 255) for at in range(len(classes_shown))]
    figure.legend(
        patches, [name[:18] for name in classes_shown], loc="lower center", ncols=7, fontsize=7.5
    )
    return figure


def _duplicates(library: Library, removed: list[tuple[Place, Place, float, str]]) -> Figure:
    """Up to six, spread from the closest match to the faintest."""
    if not removed:
        figure = Figure((5, 0.5))
        figure.text(
            0.5, 0.5, "No frame was close enough to a scored one to be removed.", ha="center"
        )
        return figure
    ranked = sorted(removed, key=lambda each: -each[2])
    shown = [ranked[at] for at in np.linspace(0, len(ranked) - 1, min(6, len(ranked)), dtype=int)]

    def picture(place: Place) -> np.ndarray:
        return library.stores[place[0]].array("rgb")[place[1]]

    gone = [
        (f"{reason}, {similarity:.2f}", picture(place)) for place, _, similarity, reason in shown
    ]
    return plotting.gallery([gone, [("its match", picture(match)) for _, match, _, _ in shown]])
