"""The baseline that most people would try: ResNet-50, fine-tuned whole with timm's usual parts."""

import math

import numpy as np
import timm
import torch
from PIL import Image
from timm.data import create_transform
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler
from torch import Tensor
from torch.nn import functional

from secondsight.runtime import hardware
from secondsight.training.loop import batch_at

EPOCHS, BATCH = 30, 16


def fine_tuned(rgb: np.ndarray, labels: Tensor, train: Tensor, scored: Tensor) -> Tensor:
    """The scored images' logits."""
    model = timm.create_model(
        "resnet50.a1_in1k", pretrained=True, num_classes=int(labels.max()) + 1
    )
    model.to(hardware.device(), memory_format=torch.channels_last)
    augment = create_transform(224, is_training=True, auto_augment="rand-m7-mstd0.5-inc1")
    plain = create_transform(224, crop_pct=1)

    def logits(rows: Tensor, transform) -> Tensor:
        images = torch.stack([transform(Image.fromarray(rgb[row])) for row in rows.tolist()])
        with hardware.autocast():
            return model(images.to(hardware.device(), memory_format=torch.channels_last)).float()

    steps = math.ceil(EPOCHS * len(train) / BATCH)
    optimiser = create_optimizer_v2(model, "adamw", lr=1e-3, weight_decay=0.05)
    schedule = CosineLRScheduler(optimiser, steps, warmup_t=steps // 10)
    for step in range(steps):
        schedule.step(step)
        rows = train[batch_at(step, BATCH, len(train), 0)]
        truth = hardware.upload(labels[rows])
        functional.cross_entropy(logits(rows, augment), truth, label_smoothing=0.1).backward()
        optimiser.step()
        optimiser.zero_grad()
    model.eval()
    with torch.no_grad():
        return torch.cat([logits(rows, plain).cpu() for rows in scored.split(BATCH)])
