"""The time left for a whole run, from the jobs that have ended and the pace of those that run."""

import csv
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import fmean, median

from secondsight.workflow.step import Job

Running = list[tuple[str, float, float]]
"""Each running job's rule, its seconds so far, and the share of it that is done."""


class Forecast:
    def __init__(self, counts: Mapping[str, int], due: Iterable[Job], logs: Path) -> None:
        self.waiting, self.done = Counter(counts), 0
        self.started = time.monotonic()
        self.seconds = defaultdict[str, list[float]](list)
        self.earlier = {rule: _benchmarks(logs, rule) for rule in counts}
        self.steps = {
            job.step.name: steps
            for job in due
            if job.step.name in counts and (steps := _steps(job))
        }

    def finished(self, rule: str, seconds: float) -> None:
        self.waiting[rule] -= 1
        self.done += 1
        self.seconds[rule].append(seconds)

    def left(self, running: Running, guess: Callable[..., float] = median) -> float:
        """In seconds. A rule that nothing is known of gets a `guess` from the others' times."""
        expected = self._expected(running)
        usual = guess(expected.values() or [0])
        work = sum(expected.get(rule, usual) * count for rule, count in self.waiting.items())
        for rule, spent, share in running:
            counted = expected.get(rule, usual)
            work += (spent / share if share else max(spent, counted)) - spent - counted
        busy = sum(map(sum, self.seconds.values())) + sum(spent for _, spent, _ in running)
        side_by_side = max(1, busy / (time.monotonic() - self.started))
        return work / side_by_side

    def in_words(self, running: Running) -> str | None:
        """The first jobs are the quickest, so until a training is timed this is a lower bound."""
        expected = self._expected(running)
        is_bound = self.steps.keys() - expected.keys() or len(expected) < len(self.waiting) / 2
        seconds = self.left(running, min if is_bound else median)
        if seconds < 60:
            return None if is_bound else "under a minute"
        amount = f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
        return f"{'at least' if is_bound else 'about'} {amount}"

    def _expected(self, running: Running) -> dict[str, float]:
        """The seconds that a job takes, for each rule of which something is known."""
        paced = {rule: [spent / share] for rule, spent, share in running if share}
        known = {
            rule: fmean(times)
            for rule in self.waiting
            if (times := self.seconds[rule] or paced.get(rule) or self.earlier[rule])
        }
        # A training that has not been timed yet goes at the others' pace a step.
        paces = [known[rule] / steps for rule, steps in self.steps.items() if rule in known]
        return {rule: steps * fmean(paces) for rule, steps in self.steps.items() if paces} | known


def _steps(job: Job) -> int | None:
    blocks = (each for each in job.call.settings.values() if isinstance(each, dict))
    return next((block["steps"] for block in blocks if "steps" in block), None)


def _benchmarks(logs: Path, rule: str) -> list[float]:
    """The seconds that this rule's jobs took in earlier runs."""
    files = [*logs.glob(f"{rule}.tsv"), *logs.glob(f"{rule}/**/*.tsv")]
    tables = (csv.DictReader(path.read_text().splitlines(), delimiter="\t") for path in files)
    return [float(row["s"]) for table in tables for row in table]
