"""Write a table as LaTeX, as CSV and as text."""

from pathlib import Path
from typing import Any

from secondsight.io.csvfile import write_csv
from secondsight.reporting import evidence, latex, plain
from secondsight.reporting.classification_tables import ablation, classification_study
from secondsight.reporting.layout import Table
from secondsight.reporting.segmentation_tables import (
    segmentation,
    segmentation_iou,
    segmentation_study,
)
from secondsight.reporting.summary import Summary
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import replacing
from secondsight.settings.run import Tables

_BUILDERS = {
    "segmentation": segmentation,
    "segmentation_iou": segmentation_iou,
    "segmentation_study": segmentation_study,
    "evidence": evidence.evidence,
    "ablation": ablation,
    "classification_study": classification_study,
}


def write(
    summary: Path, scores: Path, name: str, options: Tables, tex: Path, csv: Path, text: Path
) -> None:
    loaded = Summary(summary, scores)
    table = _BUILDERS[name](loaded, options)
    _save(table, name, loaded.provenance, tex, csv)
    text.write_text(plain.render(table), "utf-8")


def join_evidence(results: list[Path], tex: Path) -> str:
    """Write several projects' evidence as one table, and return it as text."""
    if tex.suffix != ".tex":
        raise UserError(f"--out: {tex} must end in .tex.")
    summaries = list(map(evidence.read, results))
    table = evidence.joined(summaries)
    provenance = {f"set {at}": each.provenance for at, each in enumerate(summaries, 1)}
    with replacing(tex) as new_tex, replacing(tex.with_suffix(".csv")) as new_csv:
        _save(table, "evidence_by_set", provenance, new_tex, new_csv)
    return plain.render(table)


def _save(table: Table, name: str, provenance: dict[str, Any], tex: Path, csv: Path) -> None:
    tex.write_text(latex.render(table, name.replace("_", "-"), provenance), "utf-8")
    data = [(title, *values) for column in table.columns for title, values in column.data().items()]
    write_csv(csv, zip(*data, strict=True))
