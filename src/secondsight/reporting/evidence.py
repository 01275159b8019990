"""What the sensor buys: the recipe against its rivals, for one set or for several side by side."""

from pathlib import Path

from secondsight.reporting import segmentation_text as text
from secondsight.reporting.layout import Cell, Column, Table, figure
from secondsight.reporting.summary import Summary
from secondsight.reporting.wording import caption, caveats, comparisons
from secondsight.runtime.errors import UserError
from secondsight.settings.run import Tables

_FEW_CLASSES = 6
_TEACHER, _RGB, _PAPER, _OURS = "RGB teacher", "RGB self-training", "The paper's recipe", "Ours"
_SUPERVISED = "Supervised + sensor"
_PROTOCOL = "The supervised row alone has the sensor's measurements for its labelled frames."


def evidence(summary: Summary, _options: Tables) -> Table:
    runs = _runs(summary)
    ious = {title: summary.by_class(run, "iou") for title, run in runs.items()}
    classes = text.classes(summary) if len(text.classes(summary)) <= _FEW_CLASSES else []
    gains = [
        None if title == _RGB else summary.gain(run, runs[_RGB]) for title, run in runs.items()
    ]
    columns = [
        Column("Method", list(runs), "text"),
        *(Column(name, [each.get(name) for each in ious.values()], "detail") for name in classes),
        Column("mIoU", [summary.score(run) for run in runs.values()]),
        Column("Change", gains),
    ]
    rivals = {"the teacher": _TEACHER, "the paper's recipe": _PAPER}
    notes = comparisons(
        "Ours", {name: summary.gain(runs[_OURS], runs[title]) for name, title in rivals.items()}
    )
    shown = [name for name in classes if name in ious[_OURS] and ious[_OURS][name].values.size]
    if each := [f"{name} {figure(ious[_OURS][name] - ious[_RGB][name])}" for name in shown]:
        notes.append(f"Ours against RGB self-training, by class: {'; '.join(each)}.")
    title = f"What {text.sensor(summary)} buys with no new labels: IoU in percent, and "
    title += "the change in mIoU from RGB self-training."
    title = " ".join([title, text.frames(summary), _PROTOCOL, *text.smoothing(summary)])
    return Table(caption(summary, title), columns, notes + text.gaps(summary), (2, 4))


def read(results: Path) -> Summary:
    """From a project's `results/<preset>`."""
    files = results / "summaries" / "evidence.json", results / "scores" / "evidence.csv"
    if not all(path.is_file() for path in files):
        raise UserError(
            f"{results} holds no evidence. Name a project's results/<preset> folder, after "
            "running `snakemake evidence` there."
        )
    return Summary(*files)


def joined(summaries: list[Summary]) -> Table:
    """A column a set."""
    rivals = {"teacher": _TEACHER, "RGB self-training": _RGB, "the paper's recipe": _PAPER}
    titles = [*_runs(summaries[0]), *(f"Ours − {name}" for name in rivals)]
    columns, notes = [Column("Method", titles, "text")], []
    shared = [
        each for each in caveats(summaries[0]) if all(each in caveats(other) for other in summaries)
    ]
    for summary in summaries:
        runs = _runs(summary)
        cells: list[Cell] = [summary.score(run) for run in runs.values()]
        cells += [summary.gain(runs[_OURS], runs[title]) for title in rivals.values()]
        columns.append(Column(f"{text.source(summary)} ({text.sensor(summary)})", cells))
        said = [text.frames(summary), *caveats(summary), *text.gaps(summary)]
        notes += [note for note in said if note not in shared]
    title = "What a sensor buys with no new labels: mIoU in percent."
    return Table(" ".join([title, _PROTOCOL, *shared]), columns, notes, (2, 4, 5))


def _runs(summary: Summary) -> dict[str, str]:
    return {
        _TEACHER: "rgb/round0",
        _RGB: text.last(summary, "rgb"),
        _PAPER: text.last(summary, "paper"),
        _OURS: text.last(summary, "rgbd"),
        _SUPERVISED: "rgbd/round0",
    }
