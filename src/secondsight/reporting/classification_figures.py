"""Classification's figures, and its lists of wrong answers and doubtful labels."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from secondsight.data.store import Store
from secondsight.io import pictures
from secondsight.io.csvfile import write_csv
from secondsight.reporting import plotting
from secondsight.reporting.summary import Summary
from secondsight.runtime.files import readable

_ACROSS, _SHOWN = 6, 18


def draw(
    summary: Path,
    scores: Path,
    dataset: str,
    prepared: Path,
    gradcam: Path,
    names: list[str],
    figures: list[Path],
    lists: list[Path],
) -> None:
    """`lists` holds the wrong answers' file, and after cross-validation the doubtful labels'."""
    loaded, store = Summary(summary, scores), Store(prepared)
    ensemble, answers = f"{dataset}/ensemble", _answers(loaded, dataset)
    curves = {run.rpartition("/"): curve for run, curve in loaded.facts["curves"].items()}
    losses = {row: curve for (owner, _, row), curve in curves.items() if owner == dataset}
    wrong = answers[answers["class"] != answers["predicted"]]
    ranked = {"wrong": wrong.sort_values("probability", ascending=False, kind="stable")}
    if "doubt" in answers:
        ranked["doubtful"] = answers.sort_values("doubt", ascending=False, kind="stable")
    drawers = {
        "confusion": lambda: plotting.confusion(
            {"ensemble": loaded.confusion(ensemble)}, loaded.scored[ensemble]["classes"]
        ),
        "wrong": lambda: _mistakes(store, ranked["wrong"], "answer", "No image was got wrong."),
        "doubtful": lambda: _mistakes(
            store, ranked["doubtful"], "suggests", "No label looks mistaken."
        ),
        "gradcam": lambda: _gradcam(store, gradcam),
        "curves": lambda: plotting.curves({dataset: losses}),
    }
    plotting.save_all(names, drawers, figures)
    for path, rows in zip(lists, ranked.values(), strict=True):
        table = rows.filter(["image", "class", "predicted", "probability", "doubt"])
        write_csv(path, [table.columns, *table.round(4).itertuples(index=False)])


def _answers(summary: Summary, name: str) -> pd.DataFrame:
    """Every image's cross-validated answer where there is one; else the first seed's test."""
    final = f"{name}/final"
    results = summary.results(final if final in summary.scored else f"{name}/ensemble")
    first = results[results["seed"] == summary.settings["seeds"][0]]
    return first.dropna(axis="columns", how="all")


def _mistakes(store: Store, ranked: pd.DataFrame, verb: str, if_none: str) -> Figure:
    images, cells = store.array("rgb"), []
    for each in ranked[ranked["class"] != ranked["predicted"]].head(_SHOWN).to_dict("records"):
        answer = f"{plotting.shorten(each['predicted'], 12)} {each['probability']:.0%}"
        title = f"{Path(each['image']).name}\nlabel: {each['class']}\n{verb}: {answer}"
        cells.append((title, images[int(each["row"])]))
    rows = [cells[at : at + _ACROSS] for at in range(0, len(cells), _ACROSS)]
    return plotting.gallery(rows) if rows else plotting.message(if_none)


def _gradcam(store: Store, gradcam: Path) -> Figure:
    with np.load(gradcam) as file:
        heats = dict(file)
    grid = []
    for at, row in enumerate(heats.pop("rows")):
        image = store.array("rgb")[row]
        painted = [
            (name.replace("_", " "), pictures.paint_heat(image, heat[at]))
            for name, heat in heats.items()
        ]
        grid.append([(readable(store.items[row]["label"]), image), *painted])
    return plotting.gallery(grid)
