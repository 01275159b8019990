"""Tables as aligned text, for a terminal."""

import textwrap
from dataclasses import replace

from secondsight.reporting.layout import Table

_WIDTH = 100


def render(table: Table) -> str:
    """The columns of the classes are left out if they do not fit."""
    lines = _lines(table)
    if len(lines[0]) > _WIDTH:
        table = replace(table, columns=[each for each in table.columns if each.kind != "detail"])
        lines = _lines(table)
    caption, notes = (
        textwrap.wrap(_printable(text), _WIDTH, break_on_hyphens=False)
        for text in (table.caption, " ".join(table.notes))
    )
    return "\n".join([*caption, *lines, *notes, ""])


def _lines(table: Table) -> list[str]:
    columns = []
    for column in table.columns:
        texts = [
            _printable(text)
            for text in (column.short_title or column.title, *(text for text, _ in column.shown()))
        ]
        align = str.ljust if column.kind == "text" else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    return ["  " + "  ".join(row) for row in zip(*columns, strict=True)]


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
