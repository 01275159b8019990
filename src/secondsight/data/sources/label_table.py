"""A table of files and their labels, as spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from pathlib import Path

from secondsight.data.sample import Entry
from secondsight.data.sources.layout import split_of
from secondsight.data.sources.pairing import name_below
from secondsight.io.csvfile import read_text
from secondsight.io.formats import SUFFIXES
from secondsight.runtime.errors import UserError, reading
from secondsight.runtime.files import readable

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_HEADINGS = {
    "label": r"(image |true )?(labels?|class(es)?|category|target|species|diagnosis)( ?name)?",
    "split": r"split|part|set|subset|partition",
    "group": r"(group|patient|subject|scene|recording)( ?id)?",
}


class ImageIndex:
    """Finds an image by the end of its path, with or without the extension."""

    def __init__(self, images: list[Path], folder: Path) -> None:
        self._found: dict[str, list[Path]] = defaultdict(list)
        for path in images:
            parts = name_below(folder, path).lower().split("/")
            tails = ["/".join(parts[start:]) for start in range(len(parts))]
            keys = {*tails, *(tail.removesuffix(path.suffix.lower()) for tail in tails)}
            # Spreadsheets drop the zeros before a number.
            for key in keys | {key.lstrip("0") or "0" for key in keys if key.isdecimal()}:
                self._found[key].append(path)
        self._whole = {name_below(folder, path): path for path in images}

    def find(self, cell: str) -> list[Path]:
        parts = cell.replace("\\", "/").split("/")
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        if exact := next((self._whole[tail] for tail in tails if tail in self._whole), None):
            return [exact]
        return next(
            (self._found[tail.lower()] for tail in tails if tail.lower() in self._found), []
        )


def read_table(table: Path, index: ImageIndex, folder: Path, problems: list[str]) -> list[Entry]:
    """Empty if it names no image. Rows with no label are left out."""
    text = read_text(table)
    with reading(table, csv.Error):
        fits = {each: _file_column(_rows(text[: 2**16], each), index) for each in ",;\t| "}
        delimiter = max(fits, key=lambda each: fits[each][0])
        count, at = fits[delimiter]
        if not count:
            return []
        rows = _rows(text, delimiter)
    first = next(n for n, (_, cells) in enumerate(rows) if _names_a_file(cells[at], index))
    heading = next((cells for _, cells in reversed(rows[:first]) if cells[at]), None)
    body = [(line, cells) for line, cells in rows[first:] if cells != heading]
    columns = _columns(table, heading, body, at)
    entries: dict[Path, Entry] = {}
    for line, cells in body:
        place, found = f"Line {line} of {table}", index.find(cells[at])
        labels = _labels(columns, heading, cells)
        split = cells[columns["split"][0]] if "split" in columns else ""
        if not labels:
            continue
        if len(found) != 1:
            files = f"{len(found)} files" if found else "no file"
            problems.append(f"{place} names `{cells[at]}`, which is {files} in {folder}.")
        elif split and not split_of(split):
            problems.append(f"{place} has the split `{split}`, and not train, val or test.")
        elif len(labels) > 1 or (found[0] in entries and entries[found[0]].label != labels[0]):
            problems.append(f"{place} gives {found[0]} a second label.")
        else:
            group = cells[columns["group"][0]] if "group" in columns else ""
            name, part = name_below(folder, found[0]), split_of(split)
            entries[found[0]] = Entry(
                name, found[0], label=labels[0], group=group or None, part=part
            )
    spellings = defaultdict(set)
    for label in {str(entry.label) for entry in entries.values()}:
        spellings[label.casefold()].add(label)
    mixed = (sorted(labels) for labels in spellings.values() if len(labels) > 1)
    problems += [
        f"{table} spells one class as `{'` and `'.join(labels)}`." for labels in sorted(mixed)
    ]
    return sorted(entries.values(), key=lambda entry: entry.image)


def _rows(text: str, delimiter: str) -> list[Row]:
    """The rows that hold anything, all as wide as the widest."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [readable(cell).strip() for cell in cells]) for cells in reader]
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("# ")]
    width = min(max((len(cells) for _, cells in rows), default=0), 2000)
    return [(line, (cells + [""] * width)[:width]) for line, cells in rows]


def _file_column(rows: list[Row], index: ImageIndex) -> tuple[int, int]:
    """How many different images the best column names among the first rows, and its place."""
    columns = list(zip(*(cells for _, cells in rows[:500]), strict=True))
    # A column that counts the rows names numbered files only by chance.
    fits = [
        (
            len({found[0] for cell in set(cells) if (found := index.find(cell))}),
            not cells[-1].isdecimal(),
            at,
        )
        for at, cells in enumerate(columns)
    ]
    count, _, at = max(fits, default=(0, False, 0)) if len(columns) > 1 else (0, False, 0)
    return count, at


def _names_a_file(cell: str, index: ImageIndex) -> bool:
    return bool(index.find(cell)) or Path(cell).suffix.lower() in SUFFIXES


def _columns(
    table: Path, heading: list[str] | None, body: list[Row], files: int
) -> dict[str, list[int]]:
    """Which columns hold the label, the split and the group; or one class each, as 0 and 1."""
    filled = [
        at for at in range(len(body[0][1])) if at != files and any(row[at] for _, row in body)
    ]
    columns = {
        role: found
        for role, pattern in _HEADINGS.items()
        if heading
        and (
            found := [
                at for at in filled if re.fullmatch(pattern, heading[at].lower().replace("_", " "))
            ]
        )
    }
    others = [at for at in filled if not any(at in found for found in columns.values())]
    if heading:  # pandas writes its index under no heading
        others = [at for at in others if heading[at]]
    if "label" not in columns and len(others) == 1:
        columns["label"] = others
    if len(columns.get("label", [])) == 1:
        return columns
    is_flags = all(row[at] in ("0", "1", "0.0", "1.0") for _, row in body for at in others)
    if heading and len(others) > 1 and is_flags:
        return columns | {"flags": others}
    raise UserError(f"{table} does not show which column holds the labels. Head that one `label`.")


def _labels(
    columns: dict[str, list[int]], heading: list[str] | None, cells: list[str]
) -> list[str]:
    if heading and "flags" in columns:
        return [heading[at] for at in columns["flags"] if float(cells[at])]
    return [label] if (label := " ".join(cells[columns["label"][0]].split())) else []
