"""The rows of a study: a task's settings, each with one change."""

from collections.abc import Set
from typing import TypeVar

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest
from secondsight.settings.base import Section
from secondsight.settings.params import suggest, vary
from secondsight.settings.run import Task
from secondsight.workflow.step import Run

Varied = TypeVar("Varied", bound=Section)


def study_rows(
    run: Run, task: Task, section: Varied, studied: Set[str]
) -> dict[str, tuple[str, Varied]]:
    """Name in paths → the row's label and settings. Only the `studied` keys may differ."""
    rows = {}
    for label, changes in getattr(run.settings.studies, task).items():
        where = f"studies.{task}.{label}"
        for key in changes.keys() - studied:
            raise UserError(f"{where}: a study cannot vary `{key}`.{suggest(key, sorted(studied))}")
        # Named by what it changes, so that a new label retrains nothing.
        rows[f"study-{digest(changes)[:8]}"] = label, vary(section, changes, where)
    return rows
