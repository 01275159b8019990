"""The time left for a whole run, from the jobs that have ended and the pace of those that run."""

import csv
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean, median

from secondsight.workflow.step import Job


class Forecast:
    def __init__(self, counts: Mapping[str, int], due: Iterable[Job], logs: Path) -> None:
        self.waiting, self.done = Counter(counts), 0
        self.started = time.monotonic()
        self.seconds = defaultdict[str, list[float]](list)
        self.earlier = {rule: _benchmarks(logs, rule) for rule in counts}
        self.steps = {job.step.name: steps for job in due if (steps := _steps(job))}

    def finished(self, rule: str, seconds: float) -> None:
        self.waiting[rule] -= 1
        self.done += 1
        self.seconds[rule].append(seconds)

    def left(self, running: list[tuple[str, float, float]]) -> float | None:
        """`running` has each such job's rule, its seconds so far, and the share that is done."""
        paced = {rule: [spent / share] for rule, spent, share in running if share}
        known = {
            rule: fmean(times)
            for rule in self.waiting
            if (times := self.seconds[rule] or paced.get(rule) or self.earlier[rule])
        }
        if not known:
            return None
        # A training that has not been timed yet goes at the others' pace a step.
        paces = [known[rule] / steps for rule, steps in self.steps.items() if rule in known]
        usual = median(known.values())
        expected = {rule: steps * fmean(paces) for rule, steps in self.steps.items() if paces}
        expected = dict.fromkeys(self.waiting, usual) | expected | known
        work = sum(expected[rule] * count for rule, count in self.waiting.items())
        for rule, spent, share in running:
            whole = spent / share if share else max(spent, expected[rule])
            work += whole - spent - expected[rule]
        busy = sum(map(sum, self.seconds.values())) + sum(spent for _, spent, _ in running)
        side_by_side = max(1, busy / (time.monotonic() - self.started))
        return work / side_by_side


def in_words(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"


def _steps(job: Job) -> int | None:
    blocks = (each for each in job.call.settings.values() if isinstance(each, dict))
    return next((block["steps"] for block in blocks if "steps" in block), None)


def _benchmarks(logs: Path, rule: str) -> list[float]:
    """The seconds that this rule's jobs took in earlier runs."""
    files = [*logs.glob(f"{rule}.tsv"), *logs.glob(f"{rule}/**/*.tsv")]
    tables = (csv.DictReader(path.read_text().splitlines(), delimiter="\t") for path in files)
    return [float(row["s"]) for table in tables for row in table]
