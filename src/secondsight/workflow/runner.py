"""Run one job: a function of the package, with its arguments as YAML on standard input."""

import argparse
import importlib
import inspect
import io
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import ExitStack, redirect_stdout
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock
from pydantic import validate_call

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import CACHE, digest, replacing
from secondsight.runtime.startup import spare_the_collector
from secondsight.workflow.call import DISK_FULL, ERROR, NOTE, Call, paths_in
from secondsight.workflow.cards import on_a_card

if TYPE_CHECKING:
    from secondsight.workflow.step import File, Job

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def build(files: Iterable["File"]) -> list["Job"]:
    """Bring files of the plan up to date in this process, as for a debugger. Gives what ran."""
    from secondsight.workflow.step import jobs_behind  # a job's process needs no plan

    jobs = jobs_behind(files)
    graph = {job: [file.job for file in job.inputs] for job in sorted(jobs, key=str)}
    order = TopologicalSorter(graph).static_order()
    return [job for job in order if run(job.call, force=bool(job.arguments.overdue))]


def run(call: Call, force: bool = False, cards: list[str] | None = None) -> bool:
    """False if the outputs hold after all, as when the jobs before gave the same bytes."""
    # The lock outlasts a Snakemake that was killed while its job lives on.
    with FileLock(CACHE / "locks" / call.name):
        if not force and not call.outdated():
            print(f"{call.files[0]} still holds, so it is kept.", file=sys.stderr)
            return False
        with on_a_card(cards):
            _compute(call, force)
        return True


def _compute(call: Call, force: bool) -> None:
    origin = call.origin()
    module, _, name = call.function.partition(":")
    function = getattr(importlib.import_module(f"secondsight.{module}"), name)
    precision = None
    if "torch" in sys.modules:
        from secondsight.runtime import hardware

        hardware.tune()
        precision = str(hardware.compute_dtype())
    checkpoints = CACHE / "checkpoints" / call.name
    offered = {"checkpoint": checkpoints / f"{digest(origin, precision)}.pt", "refresh": force}
    arguments: dict[str, Any] = call.inputs | call.settings | call.hints
    arguments |= {
        key: offered[key] for key in offered.keys() & inspect.signature(function).parameters
    }
    for path in call.files:
        for abandoned in path.parent.glob(f".partial-*-{path.name}"):
            abandoned.unlink()
    with ExitStack() as stack:
        scratch = {str(path): str(stack.enter_context(replacing(path))) for path in call.files}
        outputs = {
            name: scratch[each] if isinstance(each, str) else [scratch[path] for path in each]
            for name, each in call.outputs.items()
        }
        validate_call(function)(**arguments, **outputs)
        call.write_receipt(origin, paths_in(outputs))
    for checkpoint in checkpoints.glob("*"):
        checkpoint.unlink()


class _Notes(io.TextIOBase):
    """Standard output, with each line marked as a note."""

    pending = ""

    def write(self, text: str) -> int:
        *lines, self.pending = (self.pending + text).split("\n")
        sys.stderr.writelines(f"\n{NOTE}{line}\n" for line in lines if line)
        return len(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("function", help="module:function inside the package")
    parser.add_argument("--threads")
    parser.add_argument("--cards", nargs="*", help="take one of these GPUs; with none, the CPU")
    parser.add_argument("--force", action="store_true", help="compute even if the receipt holds")
    options = parser.parse_args()
    if options.threads:
        os.environ.update(dict.fromkeys(_THREAD_LIMITS, options.threads))
    spare_the_collector()
    try:
        with redirect_stdout(_Notes()):
            run(Call(options.function, **yaml.safe_load(sys.stdin)), options.force, options.cards)
    except Exception as error:
        message = str(error)
        if "No space left on device" in message:
            message = DISK_FULL
        elif not isinstance(error, UserError | OSError):
            message = traceback.format_exc()
        print(f"\n{ERROR}{message}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # all is written, and unloading torch would take another quarter of a second
