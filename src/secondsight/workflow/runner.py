"""Run one job: `python -m secondsight.workflow.runner LOG` reads it from beside its log."""

import importlib
import inspect
import os
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import validate_call

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import CACHE, digest, read_json, replacing
from secondsight.runtime.startup import spare_the_collector
from secondsight.workflow.job import Job, paths_in


def run(job: Job, cards: list[str] | None) -> None:
    # The lock outlasts a Snakemake that was killed while its job lives on.
    with FileLock(CACHE / "locks" / job.name):
        if job.restore():
            print(f"{job.files[0]} still holds, so it is kept.")
        else:
            with _on_a_card(cards):
                _compute(job)
        job.release()


def _compute(job: Job) -> None:
    origin = job.origin()
    step = getattr(importlib.import_module(job.module), job.step.partition(":")[2])
    precision = None
    if "torch" in sys.modules:
        from secondsight.runtime import hardware

        hardware.tune()
        precision = str(hardware.compute_dtype())
    arguments: dict[str, Any] = job.inputs | job.settings | job.hints
    checkpoints = CACHE / "checkpoints" / job.name
    if "checkpoint" in inspect.signature(step).parameters:
        arguments["checkpoint"] = checkpoints / f"{digest(origin, precision)}.pt"
    for path in job.files:
        for abandoned in path.parent.glob(f".partial-*-{path.name}"):
            abandoned.unlink()
    with ExitStack() as stack:
        scratch = {str(path): str(stack.enter_context(replacing(path))) for path in job.files}
        outputs = {
            name: scratch[each] if isinstance(each, str) else [scratch[path] for path in each]
            for name, each in job.outputs.items()
        }
        validate_call(step)(**arguments, **outputs)
        job.write_receipt(origin, paths_in(outputs))
    for checkpoint in checkpoints.glob("*"):
        checkpoint.unlink()


@contextmanager
def _on_a_card(cards: list[str] | None) -> Iterator[None]:
    """Show the job one GPU that no other job has, or none. With None, a scheduler has chosen."""
    if not cards:
        if cards is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield
        return
    while True:
        for card in cards:
            lock = FileLock(CACHE / "locks" / f"gpu-{digest(socket.gethostname(), card)}")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            os.environ["CUDA_VISIBLE_DEVICES"] = card
            try:
                yield
            finally:
                lock.release()
            return
        time.sleep(1)


def main(log: Path) -> int:
    spare_the_collector()
    order = read_json(log.with_suffix(".json"))
    try:
        run(Job(**order["job"]), order["cards"])
    except Exception as error:
        message = str(error)
        if "No space left on device" in message:
            message = "The disk is full. Free some and run the same command: finished work is kept."
        elif not isinstance(error, UserError | OSError):
            message = traceback.format_exc()
        print(message)
        # Repeated when the run ends, below Snakemake's own account of the failure.
        with suppress(OSError):
            log.with_suffix(".error").write_text(message, "utf-8", "backslashreplace")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
