"""Text as editors and spreadsheets save it, and CSV files in which users' text stays text."""

import csv
from collections.abc import Iterable
from pathlib import Path

from secondsight.runtime.errors import UserError, reading

_MAX_BYTES = 2**28


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    with reading(path, OSError):
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path} is over the limit of 256 MiB for text.")
        text = from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise UserError(f"{path} is not plain text. Save it as text or CSV, in UTF-8.")
    return str(text)


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula; an apostrophe marks it as text."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
