"""Where tensors live, and in which precision products run."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Protocol, TypeVar

import torch

from secondsight.runtime import heap
from secondsight.runtime.errors import UserError


class _Movable(Protocol):
    @property
    def nbytes(self) -> int: ...

    def to(self, device: torch.device, /) -> torch.Tensor: ...


Data = TypeVar("Data", bound=_Movable)
_CHOICE: ContextVar[tuple[torch.device | None, bool]] = ContextVar("choice", default=(None, False))


@contextmanager
def using(device: torch.device | str | None = None, exact: bool = False) -> Iterator[None]:
    """Within the block, work on `device`. With `exact`, work in plain float32."""
    outer_device, outer_exact = _CHOICE.get()
    token = _CHOICE.set((torch.device(device) if device else outer_device, exact or outer_exact))
    try:
        yield
    finally:
        _CHOICE.reset(token)


def device() -> torch.device:
    return _CHOICE.get()[0] or _best_device()


def compute_dtype() -> torch.dtype:
    return torch.float32 if _is_exact() else _fastest_dtype(device())


def uses_int8() -> bool:
    """Whether a frozen ViT's products are 8-bit."""
    return device().type == "cpu" and not _is_exact()


def precision() -> str:
    return str(compute_dtype()).removeprefix("torch.") + (" and int8" if uses_int8() else "")


def autocast(on: torch.device | None = None, dtype: torch.dtype | None = None) -> torch.autocast:
    """Run products in `dtype`. With float32, this lifts an outer block's rounding."""
    kind, dtype = (on or device()).type, dtype or compute_dtype()
    is_reduced = dtype != torch.float32
    return torch.autocast(kind, dtype if is_reduced else None, is_reduced)


def _is_exact() -> bool:
    return _CHOICE.get()[1] or os.environ.get("SECONDSIGHT_EXACT") == "1"


@cache
def _best_device() -> torch.device:
    if chosen := os.environ.get("SECONDSIGHT_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available() and not _cuda_fault():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def _cuda_fault() -> str | None:
    """Only running a kernel shows whether this torch supports the driver and the card."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        return str(error).partition("\n")[0]
    return None


@cache
def _fastest_dtype(on: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has units for it. Emulated, it is slower than float32."""
    if on.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    is_native = (
        on.type == "cpu"
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.cpu.get_capabilities().get("avx512_bf16", False)
        and "AVX2" not in os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    )
    return torch.bfloat16 if is_native else torch.float32


def upload(data: torch.Tensor, to: torch.device | None = None) -> torch.Tensor:
    """Send data to the device. A plain `to` would first wait for all that a GPU has queued."""
    to = to or device()
    if data.is_cpu and to.type == "cuda":
        data = torch.empty_like(data, pin_memory=True).copy_(data)
    return data.to(to, non_blocking=to.type not in ("cpu", "mps"))


def has_room_for(size: int) -> bool:
    """Whether that many more bytes may stay on the GPU, and leave three quarters for the work."""
    if device().type != "cuda":
        return False
    ours = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
    return torch.cuda.memory_allocated() + size < ours / 4


def resident(data: Data) -> Data | torch.Tensor:
    return data.to(device()) if has_room_for(data.nbytes) else data


def tune() -> None:
    """Set this process up for many large, short-lived tensors."""
    has_card = os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1")
    is_chosen = _CHOICE.get()[0] or os.environ.get("SECONDSIGHT_DEVICE")
    if has_card and not is_chosen and (fault := _cuda_fault()):
        raise UserError(
            f"torch {torch.__version__} cannot use this machine's GPU: {fault.rstrip('.')}. "
            "Install a build of torch that supports it, or set `device: cpu`."
        )
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = not _is_exact()
    torch.backends.cudnn.allow_tf32 = not _is_exact()
    heap.keep_large_blocks()


@contextmanager
def memory_advice(settings: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(f"The GPU is out of memory. Lower {settings}.") from error


def describe() -> dict[str, str]:
    """The libraries and hardware that a result depends on."""
    libraries = {
        name: version(name) for name in ("torch", "torchvision", "timm", "numpy", "onnxruntime")
    }
    return libraries | {
        "python": platform.python_version(),
        "device": torch.cuda.get_device_name() if device().type == "cuda" else _processor(),
        "precision": precision(),
        "threads": os.environ.get("OMP_NUM_THREADS", str(torch.get_num_threads())),
    }


def _processor() -> str:
    if device().type == "mps":
        return "Apple MPS"
    table = Path("/proc/cpuinfo")
    lines = table.read_text().splitlines() if table.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
