"""The one training loop, with its schedule and checkpoints."""

import csv
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import replacing
from secondsight.runtime.progress import track

Curve = list[tuple[int, float]]
CURVE_POINTS = 50


def fit(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_at: Callable[[int], Tensor],
    steps: int,
    label: str,
    checkpoint: Path | None = None,
) -> Curve:
    """Take `steps` steps, or those that `checkpoint` has left. Return the mean loss along the way.

    A resumed run ends with the same weights as an undisturbed one.
    """
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    losses = torch.zeros(steps, device=hardware.device())
    # float16's small gradients would vanish unless the loss were scaled up.
    is_float16 = hardware.compute_dtype() == torch.float16
    scaler = torch.amp.GradScaler(losses.device.type, enabled=is_float16)
    saver = _Checkpoints(checkpoint, losses, model=model, optimiser=optimiser, scaler=scaler)
    first = saver.restore()
    stride = math.ceil(steps / CURVE_POINTS)
    model.train()
    for step in track(range(first, steps), label, initial=first, total=steps, unit="step"):
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * rate_factor(step, steps)
        loss = loss_at(step)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        losses[step] = loss.detach()
        # Checked only now and then, because reading a value stalls a GPU.
        if (steps - 1 - step) % stride == 0 and not losses.isfinite().all():
            raise UserError(f"{label} diverged by step {step + 1}. Lower its learning_rate.")
        saver.save_if_due(step + 1)
    model.eval()
    means = [part.mean().item() for part in losses.split(stride)]
    return [(min(steps, (place + 1) * stride), mean) for place, mean in enumerate(means)]


def rate_factor(step: int, steps: int) -> float:
    """A linear warm-up over 5% of the steps, under a polynomial decay of power 0.9."""
    return min((step + 1) / math.ceil(0.05 * steps), (1 - step / steps) ** 0.9)


def batch_at(step: int, size: int, count: int, seed: int) -> list[int]:
    """The `step`-th batch of an endless, reshuffled pass over `count` items."""
    places = range(step * size, (step + 1) * size)
    return [_shuffled(count, seed, place // count)[place % count] for place in places]


@lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, epoch: int) -> list[int]:
    generator = torch.Generator().manual_seed(seed * 1_000_003 + epoch)
    return torch.randperm(count, generator=generator).tolist()


def write_curve(path: Path, curve: Curve) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("step", "loss"), *((at, f"{loss:.5f}") for at, loss in curve)])


class _Checkpoints:
    def __init__(self, path: Path | None, losses: Tensor, **parts: Any) -> None:
        self.path, self.losses, self.parts = path, losses, parts
        self.generators: dict[str, Any] = {"cpu": torch}
        if not losses.is_cpu:
            self.generators[losses.device.type] = torch.get_device_module(losses.device)
        self.interval = float(os.environ.get("SECONDSIGHT_CHECKPOINT_SECONDS", 60))
        self.due = time.monotonic() + self.interval

    def restore(self) -> int:
        if self.path is None or not self.path.exists():
            return 0
        state = torch.load(self.path, map_location="cpu", weights_only=True, mmap=True)
        # A run may resume on another kind of device, which has other parts.
        for name, part in self.parts.items():
            if state.get(name):
                part.load_state_dict(state[name])
        for name, generator in self.generators.items():
            if name in state:
                generator.set_rng_state(state[name])
        self.losses.copy_(state["losses"])
        print(f"Resuming at step {state['step']}.")
        return state["step"]

    def save_if_due(self, step: int) -> None:
        started = time.monotonic()
        if self.path is None or started < self.due:
            return
        state = {
            "step": step,
            "losses": self.losses,
            **{name: part.state_dict() for name, part in self.parts.items()},
            **{name: each.get_rng_state() for name, each in self.generators.items()},
        }
        # On a full disk the last checkpoint stays, and training goes on.
        with suppress(OSError, RuntimeError), replacing(self.path) as scratch:
            torch.save(state, scratch)
        # Gigabytes of weights are saved less often, so that saving stays under 5% of the time.
        self.due = started + max(self.interval, 20 * (time.monotonic() - started))
