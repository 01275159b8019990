"""A table's content, apart from the format that it is written in."""

import math
from dataclasses import dataclass, field
from typing import Literal

from secondsight.reporting.statistics import Sample

Cell = Sample | str | None


@dataclass
class Column:
    title: str
    cells: list[Cell]
    kind: Literal["text", "score", "detail", "gain", "quoted"] = "score"
    """A `detail` is a score that is printed short, under `short_title`, to fit many on a page."""
    short_title: str | None = None

    def shown(self) -> list[tuple[str, int]]:
        """Each cell's text and rank: 1 for the best, 2 for the second, else 0."""
        digits = 0 if self.kind == "detail" else 2
        means = [round(cell.mean, digits) if _is_number(cell) else None for cell in self.cells]  # type: ignore[union-attr]
        ranked = sorted({mean for mean in means if mean is not None}, reverse=True)
        podium = ranked[:2] if self.kind in ("score", "detail") and len(ranked) > 1 else []
        ranks = [podium.index(mean) + 1 if mean in podium else 0 for mean in means]
        return list(zip(map(self._text, self.cells), ranks, strict=True))

    def _text(self, cell: Cell) -> str:
        if not isinstance(cell, Sample) or not _is_number(cell):
            return cell if isinstance(cell, str) else "–"
        if self.kind == "detail":
            return f"{cell.mean:.0f}"
        if self.kind == "gain":
            return gain_text(cell)
        return f"{cell.mean:.2f}" + ("" if cell.deviation is None else f" ± {cell.deviation:.2f}")

    def data(self) -> dict[str, list[object]]:
        """Title → values, for CSV: the means, and their spreads where there are several seeds."""
        samples = [
            cell if isinstance(cell, Sample) and _is_number(cell) else None for cell in self.cells
        ]
        texts = [cell if isinstance(cell, str) else None for cell in self.cells]
        found: dict[str, list[object]] = {
            self.title: [
                round(each.mean, 2) if each else text
                for each, text in zip(samples, texts, strict=True)
            ]
        }
        if self.kind == "gain" and any(each and each.interval for each in samples):
            for end, name in enumerate(("low", "high")):
                found[f"{self.title} {name}"] = [
                    round(each.interval[end], 2) if each and each.interval else None
                    for each in samples
                ]
        elif self.kind == "score" and any(each and each.deviation is not None for each in samples):
            found[f"{self.title} std"] = [
                each and round(each.deviation or 0, 2) for each in samples
            ]
        return found


@dataclass
class Table:
    caption: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    rules_before: tuple[int, ...] = ()


def gain_text(gain: Sample) -> str:
    interval = " [{:+.2f}, {:+.2f}]".format(*gain.interval) if gain.interval else ""
    return f"{gain.mean:+.2f}{interval}".replace("-", "−")


def _is_number(cell: Cell) -> bool:
    return isinstance(cell, Sample) and not math.isnan(cell.mean)
