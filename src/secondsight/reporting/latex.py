"""Tables as LaTeX that needs only booktabs, and compiles whatever their text holds."""

import json
import re
import unicodedata
from typing import Any

from secondsight.reporting.layout import Column, Table

_DETAILS_PER_BLOCK = 14
_SCORES_PER_BLOCK = 4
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
    gap = 3 if len(table.columns) > 6 else 6
    lines = [r"% Needs \usepackage{booktabs}. Written by secondsight from:"]
    lines += [f"% {key}: {json.dumps(value)}" for key, value in provenance.items()]
    lines += [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\par\medskip\footnotesize\setlength{{\tabcolsep}}{{{gap}pt}}",
    ]
    for columns in _blocks(table.columns):
        lines += [*_tabular(columns, table.rules_before), r"\par\smallskip"]
    if any(table.notes):
        lines.append(rf"\parbox{{\linewidth}}{{\scriptsize {escape(' '.join(table.notes))}}}")
    return "\n".join([*lines, r"\end{table}", ""])


def _blocks(columns: list[Column]) -> list[list[Column]]:
    """Columns that a page cannot hold side by side go on below, under the same row labels."""
    labels = [column for column in columns if column.kind == "text"]
    details = [column for column in columns if column.kind == "detail"]
    scores = [column for column in columns if column.kind not in ("text", "detail")]
    blocks = [
        details[at : at + _DETAILS_PER_BLOCK] for at in range(0, len(details), _DETAILS_PER_BLOCK)
    ]
    if blocks and len(blocks[-1]) + len(scores) <= _DETAILS_PER_BLOCK:
        blocks[-1] += scores
    else:
        blocks += [
            scores[at : at + _SCORES_PER_BLOCK] for at in range(0, len(scores), _SCORES_PER_BLOCK)
        ]
    return [labels + block for block in blocks]


def _tabular(columns: list[Column], rules_before: tuple[int, ...]) -> list[str]:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    alignment = "".join("c" if column.kind == "text" else "r" for column in columns)
    is_ticks = set(columns[0].cells) <= {"✓", "–"}
    lines = [
        rf"\begin{{tabular}}{{@{{}}{'c' if is_ticks else 'l'}{alignment[1:]}@{{}}}}",
        r"\toprule",
    ]
    lines += [line([escape(column.short_title or column.title) for column in columns]), r"\midrule"]
    styles = ("{}", r"\textbf{{{}}}", r"\textit{{{}}}")
    for row, cells in enumerate(zip(*(column.shown() for column in columns), strict=True)):
        lines += [r"\midrule"] * (row in rules_before)
        lines.append(line([styles[rank].format(escape(text)) for text, rank in cells]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]
