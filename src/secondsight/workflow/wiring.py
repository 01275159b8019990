"""Tell Snakemake what the plan and the receipts say, in terms that any Snakefile may use.

Snakemake compares file times, and receipts compare contents. So a job whose receipt holds takes
as `ancient` each input that merely looks newer, and an outdated job depends on a file that has
just been written.
"""

import json
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NoReturn

import yaml
from snakemake.io import ancient, strip_wildcard_constraints
from snakemake.ioflags import update
from snakemake.logging import logger

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import write_json
from secondsight.workflow.call import MISSING
from secondsight.workflow.machine import Machine
from secondsight.workflow.step import Job, Run, Step

JUST_WRITTEN = Path(".snakemake/outdated-receipt")
_FORCED = "SECONDSIGHT_FORCED"


class Freshness:
    """Which jobs must run, and why."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.due: set[Job] = set()
        self.must_run = cache(self._must_run)
        if workflow.is_main_process:
            write_json(JUST_WRITTEN, time.time_ns())  # Snakemake compares small files' bytes too

    def is_forced(self, job: Job) -> bool:
        """Whether -f, -F or -R name this job, or one that it follows from."""
        return bool(self._forced) and any(
            self._forced & {"*", each.step.name, *map(str, each.call.files)}
            for each in (job, *job.ancestors())
        )

    def inputs(self, job: Job) -> list[str]:
        own = [*dict.fromkeys(map(str, job.inputs))]
        users = [path for path in job.call.watch if path in self._outputs and path not in own]
        if not self.workflow.is_main_process:  # the process that submitted the job has decided
            return [ancient(path) for path in own + users]
        if self.must_run(job):
            self.due.add(job)
            for path in filter(Path.exists, job.call.files):
                if _modified(path) >= _modified(JUST_WRITTEN):  # dated in the future
                    os.utime(path, (1, 1))
            return [*own, *users, str(JUST_WRITTEN)]
        # The others stay plain, so that a rerun of a user's rule is passed on as usual.
        oldest = min(map(_modified, job.call.files + self._benchmarks(job)))
        return [
            ancient(path) if _modified(Path(path)) > oldest else path
            for path in (*own, *users, str(JUST_WRITTEN))
        ]

    def _must_run(self, job: Job) -> bool:
        if self.is_forced(job) or any(self.must_run(file.job) for file in job.inputs):
            return True
        reason = job.call.outdated() or job.arguments.overdue
        if reason and reason != MISSING:
            logger.info(f"{job.call.files[0]} is out of date: {reason}.")
        return bool(reason)

    def _benchmarks(self, job: Job) -> list[Path]:
        """Snakemake counts a benchmark among the outputs whose times it compares."""
        rules = [rule for rule in self.workflow.rules if rule.name == job.step.name]
        patterns = [strip_wildcard_constraints(rule.benchmark) for rule in rules if rule.benchmark]
        return [*filter(Path.exists, (Path(each.format(**job.wildcards)) for each in patterns))]

    @cached_property
    def _forced(self) -> set[str]:
        # A cluster's job is always started with --force, so it inherits what the user asked for.
        if self.workflow.is_main_process:
            os.environ[_FORCED] = json.dumps(_forced_names(self.workflow.dag_settings))
        return set(json.loads(os.environ.get(_FORCED, "[]")))

    @cached_property
    def _outputs(self) -> set[str]:
        return {str(file) for rule in self.workflow.rules for file in rule.output}


@dataclass
class Wiring:
    """The parts of a rule that come from its step."""

    step: Step
    run: Run
    freshness: Freshness
    machine: Machine

    @property
    def input(self) -> Callable[[Any], list[str]]:
        def listed(wildcards: Any) -> list[str]:
            with stopping_on_user_errors():
                return self.freshness.inputs(self._job(wildcards))

        return listed

    @property
    def output(self) -> dict[str, Any]:
        """Flagged so that Snakemake leaves the old files until the new ones replace them."""
        return {name: update(paths) for name, paths in self.step.outputs(self.run).items()}

    @property
    def call(self) -> Callable[[Any, int, Any], str]:
        """The function's name and the runner's options, with the arguments as a here-document."""

        # Snakemake keeps no record of a param that takes `threads`, which leaves it to the receipt.
        def written_out(wildcards: Any, threads: int, resources: Any) -> str:
            job = self._job(wildcards)
            arguments = {key: value for key, value in asdict(job.call).items() if value}
            words = [
                arguments.pop("function"),
                *self.machine.options(threads, resources.get("gpu")),
            ]
            if self.freshness.is_forced(job) or job.arguments.overdue:
                words.append("--force")
            text = yaml.safe_dump(arguments, default_flow_style=None, sort_keys=False, width=100)
            return f"{shlex.join(words)} <<'END'\n{text}END"

        return written_out

    def _job(self, wildcards: Any) -> Job:
        return self.step(self.run, **dict(wildcards.items()))


def stop(message: object) -> NoReturn:
    """End with the message alone; Snakemake would wrap an exception in a traceback."""
    print(f"Error: {message}", file=sys.stderr, flush=True)
    os._exit(1)


@contextmanager
def stopping_on_user_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        stop(error)


def _modified(path: Path) -> float:
    """The latest of the times that Snakemake may take for a file, a link or a folder."""
    candidates = (path, path.resolve(), path / ".snakemake_timestamp")
    return max((each.lstat().st_mtime for each in candidates if os.path.lexists(each)), default=0)


def _forced_names(asked: Any) -> list[str]:
    if asked.forceall:
        return ["*"]
    targets = asked.targets if asked.forcetargets else ()
    return [os.path.relpath(name) for name in (*asked.forcerun, *targets)]
