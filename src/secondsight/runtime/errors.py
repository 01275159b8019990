"""Errors that the user can mend. They are shown as a message, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """A bad file or setting. The message names it."""


def listing(heading: str, problems: Iterable[str]) -> str:
    return "\n  - ".join([heading, *problems])


def refuse_if_any(heading: str, problems: list[str]) -> None:
    if problems:
        raise UserError(listing(heading, problems))


@contextmanager
def reading(name: object, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file."""
    try:
        yield
    except failures as error:
        if isinstance(error, UserError) and UserError not in failures:
            raise
        raise UserError(f"{name} cannot be read: {error}") from error


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    """Add an error to `problems` and go on, so that one message can list every faulty file."""
    try:
        yield
    except UserError as error:
        problems.append(str(error))


def require_format(path: Path, found: int, known: int) -> None:
    if found > known:
        raise UserError(
            f"{path} has format version {found}, and this release reads up to {known}. "
            "Upgrade secondsight."
        )
