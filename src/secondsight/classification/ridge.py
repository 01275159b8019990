"""Weighted ridge regression, with each group's prediction as if it had been left out."""

from dataclasses import dataclass

import torch
from torch import Tensor

_CHUNK = 1024


@dataclass(frozen=True)
class Solution:
    weight: Tensor
    bias: Tensor
    held_out: Tensor
    """Each row's scores from the fit to all other groups."""


def solve(x: Tensor, targets: Tensor, weights: Tensor, groups: Tensor, penalty: float) -> Solution:
    """Minimise Σ weights · ‖x W + b − targets‖² + penalty · ‖W‖². This overwrites `x`."""
    shares, roots = weights / weights.sum(), weights.sqrt()[:, None]
    centre, mean = shares @ x, shares @ targets
    x.sub_(centre).mul_(roots)
    y = (targets - mean) * roots
    normal = x.T @ x
    normal.diagonal().add_(penalty)
    factor = torch.linalg.cholesky(normal, upper=True)
    divide(x, factor)
    # Now the hat matrix is x xᵀ, plus the bias's √shares √sharesᵀ.
    projected = x.T @ y
    residuals = y - x @ projected
    for rows in _by_size(groups):
        hat_root = torch.cat([x[rows], shares[rows].sqrt()[..., None]], 2)
        residuals[rows] = _left_out(hat_root, residuals[rows])
    weight = torch.linalg.solve_triangular(factor, projected, upper=True)
    return Solution(weight, mean - centre @ weight, targets - residuals / roots)


def divide(x: Tensor, factor: Tensor) -> None:
    """x ← x factor⁻¹, for an upper triangular factor."""
    for chunk in x.split(_CHUNK):
        chunk.copy_(torch.linalg.solve_triangular(factor, chunk, upper=True, left=False))


def _by_size(groups: Tensor) -> list[Tensor]:
    """Batches (groups, size) of the rows of equally large groups."""
    order = groups.argsort(stable=True)
    sizes = groups.unique(return_counts=True)[1]
    sizes_by_row = sizes.repeat_interleave(sizes)
    return [
        batch
        for size in sizes.unique().tolist()
        for batch in order[sizes_by_row == size].view(-1, size).split(max(1, _CHUNK // size))
    ]


def _left_out(u: Tensor, residuals: Tensor) -> Tensor:
    """(I − u uᵀ)⁻¹ residuals, through the smaller of u's two Gram matrices."""
    size, width = u.shape[1:]
    # The margin keeps a group that is the whole set from making the system singular.
    identity = torch.eye(min(size, width), dtype=u.dtype) * (1 + 1e-6)
    if size <= width:
        return torch.linalg.solve(identity - u @ u.mT, residuals)
    return residuals + u @ torch.linalg.solve(identity - u.mT @ u, u.mT @ residuals)
