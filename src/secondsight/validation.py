"""Typed values from JSON or YAML, and back.

pydantic is imported on first use, so that the networks and the benchmark run without it.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

T = TypeVar("T")


class Rule:
    """In `Annotated`: limits as `pydantic.Field` takes them, and what to do before and after."""

    def __init__(
        self, before: Callable | None = None, after: Callable | None = None, **limits: Any
    ) -> None:
        self.before, self.after, self.limits = before, after, limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import AfterValidator, BeforeValidator, Field

        before = self.before and BeforeValidator(self.before)
        after = self.after and AfterValidator(self.after)
        return handler.generate_schema(Annotated[source, Field(**self.limits), before, after])


def parse(kind: type[T], values: Any) -> T:
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_python(values)


def as_json(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)
