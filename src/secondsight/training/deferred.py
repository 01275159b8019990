"""SGD on very wide linear layers, without ever forming their gradient.

A batch changes such a layer by −rate · gᵀx, whose rank is the batch size. The layer keeps the two
factors of its last steps, counts them in whenever it is used, and adds them to the weights in one
product when its store is full. In exact arithmetic this is `torch.optim.SGD` with no momentum and
no weight decay. It needs a third of the memory, and reads the weights twice a step, not ten times.
"""

from typing import Any

import torch
from torch import Tensor, nn

from secondsight.runtime import hardware

# Sizes that stay in a CPU's caches: rows of one product, and elements that are rounded at once.
_ROWS, _ELEMENTS = 256, 2**18
_GPU_ELEMENTS = 2**25
_DROPPED_BITS = {torch.bfloat16: 16, torch.float16: 13}
"""How many of float32's last bits each lacks."""
LARGEST_GRADIENT = 4.0
"""Longer gradients are clipped. They are the start of a divergence, as on small sets."""


class DeferredLinear(nn.Module):
    """`nn.Linear` for training by `DeferredSGD`. Call `settle` before reading `weight`."""

    weight: Tensor
    inputs: Tensor
    changes: Tensor

    def __init__(self, inputs: int, outputs: int, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        like: dict[str, Any] = {
            "dtype": dtype or hardware.compute_dtype(),
            "device": hardware.device(),
        }
        bound = inputs**-0.5
        self.register_buffer("weight", torch.empty(outputs, inputs, **like).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs))
        if like["dtype"] == torch.float16:
            like["dtype"] = torch.float32  # the steps are too small for it
        capacity = max(1, outputs // 8)
        self.register_buffer("inputs", torch.zeros(capacity, inputs, **like))
        self.register_buffer("changes", torch.zeros(capacity, outputs, **like))
        self.held = 0
        self.factors: list[tuple[Tensor, Tensor]] = []

    def forward(self, x: Tensor) -> Tensor:
        with hardware.autocast(x.device, torch.float32):
            return _Product.apply(x.to(self.weight.dtype), self.bias, self)

    @torch.no_grad()
    def squared_gradient(self) -> Tensor:
        """‖gᵀx‖², from two batch-sized Gram matrices."""
        x, grad = (torch.cat(parts) for parts in zip(*self.factors, strict=True))
        return ((x @ x.T).to(self.bias) * (grad @ grad.T)).sum()

    @torch.no_grad()
    def descend(self, rate: float | Tensor) -> None:
        for x, grad in self.factors:
            # A gradient that overflowed comes with a rate of zero.
            change = (grad.to(self.bias) * -rate).nan_to_num_(0, 0, 0).to(x.dtype)
            if self.held + len(x) > len(self.inputs):
                self.settle()
            if len(x) > len(self.inputs):
                self._add(change, x)
                continue
            rows = slice(self.held, self.held + len(x))
            self.inputs[rows], self.changes[rows] = x, change
            self.held += len(x)
        self.factors.clear()

    @torch.no_grad()
    def settle(self) -> None:
        if self.held:
            self._add(self.changes[: self.held], self.inputs[: self.held])
        self.held = 0

    def _add(self, changes: Tensor, inputs: Tensor) -> None:
        if self.weight.dtype not in _DROPPED_BITS:
            self.weight.addmm_(changes.T, inputs)
            return
        rows = _ROWS if self.weight.is_cpu else max(1, _GPU_ELEMENTS // inputs.shape[1])
        for weight, part in zip(self.weight.split(rows), changes.T.split(rows), strict=True):
            _add_unbiased(weight, part.contiguous() @ inputs)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.held)

    def set_extra_state(self, state: Tensor) -> None:
        self.held = int(state)


def _add_unbiased(weight: Tensor, change: Tensor) -> None:
    """Round each sum up or down at random. To the nearest, small changes would vanish."""
    size = min(weight.numel(), _ELEMENTS) if weight.is_cpu else weight.numel()
    # Add noise to the bits of a float32 that the weights lack, then cut those off.
    span = 2 ** _DROPPED_BITS[weight.dtype]
    dither = torch.randint(span, (size,), dtype=torch.int32, device=weight.device)
    for piece, step in zip(weight.view(-1).split(size), change.view(-1).split(size), strict=True):
        exact = piece.float().add_(step)
        exact.view(torch.int32).add_(dither[: len(piece)]).bitwise_and_(-span)
        piece.copy_(exact)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, layer: DeferredLinear) -> Tensor:
        factor = x.to(layer.inputs.dtype)
        ctx.layer = layer
        ctx.save_for_backward(factor)
        inputs, changes = layer.inputs[: layer.held], layer.changes[: layer.held]
        # With the weights on the left, the CPU's kernels stream them instead of repacking them.
        settled = (layer.weight @ x.T).to(factor.dtype)
        return settled.addmm_(changes.T, inputs @ factor.T).T.contiguous() + bias

    @staticmethod
    def backward(ctx: Any, output_grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        layer, (x,) = ctx.layer, ctx.saved_tensors
        grad = output_grad.to(x.dtype).contiguous()
        layer.factors.append((x, grad))
        input_grad = None
        if ctx.needs_input_grad[0]:
            inputs, changes = layer.inputs[: layer.held], layer.changes[: layer.held]
            settled = (grad.to(layer.weight.dtype) @ layer.weight).to(x.dtype)
            input_grad = settled.addmm_(grad @ changes.T, inputs)
        return input_grad, output_grad.sum(0), None


class DeferredSGD(torch.optim.SGD):
    """Clipped SGD with momentum. Deferred layers take at once the step that momentum adds up to."""

    def __init__(self, model: nn.Module, rate: float, momentum: float, weight_decay: float) -> None:
        super().__init__(model.parameters(), rate, momentum, weight_decay=weight_decay, fused=True)
        self.layers = [layer for layer in model.modules() if isinstance(layer, DeferredLinear)]
        for each in model.parameters():  # else a skipped first step leaves them unset
            self.state[each]["momentum_buffer"] = torch.zeros_like(each)

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        grads = [each.grad for each in group["params"] if each.grad is not None]
        deferred = sum(layer.squared_gradient() for layer in self.layers)
        scale = getattr(self, "grad_scale", None)  # set by GradScaler
        scale = 1 if scale is None else scale
        norm = (nn.utils.get_total_norm(grads) ** 2 + deferred).sqrt() / scale
        # Left on the device, since reading it would stall a GPU.
        shrink = (LARGEST_GRADIENT / norm.clamp_min(LARGEST_GRADIENT)).nan_to_num(0)
        for grad in grads:
            grad.mul_(shrink)
        super().step()
        for layer in self.layers:
            layer.descend(shrink / scale * group["lr"] / (1 - group["momentum"]))


def settled_state(model: nn.Module) -> dict[str, Tensor]:
    """The state that the same model, built with `nn.Linear`, would load."""
    for layer in model.modules():
        if isinstance(layer, DeferredLinear):
            layer.settle()
    training_only = (".inputs", ".changes", "._extra_state")
    return {k: v for k, v in model.state_dict().items() if not k.endswith(training_only)}
