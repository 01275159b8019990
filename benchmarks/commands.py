"""Time whole commands, as their user waits for them."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OURS = Path(sys.executable).parent
"""The folder of this checkout's `secondsight` and `snakemake`."""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.wall + other.wall, self.cpu + other.cpu)


def timed(*command: object, cwd: Path | None = None, **variables: str) -> Timing:
    """A command's output is shown only if it fails."""
    words = [str(word) for word in command]
    path = {"PATH": f"{Path(words[0]).parent}{os.pathsep}{os.environ['PATH']}"}
    started, before = time.perf_counter(), os.times()
    done = subprocess.run(
        words, cwd=cwd, env=os.environ | path | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    after = os.times()
    cpu = after.children_user + after.children_system
    return Timing(
        time.perf_counter() - started, cpu - before.children_user - before.children_system
    )
