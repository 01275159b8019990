"""What a case is, and how one side of it is timed."""

import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils import flop_counter

from secondsight.runtime import hardware

SIDES = ("ours", "float32", "autocast", "cached")
Step = Callable[[], object]


@dataclass(frozen=True)
class Case:
    ours: Callable[[], Step]
    usual: Callable[[bool], Step]
    """Given whether to run under autocast."""
    disagreement: Callable[[], float]
    """The relative difference between the two sides' results on the same weights and input."""
    images: int
    repeats: int = 3
    steps_a_repeat: int = 1
    """For the sides that cache, where some work comes only every so many steps."""
    cached: Callable[[], Step] | None = None
    """The usual code on features that it has cached, under autocast where that is faster."""

    def sides(self) -> dict[str, Callable[[], Step]]:
        sides = {"ours": self.ours, "float32": lambda: self.usual(False)}
        # Emulated bfloat16 is so slow that nobody would use it.
        if hardware.compute_dtype() != torch.float32:
            sides["autocast"] = lambda: self.usual(True)
        return sides | ({"cached": self.cached} if self.cached else {})


def autocast(enabled: bool) -> torch.autocast:
    return hardware.autocast(dtype=None if enabled else torch.float32)


def relative_difference(ours: torch.Tensor, usual: torch.Tensor) -> float:
    return ((ours.float() - usual).norm() / usual.norm()).item()


def measure(case: Case, side: str) -> dict[str, float]:
    torch.manual_seed(0)
    hardware.tune()  # TF32, cuDNN's search and the allocator's settings, for every side
    step, on_gpu = case.sides()[side](), hardware.device().type == "cuda"
    steps = case.steps_a_repeat if side in ("ours", "cached") else 1

    def seconds(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            step()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / count

    seconds(3 if on_gpu else 1)
    times = [seconds(steps) for _ in range(case.repeats * (5 if on_gpu else 1))]
    # Not getrusage, whose peak is inherited from the parent process.
    resident = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    return {
        "seconds": statistics.median(times),
        "spread": (max(times) - min(times)) / 2,
        "bytes": torch.cuda.max_memory_allocated() if on_gpu else resident,
        "operations": operations(lambda: seconds(steps)) / steps if side == "ours" else 0,
    }


def operations(work: Step) -> int:
    """The floating-point operations in torch's matrix products and convolutions."""

    def in_place(result: torch.Size, left: torch.Size, *_: object, **__: object) -> int:
        return 2 * result.numel() * left[-1]

    unknown = dict.fromkeys((torch.ops.aten.addmm_, torch.ops.aten.baddbmm_), in_place)
    with flop_counter.FlopCounterMode(display=False, custom_mapping=unknown) as counter:
        work()
    return counter.get_total_flops()


def machine_rates() -> tuple[float, float]:
    """The ceilings, a second: operations in matrix products, and bytes read from memory."""

    def best(work: Step) -> float:
        case = Case(lambda: work, lambda _: work, lambda: 0, images=0, repeats=5)
        return measure(case, "ours")["seconds"]

    square = torch.randn(2048, 2048, device=hardware.device(), dtype=hardware.compute_dtype())
    large = torch.ones(2**27, device=hardware.device())
    return 2 * 2048**3 / best(lambda: square @ square), large.nbytes / best(large.sum)
