"""The cores, memory and GPUs that jobs may share, and what each job gets."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from secondsight.workflow.step import Job

_CLUSTER_CORES = 8
_CUDA_VERSION = "13.0"
_ADAPNET_PIXELS_PER_CORE_SECOND = 165_000
"""Measured for SSMA and AdapNet++ steps on a CPU with bfloat16 units (docs/speed.md)."""


class Machine:
    def __init__(self, workflow: Any, use_gpus: bool) -> None:
        asked = workflow.resource_settings
        # The executor is not known until the Snakefile is read, but a cluster's needs --jobs.
        self.is_cluster = asked.nodes is not None or workflow.remote_exec
        self.use_gpus = use_gpus
        self.cards = _cards() if use_gpus and not self.is_cluster else []
        self.gpu = int(use_gpus if self.is_cluster else bool(self.cards))
        if self.is_cluster:
            self.cores = self.shares = _CLUSTER_CORES
            if use_gpus:  # conda solves on the login node, which may have no driver
                os.environ.setdefault("CONDA_OVERRIDE_CUDA", _CUDA_VERSION)
            return
        self.shares = asked.cores or _usable_cores()
        self.cores = min(self.shares, _usable_cores())
        limits = workflow.global_resources
        if "mem_mb" not in limits and "mem" not in limits:
            workflow.register_resource("mem_mb", int(0.9 * _usable_memory() / 1e6))
        if self.cards and "gpu" not in limits:
            workflow.register_resource("gpu", len(self.cards))

    def threads(self, large: bool) -> int:
        """A rule's part of --cores. Small jobs go faster side by side than over all cores."""
        most = min(16, self.cores // max(1, len(self.cards)))
        cores = max(1, most if large else min(most, 4, self.cores // 2))
        return cores * self.shares // self.cores

    def options(self, threads: int, gpu: bool) -> list[str]:
        """The runner's options for a job that Snakemake has granted this much."""
        options = []
        if self.cores < self.shares:  # more threads than cores make torch several times slower
            options += ["--threads", str(max(1, round(threads * self.cores / self.shares)))]
        if self.cards or not self.use_gpus:
            options += ["--cards", *(self.cards if gpu else ())]
        return options


def slow_start_warning(due: Iterable[Job], machine: Machine) -> str | None:
    """A warning if whole networks are about to be trained on a CPU."""
    pixels = 0
    for job in due:
        segmentation, schedule = job.run.settings.segmentation, job.call.settings.get("schedule")
        if schedule and not segmentation.network.frozen:
            pixels += schedule["steps"] * schedule["batch_size"] * math.prod(segmentation.size)
    if machine.gpu or not pixels:
        return None
    hours = pixels / _ADAPNET_PIXELS_PER_CORE_SECOND / machine.cores / 3600
    return (
        f"No GPU was found. Training these segmenters whole takes about {hours:,.1f} hours on "
        f"{machine.cores} cores. `--config preset=cpu` is made for a CPU."
    )


def _cards() -> list[str]:
    """NVIDIA's cards, as CUDA_VISIBLE_DEVICES names them."""
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        cards = answer.stdout.split() if answer.returncode == 0 else []
    else:
        cards = [str(place) for place, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    if cards and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card and card != "-1"]
    return cards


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
