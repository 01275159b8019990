"""Run `snakemake ARGUMENT...` in the current folder, and list each rule's time and memory.

The memory is the job's own, without the stores and features that it maps from disk.
"""

import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

INTERVAL = 0.2


def main(arguments: list[str]) -> int:
    started, run = time.monotonic(), psutil.Popen([sys.executable, "-m", "snakemake", *arguments])
    seconds, peaks, jobs = defaultdict(float), defaultdict(int), defaultdict(set)
    while run.poll() is None:
        before = time.monotonic()
        time.sleep(INTERVAL)
        for process in run.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                command, memory = process.cmdline(), process.memory_info()
                if command[-2:-1] == ["secondsight.workflow.runner"]:
                    rule = Path(command[-1]).parts[2].removesuffix(".log")
                    seconds[rule] += time.monotonic() - before
                    peaks[rule] = max(peaks[rule], memory.rss - memory.shared)
                    jobs[rule].add(command[-1])
    print("| rule | jobs | seconds in all | GB at most |\n|---|--:|--:|--:|")
    for rule in sorted(seconds, key=seconds.get, reverse=True):
        print(f"| {rule} | {len(jobs[rule])} | {seconds[rule]:.0f} | {peaks[rule] / 1e9:.1f} |")
    print(f"The run took {time.monotonic() - started:.0f} s.")
    return run.returncode


sys.exit(main(sys.argv[1:]))
