"""`python -m benchmarks [WORD...]` times the cases whose names hold one of the words, or all."""

import json
import subprocess
import sys

from benchmarks import covariance, ensemble, segmentation, self_training
from benchmarks.harness import SIDES, machine_rates, measure
from secondsight.runtime import hardware

TOLERANCE = 0.05
WHOLE = ((480, 640), 8) if hardware.device().type == "cuda" else ((240, 320), 4)
CASES = {
    **{
        f"covariance, d = {channels}, n = {side**2}": covariance.case(channels, side)
        for channels, side in ((256, 14), (256, 28), (256, 7), (64, 14), (512, 14))
    },
    "full-size ensemble step": ensemble.CASE,
    "self-training: a frame labelled, and a step": self_training.CASE,
    "AdapNet++ step": segmentation.adapnet_case("rgb", *WHOLE),
    "SSMA step": segmentation.adapnet_case("rgbd", *WHOLE),
}


def in_own_process(name: str, side: str) -> dict[str, float]:
    """So that one side's memory is not the next one's."""
    command = [sys.executable, "-m", "benchmarks", "--one", name, side]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def cell(result: dict[str, float], ours: float) -> str:
    time = f"{result['seconds'] * 1e3:,.0f} ± {result['spread'] * 1e3:.0f} ms"
    ratio = "" if result["seconds"] == ours else f": **{result['seconds'] / ours:.1f}×**"
    return f"{time}, {result['bytes'] / 1e9:.1f} GB{ratio}"


def report(names: list[str]) -> None:
    print(", ".join(f"{key} {value}" for key, value in hardware.describe().items()))
    products, memory = machine_rates()
    print(
        f"{products / 1e9:,.0f} GFLOP/s in matrix products, {memory / 1e9:,.0f} GB/s from memory\n"
    )
    print(f"| work | {' | '.join(SIDES)} | images/s | of the product rate | results differ by |")
    print("|---" * (len(SIDES) + 4) + "|")
    for name in names:
        difference = CASES[name].disagreement()
        if not difference < TOLERANCE:
            sys.exit(f"{name}: the two sides' results differ by {difference:.1%}.")
        results = {side: in_own_process(name, side) for side in CASES[name].sides()}
        ours = results["ours"]["seconds"]
        cells = [name, *(cell(results[side], ours) if side in results else "" for side in SIDES)]
        reached = results["ours"]["operations"] / ours / products
        cells += [f"{CASES[name].images / ours:,.1f}", f"{reached:.0%}", f"{difference:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if sys.argv[1:2] == ["--one"]:
    print(json.dumps(measure(CASES[sys.argv[2]], sys.argv[3])))
else:
    report([name for name in CASES if any(word in name for word in sys.argv[1:] or [""])])
