"""What a useless sensor costs: `python -m benchmarks.useless_sensor PROJECT SCRATCH`.

The project's sensor files become noise, a constant, or each other's, in every part alike.
"""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np

import secondsight
from secondsight.runtime.files import read_json
from secondsight.scoring.metrics import mean_iou
from secondsight.scoring.records import Record
from secondsight.settings import params
from secondsight.workflow import runner
from secondsight.workflow.plan import segmenters
from secondsight.workflow.step import Run


def spoil(source: Path, copy: Path, modality: str, how: str) -> None:
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns(modality))
    random = np.random.default_rng(0)
    for folder in sorted(source.glob(f"*/{modality}")):
        files, spoilt = sorted(folder.iterdir()), copy / folder.relative_to(source)
        spoilt.mkdir()
        for file, other in zip(files, random.permutation(len(files)), strict=True):
            readings = secondsight.read_sensor(files[other], modality)
            if how != "shuffled":
                readings = 2 + (how == "noise") * random.random(readings.shape, np.float32)
            np.save(spoilt / f"{file.stem}.npy", readings)


def main(project: Path, scratch: Path, cases: list[str]) -> None:
    data = params.load(project / "params.yaml").segmentation.data
    assert data.folder
    for how in cases:
        home = scratch / how
        spoil(project / data.folder, home / "data", data.modality, how)
        (home / "cache").mkdir()
        (home / "cache/features").symlink_to(project / "cache/features")
        changes = {"seeds": [0], "rounds": 1, "segmentation": {"data": {"folder": "data"}}}
        with chdir(home):
            run = Run(params.load(project / "params.yaml", changes))
            last = [f"{arm}/round{run.settings.rounds}" for arm in ("rgb", "rgbd")]
            files = [segmenters.score_segmenter(run, 0, name)["result"] for name in last]
            runner.build(files)
            rgb, ours = (mean_iou(Record.load(Path(file)).confusion) for file in files)
            views = read_json(Path(segmenters.pseudo_labels(run, 0, "rgbd", 1)["views"]))
        print(f"{how}: RGB {rgb:.2f}, with the sensor {ours:.2f}; {views}", flush=True)
        shutil.rmtree(home)


if __name__ == "__main__":
    folders = (Path(each).resolve() for each in sys.argv[1:3])
    main(*folders, sys.argv[3:] or ["shuffled", "constant", "noise"])
