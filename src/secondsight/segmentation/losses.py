"""Losses on dense targets. A pixel whose target is all zero counts for nothing."""

import torch
from torch import Tensor

from secondsight.settings.segmentation import Loss


def segmentation_loss(logits: Tensor, target: Tensor, loss: Loss) -> Tensor:
    """Cross-entropy, plus the KL divergence of the smoothed distributions, plus soft Dice."""
    counted = target.sum(1, keepdim=True)
    pixels = counted.sum().clamp_min(1)
    log_predicted = logits.log_softmax(1)
    predicted = log_predicted.exp()
    total = -(target * log_predicted).sum() / pixels
    if loss.kl_weight:
        keep, floor = 1 - loss.smoothing, loss.smoothing / logits.shape[1]
        smooth_target = target * (keep / counted.clamp_min(1e-6)) + floor
        surprise = (smooth_target / (predicted * keep + floor)).log()
        total = total + loss.kl_weight * (smooth_target * counted * surprise).sum() / pixels
    if loss.dice_weight:
        # Every class weighs the same here, as it does in mIoU. The slack spares absent ones.
        slack = 1e-3 * pixels
        shared = (predicted * target).sum((0, 2, 3))
        sizes = (predicted * counted).sum((0, 2, 3)) + target.sum((0, 2, 3))
        total = total + loss.dice_weight * (1 - (2 * shared + slack) / (sizes + slack)).mean()
    return total


def reading_target(standardised: Tensor) -> Tensor:
    """Values with NaN for holes → (value × weight, weight), which can be resized and zoomed."""
    return torch.cat([standardised.nan_to_num(0), standardised.isfinite().float()], 1)


def reading_loss(output: Tensor, target: Tensor) -> Tensor:
    """The mean absolute error of the standardised value, which for depth is a log ratio."""
    weighted, weight = target.chunk(2, 1)
    return (output * weight - weighted).abs().sum() / weight.sum().clamp_min(1)
