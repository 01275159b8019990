"""Typed values from JSON or YAML, and back."""

from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

T = TypeVar("T")


def parse(kind: type[T], values: Any) -> T:
    return TypeAdapter(kind).validate_python(values)


def as_json(value: Any) -> Any:
    return to_jsonable_python(value)
