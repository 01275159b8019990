"""From params.yaml and overrides to validated settings."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError

from secondsight.runtime.errors import UserError, listing, reading
from secondsight.runtime.serialisation import parse
from secondsight.settings.base import Section
from secondsight.settings.run import Settings

Model = TypeVar("Model", bound=Section)


def load(path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Take the chosen preset, lay the file's top-level keys over it, then the overrides."""
    with reading(path, OSError, yaml.YAMLError), path.open("rb") as file:
        written = yaml.load(file, _Loader)
    if not isinstance(written, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    chosen = merge(written, overrides or {})
    presets, name = chosen.pop("presets", None) or {}, chosen.setdefault("preset", "demo")
    if not isinstance(presets, dict) or not all(
        isinstance(each or {}, dict) for each in presets.values()
    ):
        raise UserError(f"presets: each preset in {path} must be a name with a block of settings.")
    if str(name) not in presets:
        raise UserError(f"preset: {path} has no preset `{name}`.{suggest(name, presets)}")
    return validate(Settings, merge(presets[str(name)] or {}, chosen))


def merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Blocks merge key by key, but one that names a folder owes nothing to the preset's data."""
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        if isinstance(below, Mapping) and isinstance(value, Mapping):
            own_data = value.get("folder") and not below.get("folder")
            merged[key] = dict(value) if own_data else merge(below, value)
        else:
            merged[key] = value
    return merged


def vary(section: Model, changes: Mapping[str, Any], where: str) -> Model:
    return validate(
        type(section),
        merge(section.model_dump(mode="json", exclude_unset=True), changes),
        f"{where}.",
    )


def validate(model: type[Model], values: Mapping[str, Any], where: str = "") -> Model:
    try:
        return parse(model, values)
    except ValidationError as error:
        problems = (where + _explain(model, detail) for detail in error.errors())
        raise UserError(listing("These settings need a change:", problems)) from error


def suggest(typed: object, known: Iterable[object]) -> str:
    names = [str(name) for name in known]
    close = difflib.get_close_matches(str(typed), names, n=1)
    return f" Did you mean `{close[0]}`?" if close else f" Choose from: {', '.join(names)}."


def _explain(model: type[Section], detail: Any) -> str:
    place = ".".join(map(str, detail["loc"]))
    if detail["type"] == "extra_forbidden":
        *parents, key = detail["loc"]
        for parent in (step for step in parents if isinstance(step, str)):
            annotation = model.model_fields[parent].annotation
            model = _section_in(annotation)
        return f"{place}: no such setting.{suggest(key, model.model_fields)}"
    message = detail["msg"].removeprefix("Value error, ")
    found = "" if isinstance(detail["input"], dict) else f" (found {detail['input']!r})"
    return f"{place}: {message}{found}" if place else message


def _section_in(annotation: Any) -> type[Section]:
    """The section inside a list, an optional or an annotated type."""
    while get_args(annotation):
        annotation = get_args(annotation)[0]
    return annotation


class _Loader(yaml.SafeLoader):
    """YAML lets the later of two equal keys win, which would silently drop a block of settings."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} sets `{key.value}` again")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
