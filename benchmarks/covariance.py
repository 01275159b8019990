"""Covariance pooling, forward and backward, on a batch of 32."""

import torch
from torch import Tensor, nn

from benchmarks.harness import Case, Step, autocast, relative_difference
from secondsight.networks.covariance import CovariancePooling
from secondsight.runtime import hardware

BATCH = 32


class CoupledPooling(nn.Module):
    """The d×d iteration of fast-MPN-COV, skipping the same idle products, through autograd."""

    def forward(self, maps: Tensor) -> Tensor:
        x = maps.flatten(2)
        x = x - x.mean(2, keepdim=True)
        covariance = x @ x.mT / x.shape[2]
        trace = covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
        y = covariance / trace
        three = 3 * torch.eye(x.shape[1], device=x.device, dtype=y.dtype)
        z = 0.5 * (three - y)
        y = y @ z
        for _ in range(3):
            factor = 0.5 * (three - z @ y)
            y, z = y @ factor, factor @ z
        root = 0.5 * y @ (three - z @ y) * trace.sqrt()
        rows, columns = torch.triu_indices(*three.shape, device=x.device)
        return root.flatten(1).index_select(1, rows * len(three) + columns)


def case(channels: int, side: int) -> Case:
    def maps() -> Tensor:
        return torch.randn(BATCH, channels, side, side, device=hardware.device()).relu()

    def stepping(pool: nn.Module, x: Tensor, mixed: bool) -> Step:
        x.requires_grad_()

        def step() -> object:
            with autocast(mixed):
                pooled = pool(x)
            x.grad = None
            pooled.backward(pooled)
            return x.grad

        return step

    def ours(x: Tensor | None = None) -> Step:
        x = maps() if x is None else x
        x = x.detach().to(hardware.compute_dtype(), memory_format=torch.channels_last)
        return stepping(CovariancePooling(), x, mixed=False)

    def usual(mixed: bool) -> Step:
        # Under autocast, the layer before it hands over bfloat16 too.
        return stepping(CoupledPooling(), maps().bfloat16() if mixed else maps(), mixed)

    def disagreement() -> float:
        x = maps()
        return relative_difference(ours(x)(), stepping(CoupledPooling(), x, mixed=False)())

    return Case(ours, usual, disagreement, BATCH, repeats=9)
