"""The members' weights and the ridge penalty, chosen together by leave-one-out."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.classification.examples import Examples
from secondsight.settings.classification import SolvedRow

SAMPLE = 800
"""So many images choose them."""
USUAL_PENALTY, USUAL_SHARPNESS = 0.05, 10.0
_STEPS = 12


@dataclass(frozen=True)
class Mixture:
    centre: Tensor
    scale: Tensor
    """Of each coordinate. It is 0 for the members that a row leaves out."""
    shares: list[float]
    penalty: float
    losses: list[float]

    def __call__(self, vectors: Tensor) -> Tensor:
        """The coordinates that count, so that two images' product is their mixed kernel."""
        return ((vectors - self.centre) * self.scale)[:, self.scale > 0]


def usual_shares(row: SolvedRow, members: int) -> Tensor:
    """Where the search starts, in `Pooling`'s order: covariances, means, the class token."""
    lower = members // 2 - 1
    is_multilayer = row not in ("plain", "covariance")
    covariances = torch.tensor([0.5 * is_multilayer] * lower + [1])
    first_order = torch.tensor([0.05 * is_multilayer] * lower + [0.4, 0.2])
    has_covariance = row not in ("plain", "multilayer")
    return torch.cat([covariances * has_covariance, first_order * ("covariance" not in row)])


def choose(examples: Examples, lengths: list[int], row: SolvedRow = "ensemble") -> Mixture:
    """Minimise the leave-one-out cross-entropy. With few images the usual shares prevail."""
    usual = usual_shares(row, len(lengths))
    sample, used = examples.sample(SAMPLE), usual > 0
    vectors = sample.vectors(sample.rows)
    centre = vectors.mean(0)
    parts = (vectors - centre).split(lengths, 1)
    kernels = torch.stack([part @ part.T for part, kept in zip(parts, used, strict=True) if kept])
    spreads = kernels.diagonal(dim1=1, dim2=2).mean(1).clamp_min(1e-6)
    targets, weights = sample.targets, sample.weights
    judges = weights * sample.testable

    def settings(logs: Tensor) -> tuple[Tensor, Tensor]:
        return (usual[used].log() + logs[2:]).softmax(0), USUAL_PENALTY * logs[0].exp()

    def loss(logs: Tensor) -> Tensor:
        shares, penalty = settings(logs)
        inverse = inverse_of(torch.tensordot(shares / spreads, kernels, 1), penalty / weights)
        held_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        logits = held_out * USUAL_SHARPNESS * logs[1].exp()
        return functional.cross_entropy(logits, sample.labels, reduction="none") @ judges

    logs, losses = minimise(loss, 2 + len(kernels))
    found, penalty = settings(logs)
    shares, scales = torch.zeros(2, len(usual))
    shares[used], scales[used] = found, (found / spreads).sqrt()
    scale = scales.repeat_interleave(torch.tensor(lengths))
    means = [each / len(sample) for each in losses]
    return Mixture(centre, scale, shares.tolist(), penalty.item(), means)


def inverse_of(kernel: Tensor, penalties: Tensor) -> Tensor:
    """For kernel ridge regression. The constant stands for its bias."""
    return torch.cholesky_inverse(torch.linalg.cholesky(kernel + 1 + penalties.diag()))


def minimise(loss: Callable[[Tensor], Tensor], count: int) -> tuple[Tensor, list[float]]:
    """The most probable `count` numbers, and the best loss so far at each try.

    `loss` is a negative log-likelihood. The prior is standard normal, and cut off where a far
    trial step would overflow.
    """
    free, losses = torch.zeros(count, requires_grad=True), list[float]()
    optimiser = torch.optim.LBFGS([free], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss(free.clamp(-3, 3)) + free.square().sum() / 2
        value.backward()
        losses.append(min(value.item(), losses[-1] if losses else math.inf))
        return value

    optimiser.step(evaluate)
    return free.detach().clamp(-3, 3), losses
