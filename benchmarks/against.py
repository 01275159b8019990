"""Time this checkout against another, whose commands are in the folder BIN.

    python -m benchmarks.against predict BIN THEIR_MODEL OUR_MODEL -- RGB [--depth DEPTH]
    python -m benchmarks.against run BIN FOLDER -- --segmentation DATA [OPTION...]

`predict` takes turns, and gives medians, start-up included. `run` times `init` and Snakemake, and
leaves both projects in FOLDER, so that their tables can be compared.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import OURS, Timing, timed


def predict(asked: argparse.Namespace) -> tuple[list[Timing], list[Timing]]:
    theirs, ours = [], []
    for _ in range(asked.repeats):
        for times, commands, model in (theirs, asked.bin, asked.theirs), (ours, OURS, asked.ours):
            with tempfile.TemporaryDirectory() as out:
                command = commands / "secondsight", "predict", model, *asked.arguments
                times.append(timed(*command, "--out", out))
    return theirs, ours


def run(asked: argparse.Namespace) -> tuple[list[Timing], list[Timing]]:
    config = ["--config", *asked.config] if asked.config else []

    def whole(commands: Path, project: Path) -> list[Timing]:
        start = timed(commands / "secondsight", "init", project, *asked.arguments)
        return [start + timed(commands / "snakemake", "--cores", "all", *config, cwd=project)]

    return whole(asked.bin, asked.folder / "theirs"), whole(OURS, asked.folder / "ours")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    kinds = parser.add_subparsers(required=True)
    for work, paths in (predict, ("bin", "theirs", "ours")), (run, ("bin", "folder")):
        kind = kinds.add_parser(work.__name__)
        kind.set_defaults(work=work)
        for name in paths:
            kind.add_argument(name, type=lambda path: Path(path).absolute())
        kind.add_argument("arguments", nargs="+")
    kinds.choices["predict"].add_argument("--repeats", type=int, default=3)
    kinds.choices["run"].add_argument("--config", action="append", help="KEY=VALUE, for both")
    asked = parser.parse_args()
    sides = asked.work(asked)
    print("| seconds | theirs | ours | ratio |\n|---|--:|--:|--:|")
    for clock in "wall", "cpu":
        theirs, ours = (statistics.median(getattr(t, clock) for t in side) for side in sides)
        print(f"| {clock} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.2f}× |")


main()
