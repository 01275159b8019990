"""Lay one thumbnail over another, and measure what they share and where they differ."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.data.duplicates.thumbnails import grey

_CLIPPED = 0.92
_NOISE = 0.001
"""What rounding to 8 bits leaves, where white is 1."""


def align(moving: Tensor, fixed: Tensor, maps: Tensor, slacks: list[float]) -> Tensor:
    """Refine affine maps (B, 2, 3) from `fixed` into `moving`, by a Gauss-Newton step a slack."""
    moving, fixed = grey(moving), grey(fixed)
    points = _points(fixed)
    taper = _taper(points[None])  # many cameras and scanners leave a border
    down, across = torch.gradient(fixed, spacing=2 / fixed.shape[-1], dim=(2, 3))
    # The last two terms fit the exposure; the first of them is filled in at each step.
    terms = torch.cat([across * points, down * points, fixed, torch.ones_like(fixed)], 1)
    for slack in slacks:
        warped, shared = warp(moving, maps)
        terms[:, 6:7], weights = warped, shared * taper
        weights = weights * _agreement(warped, fixed, weights, slack)
        step = _regress(terms, fixed, weights)[..., :6].reshape(-1, 2, 3)
        maps = maps + maps[..., :2] @ step.clamp(-0.1, 0.1)
    return maps


def warp(images: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """The images as the maps see them, and weights that fall to 0 at their edges."""
    grid = (maps @ _points(images).flatten(1)).unflatten(2, images.shape[2:])
    warped = functional.grid_sample(images, grid.permute(0, 2, 3, 1), "bilinear", "border", False)
    return warped, _taper(grid)


def nested(maps: Tensor) -> Tensor:
    """Whether one image's view lies within the other's, as a crop's does and a pan's does not."""
    inverse = torch.linalg.inv_ex(maps[..., :2]).inverse
    back = torch.cat([inverse, inverse @ maps[..., 2:]], 2)
    return torch.minimum(*(each.abs().sum(2).amax(1) for each in (maps, back))) < 1.012


def unmoved(maps: Tensor) -> Tensor:
    """Whether no point moves by as much as 2% of the side."""
    return (maps - torch.eye(2, 3)).abs().sum(2).amax(1) < 0.04


def coherence(warped: Tensor, fixed: Tensor, shared: Tensor) -> Tensor:
    """The mean agreement in phase over spatial frequencies: 1 for a copy, 0 by chance.

    All frequencies above the noise count alike, so one horizon or regular texture counts little.
    """
    side = fixed.shape[-1]
    taper = shared * _taper(_points(fixed)[None])
    radius = torch.hypot(torch.fft.fftfreq(side)[:, None], torch.fft.rfftfreq(side))
    phases = []
    for images in grey(warped), grey(fixed):
        spectra = torch.fft.rfft2((images - _mean(images, taper)) * taper, norm="ortho")
        band = spectra[:, 0, (radius > 0.04) & (radius < 0.33)]
        noise = _NOISE + 0.1 * spectra.abs().square().mean((2, 3)).sqrt()
        phases.append(torch.view_as_real(band / (band.abs() + noise)).flatten(1))
    return functional.cosine_similarity(phases[0], phases[1])


class Difference(NamedTuple):
    """In units of the images' contrast."""

    usual: Tensor
    worst: Tensor
    unexplained: Tensor
    """The worst spot that a move of one pixel does not account for."""


def difference(warped: Tensor, fixed: Tensor, shared: Tensor) -> Difference:
    """What is left once either image is given the other's lighting and sharpness."""
    # Two pixels in from either image's edge, where a border may bleed.
    outside = functional.pad(_dilated((shared == 0).float())[..., 1:-1, 1:-1], [1] * 4, value=1)
    inside = _dilated(outside) == 0
    return Difference(*torch.maximum(_left(warped, fixed, inside), _left(fixed, warped, inside)))


def _left(source: Tensor, target: Tensor, inside: Tensor) -> Tensor:
    def gaps(low: Tensor, high: Tensor) -> Tensor:
        return _blurred((target - target.clamp(low, high)).abs().amax(1, True) * inside).flatten(1)

    terms = torch.cat([source, source**2, _blurred(source), torch.ones_like(source[:, :1])], 1)
    weights = unclipped = inside & (torch.maximum(source, target).amax(1, True) < _CLIPPED)
    for _ in range(2):  # the second fit discounts what the first could not explain
        relit = (_regress(terms, target, weights) @ terms.flatten(2)).view_as(target).clamp(0, 1)
        weights = unclipped / (1 + ((target - relit).abs().amax(1, True) / 0.04) ** 2)
    brightest = torch.where(source > _CLIPPED, 1, relit)
    in_place, nearby = gaps(relit, brightest), gaps(-_dilated(-relit), _dilated(brightest))
    usual = in_place.where(inside.flatten(1), torch.nan).nanquantile(0.7, 1) + 3 * _NOISE
    contrast = _mean((target - _mean(target, inside)) ** 2, inside).mean((1, 2, 3)).sqrt() + 0.03
    return torch.stack([usual, in_place.amax(1), nearby.amax(1)]) / contrast


def _points(images: Tensor) -> Tensor:
    """The pixels' x, y and 1, in coordinates from −1 to 1."""
    side = images.shape[-1]
    line = (torch.arange(side) + 0.5) * 2 / side - 1
    return torch.stack([*torch.meshgrid(line, line, indexing="xy"), torch.ones(side, side)])


def _taper(points: Tensor) -> Tensor:
    fall = (1 - points[:, :2] ** 2).clamp(min=0)
    return fall[:, :1] * fall[:, 1:]


def _blurred(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)


def _dilated(images: Tensor) -> Tensor:
    return functional.max_pool2d(images, 3, 1, 1)


def _mean(images: Tensor, weights: Tensor) -> Tensor:
    return (images * weights).sum((2, 3), True) / weights.sum((2, 3), True).clamp(min=1)


def _agreement(warped: Tensor, fixed: Tensor, weights: Tensor, slack: float) -> Tensor:
    """Near 0 on what only one image shows, which must not pull the rest out of line.

    An edge that both show may still be `slack` pixels off.
    """
    pair = torch.cat([warped, fixed], 1)
    pair = pair - _mean(pair, weights)
    pair = pair / (_mean(pair.abs(), weights) + _NOISE)
    gaps = pair.diff(dim=1).abs()
    shared_edges = torch.hypot(*torch.gradient(pair, dim=(2, 3))).amin(1, True)
    return 1 / (1 + (gaps / (2 * _mean(gaps, weights) + slack * shared_edges + _NOISE)) ** 4)


def _regress(terms: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Each target channel's least-squares coefficients: (B, targets, terms)."""
    weighted = (terms * weights).flatten(2)
    gram = weighted @ terms.flatten(2).mT + 1e-3 * torch.eye(terms.shape[1])
    return torch.linalg.solve_ex(gram, weighted @ targets.flatten(2).mT).result.mT.nan_to_num()
