"""A stand-in for a GPU: torch's `meta` device, held to CUDA's rules of placement."""

from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from secondsight.runtime import hardware

_READS = {"item", "tolist", "numpy", "cpu", "nonzero", "unique", "masked_select", "__bool__"}
_MAY_MIX = {"to", "_has_compatible_shallow_copy_type"}


class Stall(AssertionError):
    """The processor would wait for the card."""


class Misplaced(AssertionError):
    """CUDA would refuse the call."""


@contextmanager
def pretend_gpu():
    """What is built inside lies on a device that holds shapes but no values."""
    # It has no autocast, and no kernels for fused optimisers.
    with (
        hardware.using("meta"),
        mock.patch.object(torch, "autocast", lambda *_, **__: nullcontext()),
        mock.patch.object(torch, "is_autocast_enabled", lambda *_: False),
        mock.patch.object(torch.optim.SGD, "step"),
        mock.patch.object(torch.optim.AdamW, "step"),
    ):
        yield


class NoWaiting(TorchFunctionMode):
    """Fails on a call that mixes devices, reads from the card, or copies to it and waits."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        tensors = list(_tensors([*args, *kwargs.values()]))
        on_card = any(each.is_meta for each in tensors)
        on_host = any(each.is_cpu and each.ndim for each in tensors)
        if on_card and name in _READS:
            raise Stall(f"{name} reads from the card")
        if name in ("__getitem__", "__setitem__") and args[0].is_meta:
            if any(each.is_cpu and each.ndim for each in _tensors(args[1:])):
                raise Stall("indexing copies from the host")
            if name == "__getitem__" and any(x.dtype == torch.bool for x in _tensors(args[1:])):
                raise Stall("a mask's count is read from the card")
        if on_card and on_host and name not in _MAY_MIX and not kwargs.get("non_blocking"):
            raise Misplaced(f"{name} has tensors on both devices")
        result = func(*args, **kwargs)
        is_copy = name in ("tensor", "as_tensor", "new_tensor") or (
            name == "to" and args[0].is_cpu and not kwargs.get("non_blocking")
        )
        if is_copy and result.is_meta:
            raise Stall(f"{name} copies to the card and waits; use hardware.upload")
        return result


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
