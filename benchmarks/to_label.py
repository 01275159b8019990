"""Ranked frames against random ones: `python -m benchmarks.to_label SEED...`

Run it in a project whose pool has hidden labels. For each seed, 20 frames of the pool get theirs
back, and the RGB teacher is trained again.
"""

import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from secondsight.models.segmenter import Segmenter
from secondsight.runtime.files import read_json, write_json
from secondsight.scoring.intervals import estimate
from secondsight.scoring.records import Record
from secondsight.segmentation import review
from secondsight.segmentation.frames import Parts
from secondsight.settings import params
from secondsight.workflow import runner
from secondsight.workflow.plan import arms, segmenters
from secondsight.workflow.step import Run

ADDED = 20


def ranked(run: Run, seed: int, pool: list) -> list:
    last = segmenters.exports(run)
    models = [segmenters.training(run, seed, last[arm])["model"] for arm in ("rgb", "rgbd")]
    runner.build(models)
    files = arms.frames(run, ["train"], "rgbd")
    parts = Parts(**{key: list(map(Path, each)) for key, each in files.items()})
    heads = [Segmenter.load_head(Path(model)) for model in models]
    _, doubt = review.compare(parts, pool, heads)
    return [pool[row] for row, _ in review.worth_labelling(doubt, review.looks(parts, pool))]


def retrained(run: Run, seed: int, added: list, scratch: Path) -> pd.DataFrame:
    train = segmenters.train_supervised(run, seed, "rgb").call
    score = segmenters.score_segmenter(run, seed, "rgb/round0").call
    split, files = (
        read_json(Path(train.inputs["split"])),
        {name: str(scratch / name) for name in ("split", "model", "curve", "result")},
    )
    write_json(Path(files["split"]), split | {"labelled": split["labelled"] + added})
    for call, given in (train, "split"), (score, "model"):
        outputs = {name: files[name] for name in call.outputs}
        runner.run(replace(call, inputs=call.inputs | {given: files[given]}, outputs=outputs))
    return Record.load(Path(files["result"])).table(seed)


def main(seeds: list[int]) -> None:
    run, tables = Run(params.load(Path("params.yaml"))), {"ranked": [], "random": []}
    for seed in seeds:
        runner.build([segmenters.score_segmenter(run, seed, "rgb/round0")["result"]])
        split = segmenters.train_supervised(run, seed, "rgb").call.inputs["split"]
        pool = read_json(Path(split))["pool"]
        picks = {
            "ranked": ranked(run, seed, pool),
            "random": random.Random(seed).sample(pool, ADDED),
        }
        for name, picked in picks.items():
            with tempfile.TemporaryDirectory() as scratch:
                tables[name].append(retrained(run, seed, picked[:ADDED], Path(scratch)))
    ours, chance = (estimate(pd.concat(each), "miou") for each in tables.values())
    gain = ours - chance
    print(f"ranked {ours.mean:.2f}, random {chance.mean:.2f}: {gain.mean:+.2f} {gain.interval}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]])
