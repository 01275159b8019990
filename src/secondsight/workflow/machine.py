"""The cores, memory and GPUs that jobs may share, and what each kind of job asks for."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import psutil

from secondsight.settings.segmentation import Segmentation

_CLUSTER_CORES = 8
_ADAPNET_PIXELS_PER_CORE_SECOND = 165_000
"""Measured for SSMA and AdapNet++ steps on a CPU with bfloat16 units (docs/speed.md)."""


class Machine:
    def __init__(self, workflow: Any, use_gpus: bool) -> None:
        limits = workflow.global_resources
        self.is_cluster = (workflow.non_local_exec and not workflow.dryrun) or workflow.remote_exec
        self.cards: list[str] | None = None
        self.cores, self.gpu = _CLUSTER_CORES, int(use_gpus)
        if self.is_cluster:
            return
        self.cards = _cards() if use_gpus else []
        self.gpu = min(1, len(self.cards))
        # More threads than cores make torch several times slower, whatever --cores says.
        self.cores = min(limits["_cores"].value or _usable_cores(), _usable_cores())
        limits["_cores"] = self.cores
        if "mem_mb" not in limits and "mem" not in limits:
            limits["mem_mb"] = int(0.9 * _usable_memory() / 1e6)
        if self.cards and "gpu" not in limits:
            limits["gpu"] = len(self.cards)

    def threads(self, large: bool) -> int:
        """Small jobs go faster side by side than spread over all cores."""
        most = min(16, self.cores // max(1, len(self.cards or ())))
        return max(1, most if large else min(most, 4, self.cores // 2))

    def slow_start_warning(self, segmentation: Segmentation, rounds: int, seeds: int) -> str | None:
        if self.gpu or segmentation.network.frozen:
            return None
        schedules = [segmentation.supervised] * 3 + [segmentation.depth_teacher]
        schedules += [segmentation.student] * (2 * rounds + 1)
        images = seeds * sum(each.steps * each.batch_size for each in schedules)
        pixels = images * segmentation.size[0] * segmentation.size[1]
        hours = pixels / _ADAPNET_PIXELS_PER_CORE_SECOND / self.cores / 3600
        return (
            f"No GPU was found. Training these segmenters whole takes about {hours:,.1f} hours on "
            f"{self.cores} cores. `--config preset=cpu` is made for a CPU."
        )


def _usable_cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota = _container_limit("cpu.max")
    return min(cores, max(1, round(quota[0] / quota[1]))) if quota else cores


def _usable_memory() -> int:
    return min([psutil.virtual_memory().total, *_container_limit("memory.max")])


def _container_limit(name: str) -> list[int]:
    path = Path("/sys/fs/cgroup", name)
    words = path.read_text().split() if path.exists() else ["max"]
    return [] if "max" in words else [int(word) for word in words]


def _cards() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card and card != "-1"]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []
