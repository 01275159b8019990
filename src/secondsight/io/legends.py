"""Read the names of label values, as people type them and annotation tools write them."""

import re
from collections import Counter
from pathlib import Path

import yaml

from secondsight.io.csvfile import read_text
from secondsight.io.images import IGNORE
from secondsight.io.masks import VOID, Legend
from secondsight.runtime.errors import reading, refuse_if_any
from secondsight.runtime.files import readable

_NAME, _VALUE = r"(?P<name>.*[^\s:,;=])", r"(?P<value>-1|\d+)"
_COLOUR = r"[(\[]?(?P<colour>\d+(?:[\s,;]+\d+){2}|#[0-9a-fA-F]{6})[)\]]?"
_APART = r" *[:,;=|\t]\s*"
_FORMS = (
    rf"{_NAME}: *(?:{_COLOUR})? *:[^:]*:[^:]*",  # CVAT: name, colour, parts, actions
    rf"{_VALUE}{_APART}{_NAME}{_APART}{_COLOUR}",
    rf"{_NAME}(?:{_APART}| +){_COLOUR}",
    rf"{_COLOUR}[\s,;]+{_NAME}",
    rf"{_VALUE}{_APART}{_NAME}",
    rf"{_NAME}{_APART}{_VALUE}",
)
_HEADING = re.compile(r"(class|label|category|name)(e?s|[ _]?names?)?:?", re.IGNORECASE)


def read_legend(path: Path) -> Legend:
    problems: list[str] = []
    rows = _yolo_rows(path) if path.suffix == ".yaml" else _rows(read_text(path))
    if rows and rows[0]["name"] == "__ignore__" and "value" not in rows[0]:
        del rows[0]  # LabelMe numbers it −1
    values = [int(row.get("value", at)) for at, row in enumerate(rows)]
    lines = {value: row["name"] for value, row in zip(values, rows, strict=True) if value >= 0}
    colours = {
        _colour(row["colour"]): value if value >= 0 else IGNORE
        for value, row in zip(values, rows, strict=True)
        if row.get("colour")
    }
    names = [name for name in lines.values() if name and name.lower() not in VOID]
    problems += [f"label value {value} has a blank line" for value in lines if not lines[value]]
    for kind in names, values, [_colour(row["colour"]) for row in rows if row.get("colour")]:
        problems += [f"`{each}` is there twice" for each, n in Counter(kind).items() if n > 1]
    if lines.get(IGNORE) and len(lines) <= IGNORE and len(names) > 2:
        lines[IGNORE] = "void"
    legend = Legend(dict(sorted(lines.items())), colours, path)
    if not names or max(lines) > IGNORE or (IGNORE in legend.classes and len(names) != 2):
        problems.append("it needs at least one class, and label values from 0 to 254")
    refuse_if_any(f"{path} must name one class a line, from label value 0:", problems)
    return legend


def _rows(text: str) -> list[dict[str, str]]:
    """Each line's `name`, and any `value` and `colour`. All lines have the same form."""
    lines = [readable(line.replace('"', "")).strip().rstrip(",;\t ") for line in text.splitlines()]
    lines = [line for line in lines if not line.startswith(("#", "sep="))]
    filled = [line for line in lines if line]
    forms = [*_FORMS]
    # With only a space after it, a number may be part of the name, as in `2 euro`.
    if any(line.startswith("0 ") for line in filled):
        forms.append(rf"{_VALUE} +{_NAME}")
    for form in forms:
        matches = [re.fullmatch(form, line) for line in filled]
        first = next((at for at, match in enumerate(matches) if match), 0)
        # Headings may stand above, but fewer than there are classes.
        if all(matches[first:]) and len(matches) - first >= max(first, min(2, len(matches))):
            return [match.groupdict("") for match in matches if match]
    if lines and _HEADING.fullmatch(lines[0]):
        del lines[0]
    return [{"name": name} for name in "\n".join(lines).rstrip().splitlines()]


def _yolo_rows(path: Path) -> list[dict[str, str]]:
    with reading(path, yaml.YAMLError, KeyError, TypeError, ValueError):
        # Every scalar stays text, so that a class may be called `no` or `007`.
        names = yaml.load(read_text(path), yaml.BaseLoader)["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return [{"value": str(int(value)), "name": str(name)} for value, name in pairs]


def _colour(text: str) -> tuple[int, int, int]:
    is_hex = text.startswith("#")
    red, green, blue = bytes.fromhex(text[1:]) if is_hex else map(int, re.findall(r"\d+", text))
    return red, green, blue
