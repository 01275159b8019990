"""Soft labels in two bytes a kept class: its number, and its probability in 255ths."""

import torch
from torch import Tensor


def compress(probabilities: Tensor, kept: Tensor, top: int) -> Tensor:
    """(C, H, W) and a mask (H, W) → (2, top, H, W): the likeliest classes, renormalised."""
    values, classes = probabilities.permute(1, 2, 0).contiguous().topk(min(top, len(probabilities)))
    weights = (values * (255 * kept / values.sum(2))[..., None]).round()
    return torch.stack([classes.byte(), weights.byte()]).permute(0, 3, 1, 2).contiguous()


def expand(sparse: Tensor, classes: int) -> Tensor:
    """(B, 2, top, H, W) → (B, C, H, W), all zero where the pixel was not kept."""
    dense = torch.zeros(len(sparse), classes, *sparse.shape[3:], device=sparse.device)
    return dense.scatter_(1, sparse[:, 0].long(), sparse[:, 1] / 255)
