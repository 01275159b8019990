"""Covariance pooling with a Newton-Schulz square root (iSQRT-COV).

Let x hold an image's n centred positions in rows, scaled to unit norm, so that xᵀx is the
covariance over its trace. Both forms below give the same iterate of its root. Each returns the
root with its pullback, which takes a symmetric gradient of the root to the gradient of x.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

Pullback = Callable[[Tensor], Tensor]
_CPU_CHUNK_ELEMENTS = 2**21  # images go through in groups whose matrices stay in the CPU's cache


class CovariancePooling(nn.Module):
    """(B, C, H, W) → (B, C(C+1)/2): the upper triangle, row by row, of the covariance's root.

    Products run in bfloat16 under bfloat16 autocast or for bfloat16 input, and otherwise in at
    least float32. The gradient is hand-written, so there is no second derivative.
    """

    def __init__(self, iterations: int = 5) -> None:
        super().__init__()
        if iterations < 1:
            raise ValueError(f"iterations must be at least 1, not {iterations}")
        self.iterations = iterations

    def forward(self, maps: Tensor) -> Tensor:
        if maps.ndim != 4 or not maps.is_floating_point():
            raise ValueError(
                f"expected floating-point maps (B, C, H, W), not {maps.dtype} {tuple(maps.shape)}"
            )
        positions = maps.flatten(2).mT
        if torch.compiler.is_exporting():
            return _traceable(positions, self.iterations)
        count, channels = positions.shape[1:]
        kind = maps.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else maps.dtype
        if dtype == torch.float16 or maps.dtype == torch.float64:
            dtype = torch.promote_types(maps.dtype, torch.float32)
        images = max(1, _CPU_CHUNK_ELEMENTS // (channels * max(count, channels)))
        chunks = positions.split(images) if kind == "cpu" else [positions]
        with torch.autocast(kind, enabled=False):
            return torch.cat([_Pool.apply(chunk, self.iterations, dtype) for chunk in chunks])

    def extra_repr(self) -> str:
        return f"iterations={self.iterations}"


def _traceable(positions: Tensor, iterations: int) -> Tensor:
    """The same result by operations that ONNX has, none of them in place."""
    count, channels = positions.shape[1:]
    centred = positions - positions.mean(1, keepdim=True)
    covariance = centred.mT @ centred / count
    trace = (centred.square().sum((1, 2), keepdim=True) / count).clamp_min(1e-30)
    identity = torch.eye(channels, device=positions.device)
    y, z = covariance / trace, identity
    for _ in range(iterations):
        factor = 1.5 * identity - 0.5 * z @ y
        y, z = y @ factor, factor @ z
    # A constant, since ONNX has no triu_indices.
    triangle = [row * channels + at for row in range(channels) for at in range(row, channels)]
    return (y * trace.sqrt()).flatten(1)[:, torch.tensor(triangle, device=positions.device)]


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, positions: Tensor, iterations: int, dtype: torch.dtype) -> Tensor:
        count, channels = positions.shape[1:]
        unit, spread = _normalise(positions)
        unit = unit.to(dtype)
        # Forward and backward, the forms cost 25·d·n² and 36·d³ multiplications.
        form = _root_from_positions if count < 1.2 * channels else _root_from_covariance
        root, ctx.pullback = form(unit, iterations)
        triangle = _pick(root.flatten(1), _triangle(channels, root.device)[0])
        ctx.unit, ctx.triangle = unit, triangle
        return (triangle * spread).to(positions.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        unit = ctx.unit
        count, channels = unit.shape[1:]
        symmetric = _pick(grad.to(unit.dtype), _triangle(channels, grad.device)[1])
        symmetric = symmetric.view(-1, channels, channels).mul_(0.5)
        symmetric.diagonal(dim1=1, dim2=2).mul_(2)
        unit_grad = ctx.pullback(symmetric)
        # The output is homogeneous of degree one, so the input's scale cancels here.
        radial = (grad * ctx.triangle).sum(1) - (unit_grad * unit).sum((1, 2))
        unit_grad.addcmul_(unit, radial.to(unit.dtype)[:, None, None])
        return unit_grad.mul_(count**-0.5), None, None


def _normalise(positions: Tensor) -> tuple[Tensor, Tensor]:
    """The centred positions at unit norm, and the root of the covariance's trace."""
    exact = torch.promote_types(positions.dtype, torch.float32)
    centred = positions.to(exact, memory_format=torch.contiguous_format, copy=True)
    # Dividing by the peak first keeps the squares of very large or small values in range.
    peak = positions.abs().amax((1, 2), keepdim=True).to(exact).clamp_min(torch.finfo(exact).tiny)
    centred.div_(peak)
    centred.sub_(centred.mean(1, keepdim=True))
    norm = torch.linalg.vector_norm(centred, dim=(1, 2), keepdim=True)
    spread = norm * positions.shape[1] ** -0.5 * peak
    return centred.div_(norm.clamp_min(torch.finfo(exact).eps)), spread[:, 0]


