"""A digest of the code that a function can reach, blind to what cannot change a result.

That is comments, docstrings, layout, the wording of messages, which module a definition lies in,
and the definitions that nothing on the way names.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from secondsight.runtime.files import CACHE, digest, read_json, write_json

PACKAGE = Path(__file__).parents[1]
_UNCOUNTED = tuple(
    f"secondsight.{name}" for name in ("runtime.errors", "runtime.progress", "__version__")
)
# Calls whose text is only ever shown to a person.
_MESSAGES = {"print", "track", "UserError", "reading", "refuse_if_any", "problems.append"}


def code_digest(function: str) -> str:
    """`function` is `module:name` inside the package."""
    dotted = f"secondsight.{function.replace(':', '.')}"
    return _remembered(function, lambda: _digest_of_all_reached(dotted))


def package_digest() -> str:
    return _remembered(
        "package", lambda: digest([_outline(ast.parse(text)) for text in _sources().values()])
    )


def forget() -> None:
    """Read the code anew, to see whether it was edited meanwhile."""
    for remembered in _sources, _memo_folder, _look_up, _read:
        remembered.cache_clear()


@cache
def _sources() -> dict[Path, str]:
    """Read at one moment, so that an edit meanwhile cannot mislabel a remembered digest."""
    return {path: path.read_text("utf-8-sig") for path in sorted(PACKAGE.rglob("*.py"))}


@cache
def _memo_folder() -> Path:
    named = {path.relative_to(PACKAGE).as_posix(): text for path, text in _sources().items()}
    return CACHE / "digests" / digest(named)


def _remembered(name: str, compute: Callable[[], str]) -> str:
    """Parsing the package would cost every job a third of a second."""
    memo = _memo_folder() / digest(name)
    with suppress(OSError, ValueError):
        return read_json(memo)
    found = compute()
    with suppress(OSError):
        write_json(memo, found)
    return found


def _digest_of_all_reached(first: str) -> str:
    names, seen, reached = [first], set[str](), set[str]()
    while names:
        if (name := names.pop()) not in seen and not name.startswith(_UNCOUNTED):
            seen.add(name)
            outlines, used = _look_up(name)
            reached |= outlines
            names += used
    return digest(sorted(reached))


@cache
def _look_up(dotted: str) -> tuple[set[str], list[str]]:
    """The digests of what a dotted name stands for, and the dotted names that this uses."""
    parts = dotted.split(".")
    if parts[0] != "secondsight":
        return {dotted}, []
    length = next(n for n in range(len(parts), 0, -1) if _source(parts[:n]) in _sources())
    name, rest = ".".join(parts[:length]), parts[length:]
    module = _read(name)
    # A module that is handed around whole may have any of its names used.
    wanted = rest[:1] or [*module.definitions, *module.imports]
    nodes = module.effects + [node for each in wanted for node in module.definitions[each]]
    used = [".".join([origin, *rest[1:]]) for each in wanted for origin in module.imports[each]]
    used += [f"{origin}.{each}" for origin in module.imports["*"] for each in wanted]
    for first, *others in (chain for node in nodes for chain in _chains(node)):
        if module.definitions[first] or module.imports[first] or module.imports["*"]:
            used.append(".".join([name, first, *others]))
    return {digest(_outline(node)) for node in nodes}, used


class _Module:
    def __init__(self, name: str) -> None:
        path = _source(name.split("."))
        tree = ast.parse(_sources()[path])
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        self.imports = defaultdict[str, list[str]](list)
        self.definitions = defaultdict[str, list[ast.stmt]](list)
        self.effects: list[ast.stmt] = []
        """What runs on import, and so counts for every name of the module."""
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for each in node.names:
                    whole = origin if each.name == "*" else f"{origin}.{each.name}"
                    self.imports[each.asname or each.name].append(whole)
            elif isinstance(node, ast.Import):
                for each in node.names:
                    bound = each.asname or each.name.partition(".")[0]
                    self.imports[bound].append(each.name if each.asname else bound)
        for node in filter(_counts, tree.body):
            match node:
                case (
                    ast.FunctionDef(name=defined)
                    | ast.ClassDef(name=defined)
                    | ast.Assign(targets=[ast.Name(id=defined)])
                    | ast.AnnAssign(target=ast.Name(id=defined))
                ) if not self._registers(node):
                    self.definitions[defined].append(node)
                case _:
                    self.effects.append(node)

    def _registers(self, node: ast.stmt) -> bool:
        """A decorator of our own may put a definition where it is used without being named."""
        decorators = getattr(node, "decorator_list", [])
        return any(
            self.definitions[first] or any("secondsight" in each for each in self.imports[first])
            for decorator in decorators
            for first, *_ in _chains(getattr(decorator, "func", decorator))
        )


_read = cache(_Module)


def _source(parts: list[str]) -> Path:
    path = PACKAGE.joinpath(*parts[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _chains(node: ast.AST) -> Iterator[list[str]]:
    """Each `a.b.c` that a node uses."""
    root, attributes = node, list[str]()
    while isinstance(root, ast.Attribute):
        attributes.insert(0, root.attr)
        root = root.value
    if isinstance(root, ast.Name):
        yield [root.id, *attributes]
        return
    for _, value in _fields(root):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _chains(child)


def _outline(node: Any) -> Any:
    if isinstance(node, list):
        return [_outline(child) for child in node]
    if not isinstance(node, ast.AST):
        return repr(node)
    return [type(node).__name__, {name: _outline(value) for name, value in _fields(node)}]


def _fields(node: ast.AST) -> list[tuple[str, Any]]:
    """Those that can change a result. Empty ones go too, since each Python version adds some."""
    if isinstance(node, ast.Raise):
        return []
    fields = {
        name: list(filter(_counts, value)) if isinstance(value, list) else value
        for name, value in ast.iter_fields(node)
    }
    if isinstance(node, ast.Call) and ast.unparse(node.func) in _MESSAGES:
        is_to_file = any(keyword.arg == "file" for keyword in node.keywords)
        if not is_to_file:
            fields["args"] = [each for each in node.args if not _is_text(each)]
    return [(name, value) for name, value in fields.items() if value not in (None, [])]


def _counts(node: Any) -> bool:
    is_docstring = isinstance(node, ast.Expr) and _is_text(node.value)
    return not is_docstring and not isinstance(node, ast.Import | ast.ImportFrom)


def _is_text(node: ast.expr) -> bool:
    is_literal = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_literal or isinstance(node, ast.JoinedStr)
