"""A digest of the code that a step can reach, blind to comments, docstrings and layout."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from secondsight.runtime.files import digest

PACKAGE = Path(__file__).parents[1]
# These shape no result. Settings count by their values, which are part of every job.
_UNCOUNTED = ("runtime.errors", "runtime.progress", "runtime.code", "settings", "workflow")


@cache
def code_digest(module: str) -> str:
    """Covers the module and every module of the package that it imports, at any depth."""
    reached, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached[name], imports = _summary(_source(name))
            waiting += imports
    return digest(reached)


def own_digest(*modules: str) -> str:
    """Covers these modules, and nothing that they import."""
    return digest([_summary(_source(module))[0] for module in modules])


def package_digest() -> str:
    return digest([_summary(path)[0] for path in sorted(PACKAGE.rglob("*.py"))])


def _source(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _summary(path: Path) -> tuple[str, list[str]]:
    imports: list[str] = []

    def outline(node: Any) -> Any:
        if isinstance(node, list):
            return [outline(child) for child in node if not _is_docstring(child)]
        if not isinstance(node, ast.AST):
            return repr(node)
        if isinstance(node, ast.ImportFrom):
            imports.extend(
                [str(node.module), *(f"{node.module}.{name.name}" for name in node.names)]
            )
        elif isinstance(node, ast.Import):
            imports.extend(name.name for name in node.names)
        # Empty fields are left out, since each Python version adds some.
        fields = [outline(value) for _, value in ast.iter_fields(node) if value not in (None, [])]
        names = [name for name, value in ast.iter_fields(node) if value not in (None, [])]
        return [type(node).__name__, names, fields]

    return digest(outline(ast.parse(path.read_bytes()))), [
        name
        for name in imports
        if name.startswith("secondsight.")
        and not name.partition(".")[2].startswith(_UNCOUNTED)
        and _source(name).exists()
    ]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def forget() -> None:
    """Read the code anew, to see whether it was edited meanwhile."""
    code_digest.cache_clear()
    _summary.cache_clear()
