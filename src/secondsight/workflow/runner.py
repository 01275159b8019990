"""Run one job: a function of the package, with its arguments as YAML on standard input."""

import importlib
import inspect
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import yaml
from filelock import FileLock, Timeout
from pydantic import validate_call

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import CACHE, digest, replacing
from secondsight.runtime.startup import spare_the_collector
from secondsight.workflow.call import Call, paths_in


def run(job: Call, cards: list[str] | None, force: bool) -> None:
    # The lock outlasts a Snakemake that was killed while its job lives on.
    with FileLock(CACHE / "locks" / job.name):
        if not force and not job.outdated():
            print(f"{job.files[0]} still holds, so it is kept.")
            return
        with _on_a_card(cards):
            _compute(job, force)


def _compute(job: Call, force: bool) -> None:
    origin = job.origin()
    step = getattr(importlib.import_module(job.module), job.function.partition(":")[2])
    precision = None
    if "torch" in sys.modules:
        from secondsight.runtime import hardware

        hardware.tune()
        precision = str(hardware.compute_dtype())
    arguments: dict[str, Any] = job.inputs | job.settings | job.hints
    if "refresh" in inspect.signature(step).parameters:
        arguments["refresh"] = force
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


def main() -> int:
    spare_the_collector()
    job = Call(sys.argv[1], **yaml.safe_load(sys.stdin))
    try:
        run(job, None, "--force" in sys.argv)
    except (UserError, OSError) as error:
        print(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
