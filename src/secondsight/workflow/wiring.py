"""Tell Snakemake what the plan and the receipts say, in terms that any Snakefile may use.

Snakemake compares file times, and receipts compare contents. So a job whose receipt holds takes
as `ancient` each input that merely looks newer, and an outdated job takes a file that has just
been written.
"""

import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml
from snakemake.io import ancient
from snakemake.ioflags import update
from snakemake.logging import logger

from secondsight.runtime.files import write_json
from secondsight.workflow.step import Job, Run, Step

OUTDATED = Path(".snakemake/receipt-is-outdated")
_FORCED = "SECONDSIGHT_FORCED"


class Freshness:
    """Which jobs must run, and why."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.reason = cache(self._reason)
        if workflow.is_main_process:
            write_json(OUTDATED, time.time_ns())  # new content, since Snakemake compares that too
            # A cluster's job is always started with --force, so it inherits what the user asked.
            os.environ[_FORCED] = json.dumps(_forced_names(workflow.dag_settings))
        self._forced = set(json.loads(os.environ.get(_FORCED, "[]")))

    def is_forced(self, job: Job) -> bool:
        """Whether -f, -F or -R name this job, or one that it follows from."""
        return bool(self._forced) and any(
            self._forced & {"*", each.step.name, *map(str, each.call.files)}
            for each in (job, *job.ancestors())
        )

    def inputs(self, job: Job) -> list[str]:
        made_by_rules = {str(file) for rule in self.workflow.rules for file in rule.output}
        files = [*map(str, job.inputs), *(path for path in job.call.watch if path in made_by_rules)]
        if not self.workflow.is_main_process:
            return [ancient(file) for file in files]  # the process that submitted it has decided
        written = [path.lstat().st_mtime for path in job.call.files if path.exists()]
        if self.reason(job):
            if written and min(written) >= OUTDATED.stat().st_mtime:  # dated in the future
                os.utime(next(filter(Path.exists, job.call.files)), (1, 1))
            return [*files, str(OUTDATED)]
        return [*map(ancient, files), ancient(str(OUTDATED))]

    def _reason(self, job: Job) -> str | None:
        if self.is_forced(job) or any(self.reason(file.job) for file in job.inputs):
            return "it follows from a job that runs"
        reason = job.call.outdated()
        if reason and reason != "it is missing":
            logger.info(f"{job.call.files[0]} is out of date: {reason}.")
        return reason


@dataclass
class Wiring:
    """The parts of a rule that come from its step."""

    step: Step
    run: Run
    freshness: Freshness

    @property
    def input(self) -> Callable[[Any], list[str]]:
        return lambda wildcards: self.freshness.inputs(self._job(wildcards))

    @cached_property
    def output(self) -> dict[str, Any]:
        """Flagged so that Snakemake leaves the old files until the new ones replace them."""
        return {name: update(paths) for name, paths in self.step.outputs(self.run).items()}

    @property
    def call(self) -> Callable[[Any, Any], str]:
        """The function's name, and its arguments as a here-document."""

        # Snakemake keeps no record of a param that takes `output`, which leaves it to the receipt.
        def written_out(wildcards: Any, output: Any) -> str:
            job = self._job(wildcards)
            arguments = {key: value for key, value in asdict(job.call).items() if value}
            function = arguments.pop("function")
            text = yaml.safe_dump(arguments, default_flow_style=None, sort_keys=False, width=100)
            force = " --force" if self.freshness.is_forced(job) else ""
            return f"{function}{force} <<'END'\n{text}END"

        return written_out

    def _job(self, wildcards: Any) -> Job:
        return self.step(self.run, **dict(wildcards.items()))


def _forced_names(asked: Any) -> list[str]:
    if asked is None:
        return []
    targets = asked.targets if asked.forcetargets else ()
    names = [os.path.normpath(name) for name in (*asked.forcerun, *targets)]
    return ["*"] if asked.forceall else names
