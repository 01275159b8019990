"""What a person sees of a run: what is running, the time left, and what the jobs have to say.

Snakemake's own account still goes to its log file, and to the screen with -p, --verbose or -n.
"""

import logging
import re
import shutil
import sys
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from secondsight.workflow.call import ERROR, NOTE, RUNNER
from secondsight.workflow.forecast import Forecast
from secondsight.workflow.step import STEPS, Job

_BAR = re.compile(r"(\d+)%\|")
_BOOKKEEPING = ("Cannot restore", "Restored previous version")


@dataclass
class _Running:
    rule: str
    label: str
    log: Path | None
    started: float = field(default_factory=time.monotonic)

    def text(self) -> str:
        return self.log.read_text("utf-8", "replace") if self.log and self.log.exists() else ""

    def share_done(self) -> float:
        """From the last progress bar in its log."""
        return int((_BAR.findall(self.text()) or [0])[-1]) / 100


class Console(logging.Filter):
    """Follows the run in Snakemake's log records, and keeps most of them off the screen."""

    def __init__(self, due: Collection[Job], logs: Path) -> None:
        super().__init__()
        self.due, self.logs = due, logs
        self.counts: dict[str, int] = {}
        self.running: dict[int, _Running] = {}
        self.errors: dict[int, str] = {}
        self.said: set[str] = set()
        self.forecast: Forecast | None = None
        self.ended = threading.Event()
        for handler in logger.handlers:
            is_stream = isinstance(handler, logging.StreamHandler)
            if is_stream and not isinstance(handler, logging.FileHandler):
                handler.addFilter(self)

    def start(self) -> None:
        self.forecast = Forecast(self.counts, self.due, self.logs)
        threading.Thread(target=self._keep_showing, daemon=True).start()

    def stop(self) -> None:
        self.ended.set()
        _show()
        for message in dict.fromkeys(self.errors.values()):
            _show(f"\n{message}\n")

    def filter(self, record: logging.LogRecord) -> bool:
        event, facts = getattr(record, "event", None), vars(record)
        if event == LogEvent.RUN_INFO:
            self.counts = {rule: n for rule, n in facts["stats"].items() if rule != "total"}
        elif event == LogEvent.JOB_INFO:
            rule, logs = facts["rule_name"], facts["log"]
            label = " ".join([rule, *(f"{k}={v}" for k, v in facts["wildcards"].items() if v)])
            log = Path(logs[0]) if logs and rule in STEPS else None
            self.running[facts["jobid"]] = _Running(rule, label, log)
        elif event == LogEvent.JOB_FINISHED:
            self._finished(self.running.pop(facts["job_id"], None))
        elif event == LogEvent.JOB_ERROR and self._explain(facts["jobid"]):
            return False
        if record.levelno <= logging.INFO:
            return event is None and self.forecast is None
        text = str(record.msg)
        shown = not text.startswith(_BOOKKEEPING) and RUNNER not in text
        if shown:
            _show()
        return shown

    def _finished(self, job: _Running | None) -> None:
        if job and self.forecast:
            self.forecast.finished(job.rule, time.monotonic() - job.started)
            for note in re.findall(f"^{NOTE}(.*)", job.text(), re.MULTILINE):
                if note not in self.said:
                    self.said.add(note)
                    _show(f"{note}\n")

    def _explain(self, number: int) -> bool:
        """Keep a failed job's own message for the end. False if it left none, as when killed."""
        if job := self.running.pop(number, None):
            _, mark, message = job.text().partition(f"\n{ERROR}")
            if mark:
                self.errors[number] = f"{ERROR}{message.strip()}"
                _show(f"{job.label} failed. Its log is {job.log}.\n")
        return number in self.errors

    def _keep_showing(self) -> None:
        started = due = time.monotonic()
        while not self.ended.wait(1):
            if not self.running:
                continue
            if sys.stderr.isatty():
                _show(self._status()[: shutil.get_terminal_size().columns - 1])
            elif (now := time.monotonic()) >= due:  # in a file, ever more seldom
                due = now + max(30, (now - started) / 4)
                _show(f"{self._status()}\n")

    def _status(self) -> str:
        assert self.forecast
        now = time.monotonic()
        jobs = [(job, job.share_done()) for job in list(self.running.values())]
        left = self.forecast.in_words([(job.rule, now - job.started, share) for job, share in jobs])
        done = f"{self.forecast.done} of {sum(self.counts.values())} jobs done"
        names = ", ".join(job.label + f" {share:.0%}" * bool(share) for job, share in jobs[:3])
        return f"{done}{f', {left} left' if left else ''}: {names}"


def _show(text: str = "") -> None:
    """On a terminal, this takes the place of the status line."""
    print("\r\033[K" * sys.stderr.isatty() + text, end="", file=sys.stderr, flush=True)
