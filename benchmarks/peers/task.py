"""What each peer's script is asked to do: train for some steps, or predict. No secondsight here."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

BATCH = 4
"""On a CPU, more steps of a small batch learn more in the same time than the tools' usual 16."""


@dataclass(frozen=True)
class Task:
    model: str
    data: Path
    """Holds `classes.txt`, and `rgb` and `labels` under `train` and `test`. 0 is void."""
    out: Path
    steps: int
    bfloat16: bool
    predict: Path | None

    @property
    def classes(self) -> list[str]:
        return class_names(self.data)


def class_names(data: Path) -> list[str]:
    """Without void. A name's value in the masks is its place plus one."""
    return (data / "classes.txt").read_text().splitlines()[1:]


def serve(
    train: Callable[[Task], None], load: Callable[[Task], Callable[[Image.Image], torch.Tensor]]
) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=0)
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--predict", type=Path)
    task = Task(**vars(parser.parse_args()))
    if not task.predict:
        train(task)
        return
    predict = load(task)
    (task.out / "labels").mkdir(exist_ok=True)
    for path in sorted(task.predict.iterdir()):
        with torch.no_grad():
            labels = predict(Image.open(path).convert("RGB")).cpu().numpy().astype(np.uint8)
        Image.fromarray(labels).save(task.out / "labels" / f"{path.stem}.labels.png")
