"""Read the names of label values, as people type them and annotation tools write them."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import yaml

from secondsight.io.csvfile import read_text
from secondsight.io.images import IGNORE
from secondsight.io.masks import VOID, Legend
from secondsight.runtime.errors import UserError, reading, refuse_if_any
from secondsight.runtime.files import readable

_NAME, _VALUE = r"(?P<name>.*[^\s:,;=])", r"(?P<value>-1|\d+)(?:\.0)?"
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
    rows = _yolo_rows(path) if path.suffix == ".yaml" else _rows(path)
    if rows and rows[0]["name"] == "__ignore__" and "value" not in rows[0]:
        del rows[0]  # LabelMe numbers it −1
    values = [int(row.get("value", at)) for at, row in enumerate(rows)]
    lines = {value: row["name"] for value, row in zip(values, rows, strict=True) if value >= 0}
    colours = {
        _colour(row["colour"]): value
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


def _rows(path: Path) -> list[dict[str, str]]:
    """Each line's `name`, and any `value` and `colour`. All lines have the same form."""
    text = readable(read_text(path)).replace('"', "").replace("\xa0", " ")
    lines = [line.strip().rstrip(",;\t ") for line in text.splitlines()]
    lines = [line for line in lines if not line.startswith(("#", "sep="))]
    filled = [line for line in lines if line]
    headings = list(takewhile(lambda line: not re.search(r"\d|:.*:", line), filled))
    body, forms, closest = filled[len(headings) :], [*_FORMS], list[str]()
    if headings and len(re.split(_APART, headings[-1])) > 2:
        forms.insert(-2, rf"{_VALUE}{_APART}(?P<name>[^,;\t]+)(?:{_APART}.*)?")
    # With only a space after it, a number may be part of the name, as in `2 euro`.
    if any(line.startswith("0 ") for line in body):
        forms.append(rf"{_VALUE} +{_NAME}")
    for form in forms:
        matches = [match for line in body if (match := re.fullmatch(form, line))]
        if len(matches) == len(body) > len(headings):
            return [match.groupdict("") for match in matches]
        closest = max(closest, [match[0] for match in matches], key=len)
    is_table = path.suffix == ".csv" and any(re.search("[,;\t]", line) for line in filled)
    if is_table or 2 * len(closest) >= max(len(filled), 1):
        odd = next(line for line in body + filled if line not in closest)
        raise UserError(
            f"{path} has the line `{odd}`. Write all lines alike: "
            "as `road`, as `7, road` with the label value, or as `road:128,64,128` with the colour."
        )
    if lines and _HEADING.fullmatch(lines[0]):
        del lines[0]
    return [{"name": name} for name in "\n".join(lines).rstrip().splitlines()]


def _yolo_rows(path: Path) -> list[dict[str, str]]:
    with reading(path, yaml.YAMLError, AttributeError, TypeError, ValueError):
        # Every scalar stays text, so that a class may be called `no` or `007`.
        names = (yaml.load(read_text(path), yaml.BaseLoader) or {}).get("names", [])
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return [{"value": str(int(value)), "name": " ".join(name.split())} for value, name in pairs]


def _colour(text: str) -> tuple[int, int, int]:
    is_hex = text.startswith("#")
    red, green, blue = bytes.fromhex(text[1:]) if is_hex else map(int, re.findall(r"\d+", text))
    return red, green, blue
