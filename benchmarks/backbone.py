"""`python -m benchmarks.backbone IMAGE...`: a frozen ViT's time and fidelity in each precision."""

import argparse
import copy
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from secondsight.models.features import frozen
from secondsight.networks.backbones import Backbone, Taps
from secondsight.runtime import hardware


def engines(taps: Taps) -> dict[str, Backbone]:
    with hardware.using(exact=True):
        found = {"torch, float32": frozen(taps)}
    if hardware.compute_dtype() == torch.bfloat16:
        found["torch, bfloat16"] = rounded = copy.deepcopy(found["torch, float32"])
        for block in rounded.network.bfloat16().blocks:
            block.attn.fused_attn = False  # on a CPU, two products are faster than that kernel
    return found | {"ours, 8-bit": frozen(taps)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--backbone", default="vit_base_patch14_dinov2.lvd142m")
    parser.add_argument("--size", type=int, nargs=2, default=(336, 448))
    asked = parser.parse_args()
    hardware.tune()
    pictures = (Image.open(path).convert("RGB").resize(asked.size[::-1]) for path in asked.images)
    images = torch.tensor(np.stack(list(pictures))).permute(0, 3, 1, 2).float().split(1)
    print("| engine | CPU s a frame | wall s | first call, CPU s | cosine | worst image |")
    print("|---|--:|--:|--:|--:|--:|")
    exact = None
    for name, backbone in engines(Taps(asked.backbone, tuple(asked.size), (-1,))).items():
        maps, cpu, wall = [], [], []
        for image in images[0], *images:
            started = time.process_time(), time.perf_counter()
            maps.append(backbone(image)[0].float())
            cpu.append(time.process_time() - started[0])
            wall.append(time.perf_counter() - started[1])
        exact = torch.cat(maps[1:]) if exact is None else exact
        cosines = torch.cosine_similarity(torch.cat(maps[1:]), exact).mean((1, 2))
        times = statistics.median(cpu[1:]), statistics.median(wall[1:]), cpu[0]
        cells = (f"{each:.3f}" for each in (*times, cosines.mean(), cosines.min()))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


with hardware.using("cpu"):
    main()
