"""A table's content, apart from the format that it is written in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from secondsight.scoring.intervals import Estimate

Cell = Estimate | float | str | None
"""A float is a bare figure, such as one quoted from a paper."""


@dataclass
class Column:
    title: str
    cells: Sequence[Cell]
    kind: Literal["text", "score", "detail"] = "score"
    """A `detail` is a score that is printed short, to fit many on a page."""
    short_title: str | None = None
    """For LaTeX, where the title would take too much room."""

    @cached_property
    def winner(self) -> int | None:
        """The row whose score is shown to be above every other's, if there is one."""
        scores = {at: each for at, each in self._estimates().items() if not each.is_difference}
        if len(scores) < 2:
            return None
        row = max(scores, key=lambda at: scores[at].mean)
        best = scores.pop(row)
        return row if all(map(best.beats, scores.values())) else None

    def shown(self) -> list[tuple[str, bool]]:
        """Each cell's text, and whether it is bold."""
        return [(self._text(cell), at == self.winner) for at, cell in enumerate(self.cells)]

    def data(self) -> dict[str, list[object]]:
        """Title → values, for CSV: the means, then their deviations over seeds and intervals."""
        estimates, rows = self._estimates(), range(len(self.cells))
        plain = [None if isinstance(cell, Estimate) else cell for cell in self.cells]
        found: dict[str, list[object]] = {
            self.title: [
                round(estimates[at].mean, 2) if at in estimates else plain[at] for at in rows
            ]
        }
        for at, each in estimates.items() if self.kind == "score" else ():
            for name, value in spread(each).items():
                values = found.setdefault(f"{self.title} {name}", [None] * len(rows))
                values[at] = round(value, 2)
        return found

    def _estimates(self) -> dict[int, Estimate]:
        return {
            at: cell
            for at, cell in enumerate(self.cells)
            if isinstance(cell, Estimate) and not math.isnan(cell.mean)
        }

    def _text(self, cell: Cell) -> str:
        if isinstance(cell, str):
            return cell
        if isinstance(cell, float):
            return f"{cell:.2f}"
        if cell is None or math.isnan(cell.mean):
            return "–"
        return f"{cell.mean:.0f}" if self.kind == "detail" else figure(cell)


@dataclass
class Table:
    caption: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    rules_before: tuple[int, ...] = ()

    def rows(self) -> list[tuple[tuple[str, bool], ...]]:
        return list(zip(*(column.shown() for column in self.columns), strict=True))

    @property
    def footnote(self) -> str:
        """The notes, and a key to the marks that the table holds."""
        has_bold = any(column.winner is not None for column in self.columns)
        has_scores = any(isinstance(cell, Estimate) for each in self.columns for cell in each.cells)
        texts = [text for each in self.columns if each.kind == "score" for text, _ in each.shown()]
        key = {
            "Brackets are 95% intervals; those of differences are paired.": any(
                " [" in text for text in texts + self.notes
            ),
            "Bold marks a score that is shown to be above every other in its column.": has_bold,
            "No score is shown to be above every other in its column.": not has_bold
            and has_scores
            and len(self.columns[0].cells) > 1,
        }
        return " ".join([*self.notes, *filter(key.get, key)])


def figure(score: Estimate) -> str:
    """With its interval; but a score of several seeds, with their deviation."""
    if score.is_difference:
        interval = " [{:+z.2f}, {:+z.2f}]".format(*score.interval) if score.interval else ""
        return f"{score.mean:+z.2f}{interval}".replace("-", "−")
    if score.deviation is not None:
        return f"{score.mean:.2f} ± {score.deviation:.2f}"
    return f"{score.mean:.2f}" + (
        " [{:.1f}, {:.1f}]".format(*score.interval) if score.interval else ""
    )


def spread(score: Estimate) -> dict[str, float]:
    """Those of `std`, `low` and `high` that are known."""
    found = {} if score.deviation is None else {"std": score.deviation}
    return found | dict(zip(("low", "high"), score.interval or (), strict=False))
