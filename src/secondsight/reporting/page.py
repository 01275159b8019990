"""One self-contained HTML page with a run's tables, figures, settings and versions."""

import base64
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pandas as pd
import yaml

from secondsight.reporting import classification_tables, segmentation_tables
from secondsight.reporting import segmentation_text as text
from secondsight.reporting.layout import Column, Table
from secondsight.reporting.summary import Summary
from secondsight.settings.run import Tables

_TO_LABEL = 10
_VIEWS = {
    "borrowed": "the RGB teacher, shown the sensor's picture",
    "linear": "a linear head on that picture's features",
    "raw": "a small network on the readings",
}
_CAPTIONS = {
    "rounds": "mIoU by round. With several seeds, bars show their standard deviation.",
    "confusion": "Confusions, summed over seeds.",
    "examples": "The first seed's last models. No frame was picked for its looks.",
    "disputed": "The frames on which the two last models disagree most, in that order.",
    "duplicates": "Removed frames above the scored frames that they match; duplicates.csv has all.",
    "wrong": "Images that were got wrong while held out, the surest first; wrong.csv has all.",
    "doubtful": "The labels most likely to be mistaken; doubtful.csv ranks every image.",
    "gradcam": "Grad-CAM: where each row of the ablation finds evidence for its answer.",
    "curves": "The first seed's losses.",
}


@dataclass
class Part:
    title: str | None
    tables: list[Table] = field(default_factory=list)
    figures: list[Path] = field(default_factory=list)


def write(
    summaries: list[Path],
    scores: list[Path],
    figures: list[Path],
    options: Tables,
    page: Path,
    to_label: Path | None = None,
) -> None:
    folders: dict[Path, list[Path]] = {}
    for path in figures:
        folders.setdefault(path.parent, []).append(path)
    groups = iter(folders.values())  # segmentation's, and each data set's, in the tasks' order
    sections = []
    for summary in map(Summary, summaries, scores):
        if summary.task == "segmentation":
            notices, parts = (
                text.gaps(summary),
                _segmentation(summary, options, next(groups), to_label),
            )
        else:
            notices, parts = [], [Part(None, [classification_tables.ablation(summary, options)])]
            for name, title in classification_tables.dataset_titles(summary).items():
                models = classification_tables.saved_models(summary, name)
                parts.append(Part(title, [models], next(groups)))
        record = yaml.safe_dump(
            summary.provenance, sort_keys=False, allow_unicode=True, default_flow_style=None
        )
        sections.append((summary.task, notices, parts, record))
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    html = jinja2.Template(source, autoescape=True).render(
        preset=summary.settings["preset"], sections=sections, captions=_CAPTIONS, encode=_encode
    )
    page.write_text(html, "utf-8")


def _segmentation(
    summary: Summary, options: Tables, figures: list[Path], to_label: Path | None
) -> list[Part]:
    tables = [segmentation_tables.segmentation(summary, options)]
    if summary.scored:
        tables.append(segmentation_tables.segmentation_iou(summary, options))
    for table in tables:  # the page says these once, above its tables
        table.notes = [note for note in table.notes if note not in text.gaps(summary)]
    disputed = [path for path in figures if path.stem == "disputed"]
    parts = [
        Part(None, tables),
        Part(f"What {text.sensor(summary)} changed", _views(summary), disputed),
        Part("What to label next", [_to_label(to_label)] if to_label else []),
        Part("Figures", figures=[path for path in figures if path not in disputed]),
    ]
    return [part for part in parts if part.tables or part.figures]


def _views(summary: Summary) -> list[Table]:
    weights = {f"seed {each['seed']}": each["views"] for each in summary.facts["views"]}
    table = pd.DataFrame(weights, dtype=float).fillna(0)
    columns = [Column("View", [_VIEWS.get(name, name) for name in table.index], "text")]
    columns += [Column(seed, table[seed].tolist()) for seed in weights]
    caption = "How far each view of the sensor was believed when it corrected the teacher, 0 to 1."
    return [] if table.empty else [Table(caption, columns)]


def _to_label(path: Path) -> Table:
    head = pd.read_csv(path, nrows=_TO_LABEL, dtype=str, keep_default_na=False)
    columns = [Column(name.capitalize(), head[name].tolist(), "text") for name in head.columns]
    return Table("The frames most worth labelling next; to_label.csv has all.", columns)


def _encode(png: Path) -> str:
    return base64.b64encode(png.read_bytes()).decode()
