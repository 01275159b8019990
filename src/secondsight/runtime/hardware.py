"""Where tensors live, and in which precision products run."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from secondsight.runtime import heap
from secondsight.runtime.errors import UserError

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
    dtype = dtype or compute_dtype()
    is_reduced = dtype != torch.float32
    return torch.autocast((on or device()).type, dtype if is_reduced else None, is_reduced)


def _is_exact() -> bool:
    return _CHOICE.get()[1] or os.environ.get("SECONDSIGHT_EXACT") == "1"


@cache
def _best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def _fastest_dtype(on: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has units for it. Emulated, it is slower than float32."""
    if on.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = (
            torch.backends.cpu.get_cpu_capability() == "AVX512"
            and torch.cpu._is_avx512_bf16_supported()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    return torch.bfloat16 if native else torch.float32


def has_room_for(size: int) -> bool:
    """Whether that many bytes of data may stay on the GPU: a quarter of its free memory."""
    return device().type == "cuda" and size < torch.cuda.mem_get_info()[0] / 4


def resident(data: torch.Tensor) -> torch.Tensor:
    return data.to(device()) if has_room_for(data.nbytes) else data


def tune() -> None:
    """Set this process up for many large, short-lived tensors."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") and device().type != "cuda":
        print(f"torch {torch.__version__} cannot use this machine's GPU, so the CPU does the work.")
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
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
    table = Path("/proc/cpuinfo")
    lines = table.read_text().splitlines() if table.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
