"""Tables as LaTeX that needs only booktabs, and compiles whatever their text holds."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from secondsight.reporting.layout import Column, Table

_LINE = 340
"""Points: a little under the text width of LaTeX's `article`."""
_GAP = 3
_WIDTHS = dict.fromkeys(" .,[]()'-fijlrt", 2.7) | dict.fromkeys("+−±mwMW", 6.6)
"""Points in `\\footnotesize`. Other characters take about `_DIGIT`."""
_DIGIT = 4.4
_SYMBOLS = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": r"\textendash{}",
    "δ": r"$\delta$",
    "✓": r"$\surd$",
}


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would be set as one dash


def _character(char: str) -> str:
    if char in _SYMBOLS:
        return _SYMBOLS[char]
    if " " <= char <= "~" or ("À" <= char <= "ÿ" and char not in "ÐÞðþ÷") or char in "ŒœŁłČčŠšŽž":
        return char
    code = f"{{[}}U+{ord(char):04X}{{]}}"
    # pdflatex stops at most other characters; XeLaTeX and LuaLaTeX set them.
    return rf"\ifdefined\Umathchar {char}\else {code}\fi{{}}" if char.isprintable() else code


def render(table: Table, label: str, provenance: dict[str, Any]) -> str:
    columns, key, stacked = _arrangement(table.columns)
    blocks = _blocks(columns, stacked)
    is_roomy = all(_width(block, stacked, 2 * _GAP) <= _LINE for block in blocks)
    lines = [r"% Needs \usepackage{booktabs}. Written by secondsight from:"]
    lines += [f"% {name}: {json.dumps(value)}" for name, value in provenance.items()]
    lines += [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\par\medskip\footnotesize\setlength{{\tabcolsep}}{{{_GAP * (1 + is_roomy)}pt}}",
    ]
    for block in blocks:
        lines += [*_tabular(replace(table, columns=block), stacked), r"\par\smallskip"]
    if footnote := escape(f"{key} {table.footnote}"):
        lines.append(rf"\parbox{{\linewidth}}{{\scriptsize {footnote}}}")
    return "\n".join([*lines, r"\end{table}", ""])


def _arrangement(columns: list[Column]) -> tuple[list[Column], str, bool]:
    """To fit a page, intervals may go under their figures, and numbers may stand for classes.

    Returns the columns, the key to their numbers, and whether intervals are stacked.
    """
    details = [at for at, column in enumerate(columns) if column.kind == "detail"]
    numbered = list(columns)
    for number, at in enumerate(details, 1):
        numbered[at] = replace(columns[at], short_title=str(number))
    names = ", ".join(f"{numbered[at].short_title} {columns[at].title}" for at in details)
    key = f"Classes: {names}." if details else ""
    ways = (columns, "", False), (columns, "", True), (numbered, key, False), (numbered, key, True)
    return next((way for way in ways if _width(way[0], way[2]) <= _LINE), ways[2])


def _width(columns: list[Column], stacked: bool, gap: int = _GAP) -> float:
    """In points, near enough to decide what fits."""
    total = 2.0 * gap * (len(columns) - 1)
    for column in columns:
        lines = [
            (line, bold) for text, bold in column.shown() for line in _lines(column, text, stacked)
        ]
        lines.append((column.short_title or column.title, False))
        total += max(
            sum(_WIDTHS.get(char, _DIGIT) for char in line) * (1.15 if bold else 1)
            for line, bold in lines
        )
    return total


def _lines(column: Column, text: str, stacked: bool) -> list[str]:
    return re.split(r" (?=\[)", text) if stacked and column.kind == "score" else [text]


def _blocks(columns: list[Column], stacked: bool) -> list[list[Column]]:
    """Columns that a page cannot hold side by side go on below, under the same row labels."""
    labels = [column for column in columns if column.kind == "text"]
    blocks: list[list[Column]] = []
    for column in columns[len(labels) :]:
        if blocks and _width([*blocks[-1], column], stacked) <= _LINE:
            blocks[-1].append(column)
        else:
            # A score's short title leans on the column before it.
            first = replace(column, short_title=None) if column.kind == "score" else column
            blocks.append([*labels, first])
    return blocks


def _tabular(table: Table, stacked: bool) -> list[str]:
    alignment = "".join(
        "r" if column.kind != "text" else "c" if set(column.cells) <= {"✓", "–"} else "l"
        for column in table.columns
    )
    titles = [escape(column.short_title or column.title) for column in table.columns]
    lines = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", _row(titles), r"\midrule"]
    for at, row in enumerate(table.rows()):
        cells = []
        for column, (text, bold) in zip(table.columns, row, strict=True):
            first, *rest = map(escape, _lines(column, text, stacked))
            cells.append([rf"\textbf{{{first}}}" if bold else first, *rest])
        lines += [r"\midrule"] * (at in table.rules_before)
        lines += map(_row, zip_longest(*cells, fillvalue=""))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