def _correction(left: Tensor, right: Tensor) -> Tensor:
    """The Newton-Schulz factor (3I − left·right) / 2."""
    product = left @ right
    product.diagonal(dim1=1, dim2=2).sub_(3)
    return product.mul_(-0.5)


def _root_from_positions(x: Tensor, iterations: int) -> tuple[Tensor, Pullback]:
    """Two n×n products a step, and no covariance: u ← (3I − uuᵀ)u / 2, then the root is uᵀx."""
    u, tape = x, []
    for _ in range(iterations):
        factor = _correction(u, u.mT)
        tape.append((u, factor))
        u = factor @ u

    def pullback(root_grad: Tensor) -> Tensor:
        grad = x @ root_grad
        for earlier, factor in reversed(tape):
            factor_grad = grad @ earlier.mT
            grad = (factor @ grad).baddbmm_(factor_grad + factor_grad.mT, earlier, alpha=-0.5)
        return grad.baddbmm_(u, root_grad)

    return u.mT @ x, pullback


def _root_from_covariance(x: Tensor, iterations: int) -> tuple[Tensor, Pullback]:
    """The coupled d×d iteration, without its products by the first Z = I and for the last Z."""
    covariance = x.mT @ x
    first = covariance * -0.5
    first.diagonal(dim1=1, dim2=2).add_(1.5)
    y, z, tape = covariance @ first, first, []
    for remaining in reversed(range(iterations - 1)):
        factor = _correction(z, y)
        tape.append((y, z, factor))
        y, z = y @ factor, factor @ z if remaining else z

    def pullback(y_grad: Tensor) -> Tensor:
        z_grad = None
        for y, z, factor in reversed(tape):
            factor_grad = y @ y_grad
            if z_grad is not None:
                factor_grad.baddbmm_(z_grad, z)
            factor_grad.mul_(-0.5)
            y_grad = (y_grad @ factor).baddbmm_(z, factor_grad)
            through_factor = factor_grad @ y
            z_grad = through_factor if z_grad is None else through_factor.baddbmm_(factor, z_grad)
        grad = (y_grad @ first).baddbmm_(covariance, y_grad, alpha=-0.5)
        if z_grad is not None:
            grad.sub_(z_grad, alpha=0.5)
        return x @ (grad + grad.mT)

    return y, pullback


def _pick(rows: Tensor, columns: Tensor) -> Tensor:
    # On a CPU, gather is faster than index_select, but it would take bfloat16 through float32.
    bits = rows.view(torch.int16) if rows.dtype == torch.bfloat16 else rows
    return bits.gather(1, columns.expand(len(rows), -1)).view(rows.dtype)


@cache
def _triangle(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Indices that take a flat matrix to its upper triangle, and that back to a symmetric one."""
    with torch.inference_mode(False):
        rows, columns = torch.triu_indices(size, size, device=device)
        places = torch.empty(size, size, dtype=torch.long, device=device)
        places[rows, columns] = places[columns, rows] = torch.arange(len(rows), device=device)
        return rows * size + columns, places.flatten()
