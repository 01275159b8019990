"""Make glibc's allocator suit many large, short-lived tensors. Elsewhere, nothing happens."""

import ctypes
import platform
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_large_blocks() -> None:
    """By default they go back to the kernel, and each new tensor then pays a page fault per 4 kB:
    up to six times the cost of the arithmetic on it."""
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**27)


def trim_between(batches: Iterable[Item]) -> Iterator[Item]:
    """For a pass over a data set. Small lasting objects wedge free blocks apart, where no tensor
    fits again, so the heap would grow with every image."""
    for number, batch in enumerate(batches, 1):
        yield batch
        if _GLIBC and number % 8 == 0:
            _GLIBC.malloc_trim(0)
