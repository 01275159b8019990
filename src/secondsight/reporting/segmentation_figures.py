"""Segmentation's figures, from the scores and from the frames that the workflow saved."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from secondsight.data.store import open_parts
from secondsight.io import pictures
from secondsight.reporting import plotting
from secondsight.reporting import segmentation_text as text
from secondsight.reporting.summary import Summary
from secondsight.runtime.files import read_json, readable

_VOID = 255
_CLASSES_IN_KEY = 42


def draw(
    summary: Path,
    scores: Path,
    samples: Path,
    stores: list[Path],
    roles: Path,
    names: list[str],
    figures: list[Path],
) -> None:
    loaded = Summary(summary, scores)
    with np.load(samples) as file:
        frames = dict(file)
    is_disputed = frames["roles"] == "disputed"
    drawers = {
        "rounds": lambda: _rounds(loaded),
        "confusion": lambda: _confusion(loaded),
        "examples": lambda: _frames(loaded, frames, np.flatnonzero(~is_disputed)),
        "disputed": lambda: _frames(loaded, frames, np.flatnonzero(is_disputed)),
        "duplicates": lambda: _duplicates(stores, read_json(roles)["removed"]),
        "curves": lambda: _curves(loaded),
    }
    plotting.save_all(names, drawers, figures)


def _rounds(summary: Summary) -> Figure:
    figure = Figure((5, 3), layout="constrained")
    axes = figure.subplots()
    for place, arm in enumerate(("rgb", "rgbd")):
        runs, title = text.rounds(summary, arm), text.arm_title(summary, arm)
        if arm == "rgbd" and (supervised := summary.score("rgbd/round0")):
            axes.axhline(supervised.mean, color="C1", linestyle="--", label=f"{title}, supervised")
        runs[0] = "rgb/round0"  # the teacher of both arms
        scores = {at: score for at in sorted(runs) if (score := summary.score(runs[at]))}
        if arm == "rgb" or len(scores) > 1:
            means = [score.mean for score in scores.values()]
            spreads = [score.deviation or np.nan for score in scores.values()]
            places = np.array(list(scores)) + 0.04 * place
            axes.errorbar(places, means, spreads, marker="o", capsize=3, label=title)
    ticks = list(text.rounds(summary, "rgb"))
    axes.set_xticks(ticks, [str(at or "teacher") for at in ticks])
    axes.set(xlabel="round", ylabel="mIoU (%)")
    axes.legend()
    return figure


def _confusion(summary: Summary) -> Figure:
    runs = list(summary.scored)
    titles = {run: text.run_title(summary, run).rstrip("*") for run in (runs[0], runs[-1])}
    matrices = {title: summary.confusion(run) for run, title in titles.items()}
    return plotting.confusion(matrices, text.classes(summary))


def _curves(summary: Summary) -> Figure:
    curves = summary.facts["curves"]
    panels = {
        text.arm_title(summary, arm): {
            f"round {at}" if at else "supervised": curves[run] for at, run in runs.items()
        }
        for arm in ("rgb", "rgbd")
        if (runs := text.rounds(summary, arm))
    }
    if "depth_teacher" in curves:
        panels[f"The {text.sensor(summary)} teacher"] = {"on the pool": curves["depth_teacher"]}
    return plotting.curves(panels)


def _frames(summary: Summary, frames: Mapping[str, np.ndarray], rows: np.ndarray) -> Figure:
    """A row a frame. A column that is empty for all of them is left out."""
    titles = {
        "pseudo_label": "pseudo-label",
        "rgb_prediction": "RGB model",
        "rgbd_prediction": f"{text.arm_title(summary, 'rgbd')} model",
        "truth": "truth",
    }
    masks = {title: frames[key][rows] for key, title in titles.items() if key in frames}
    masks = {title: mask for title, mask in masks.items() if (mask != _VOID).any()}
    colours, grid = pictures.palette(), []
    for at, row in enumerate(rows):
        role, name = frames["roles"][row], readable(str(frames["names"][row]))
        cells = [(name if role == "disputed" else f"{role}: {name}", frames["rgb"][row])]
        if "sensor" in frames:
            cells.append((text.sensor(summary), frames["sensor"][row]))
        for title, mask in masks.items():
            blank = f"no {title}", np.full_like(frames["rgb"][row], 245)
            cells.append((title, colours[mask[at]]) if (mask[at] != _VOID).any() else blank)
        grid.append(cells)
    shown = np.setdiff1d(list(masks.values()), _VOID)[:_CLASSES_IN_KEY]
    across = len(grid[0]) + 1
    figure = plotting.gallery(grid, footer=0.15 + 0.2 * -(-len(shown) // across))
    figure.legend(
        [Patch(color=colours[at] / 255) for at in shown],
        [plotting.shorten(readable(str(frames["classes"][at])), 18) for at in shown],
        loc="lower center",
        ncols=across,
        fontsize=7.5,
    )
    return figure


def _duplicates(stores: list[Path], removed: list[list]) -> Figure:
    """Up to six, spread from the closest match to the faintest."""
    if not removed:
        return plotting.message("No frame was close enough to a scored one to be removed.")
    images = {part: store.array("rgb") for part, store in open_parts(stores).items()}
    ranked = sorted(removed, key=lambda each: -each[2])
    shown = [ranked[at] for at in np.linspace(0, len(ranked) - 1, min(6, len(ranked)), dtype=int)]
    gone = [(f"{why}, {score:.2f}", images[part][row]) for (part, row), _, score, why in shown]
    matches = [("its match", images[part][row]) for _, (part, row), _, _ in shown]
    return plotting.gallery([gone, matches])
