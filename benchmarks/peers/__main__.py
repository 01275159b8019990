"""Score against the wall time from a folder to a model, for secondsight and its peers.

    python -m venv peers && peers/bin/pip install -r benchmarks/peers/requirements.txt
    python -m benchmarks.peers peers/bin/python DATA OUT

DATA holds classes.txt, train/ and test/, with 0 for void. Every tool gets the same labelled colour
frames and nothing else, and is scored by the same code on its full-size masks of test/.
"""

import argparse
import random
import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.commands import OURS, timed
from benchmarks.peers.task import class_names
from secondsight.runtime import hardware
from secondsight.scoring.metrics import mean_iou

PEERS = {
    "fpn-convnext": "with_smp",
    "deeplab-resnet50": "with_smp",
    "linear-dinov2": "with_lightly",
    "eomt-dinov2": "with_lightly",
}
BACKBONES = {
    "secondsight-small": "vit_small_patch14_dinov2.lvd142m",
    "secondsight": "vit_base_patch14_dinov2.lvd142m",
}
TRIAL_STEPS = 2, 8
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**27)}
"""The peers get the settings of glibc that secondsight gives itself."""


def copy_frames(data: Path, part: str, frames: list[Path], to: Path) -> None:
    for frame in frames:
        for file in frame, data / part / "labels" / f"{frame.stem}.png":
            (to / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, to / file.parent.name)


def lay_out(asked: argparse.Namespace) -> None:
    train, test = (sorted((asked.data / part / "rgb").iterdir()) for part in ("train", "test"))
    spare, *labelled = random.Random(0).sample(train, asked.labels + 1)
    copy_frames(asked.data, "train", labelled, asked.out / "data/train")
    # LightlyTrain must validate on something, and secondsight would hold labelled frames out.
    copy_frames(asked.data, "train", [spare], asked.out / "data/test")
    shutil.copy(asked.data / "classes.txt", asked.out / "data")
    copy_frames(asked.data, "test", test[:: asked.test_stride], asked.out / "test")


def score(asked: argparse.Namespace, predictions: Path) -> float:
    count = len(class_names(asked.data))
    confusion = np.zeros((count, count), np.int64)
    for path in (asked.out / "test/labels").iterdir():
        truth = np.asarray(Image.open(path))
        found = np.asarray(Image.open(predictions / f"{path.stem}.labels.png"))
        np.add.at(confusion, (truth[truth > 0] - 1, found[truth > 0] - 1), 1)
    return mean_iou(confusion)


def secondsight(asked: argparse.Namespace, name: str) -> None:
    project, masks = asked.out / name, asked.out / f"{name}-labels"
    setting = f"segmentation={{network: {{backbone: {BACKBONES[name]}}}}}"
    model = "results/cpu/models/segmentation/rgb.safetensors"
    took = timed(OURS / "secondsight", "init", project, "--segmentation", asked.out / "data")
    took += timed(OURS / "snakemake", model, "--cores", "all", "--config", setting, cwd=project)
    timed(OURS / "secondsight", "predict", project / model, asked.out / "test/rgb", "--out", masks)
    print(f"| {name} | | {took.wall / 60:.1f} | {score(asked, masks):.1f} |", flush=True)


def peer(asked: argparse.Namespace, name: str) -> None:
    """Each budget is a run of its own, so that its schedule ends on time."""
    script = asked.python, "-m", f"benchmarks.peers.{PEERS[name]}", name, asked.out / "data"
    flags = ["--bfloat16"] if hardware.compute_dtype() == torch.bfloat16 else []
    command = *script, asked.out / name, *flags

    def train(steps: int) -> float:
        return timed(*command, "--steps", steps, **ALLOCATOR).wall

    _, short, long = map(train, (TRIAL_STEPS[0], *TRIAL_STEPS))  # the first fetches the weights
    a_step = max(long - short, 0.01 * long) / (TRIAL_STEPS[1] - TRIAL_STEPS[0])
    for minutes in sorted(asked.minutes):
        steps = TRIAL_STEPS[0] + max(1, int((60 * minutes - short) / a_step))
        took = train(steps)
        a_step = max(took - short, 0.01 * took) / (steps - TRIAL_STEPS[0])
        timed(*command, "--predict", asked.out / "test/rgb")
        miou = score(asked, asked.out / name / "labels")
        print(f"| {name} | {steps} | {took / 60:.1f} | {miou:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in "python", "data", "out":
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--labels", type=int, default=199)
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 20])
    parser.add_argument("--test-stride", type=int, default=1, help="Score every n-th test frame.")
    tools = [*BACKBONES, *PEERS]
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    asked = parser.parse_args()
    asked.out.mkdir(parents=True)
    lay_out(asked)
    print("| tool | steps | minutes | mIoU |\n|---|--:|--:|--:|")
    for name in asked.tools:
        (peer if name in PEERS else secondsight)(asked, name)


main()
