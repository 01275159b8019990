"""Train one row of the ablation on cached maps, and score it."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from secondsight.classification.dataset import Dataset
from secondsight.classification.views import harmless_views
from secondsight.models.classifier import logits_of, probabilities, save
from secondsight.models.features import FrozenFeatures
from secondsight.runtime import hardware
from secondsight.settings.classification import Epochs, Head, Members, Row
from secondsight.training.cache import Maps
from secondsight.training.deferred import DeferredLinear, DeferredSGD, settled_state
from secondsight.training.loop import batch_at, fit, write_curve


def train(
    prepared: Path,
    features: Path,
    rows: Path,
    row: Row,
    head: Head,
    training: Epochs,
    learning_rate: float,
    seed: int,
    score: Path,
    curve: Path,
    members: Members | None = None,
    model: Path | None = None,
    checkpoint: Path | None = None,
) -> None:
    """Score here and not in a step of its own, so that gigabytes of weights need not be kept."""
    data = Dataset(prepared, features, rows)
    views = harmless_views(data.maps, data.examples(data.train))
    spec = data.spec(row, views, head=head, members=members or Members(count=1))
    torch.manual_seed(seed)
    with hardware.memory_advice("classification.head.hidden, .channels or .members.count"):
        network = spec.build(DeferredLinear).to(hardware.device())
        maps = hardware.resident(data.maps)
        optimiser = DeferredSGD(network, learning_rate, training.momentum, training.weight_decay)
        loss_at = batch_loss(network, maps, views, data.labels, data.train.tolist(), training, seed)
        steps = math.ceil(training.epochs * len(data.train) / training.batch_size)
        label = f"{prepared.stem} {row}"
        write_curve(curve, fit(network, optimiser, loss_at, steps, label, checkpoint))
        state = settled_state(network)
        with torch.no_grad():
            batches = (maps[part][:, views] for part in data.scored.split(16))
            chances = torch.cat([probabilities(network, each).cpu() for each in batches])
    data.record(score, spec, data.scored, chances, trained_on=len(data.train))
    if model:
        save(model, spec, state, FrozenFeatures(spec.features))


def batch_loss(
    network: nn.Module,
    maps: Maps | Tensor,
    views: list[int],
    labels: Tensor,
    rows: list[int],
    training: Epochs,
    seed: int,
) -> Callable[[int], Tensor]:
    def loss_at(step: int) -> Tensor:
        batch = [rows[at] for at in batch_at(step, training.batch_size, len(rows), seed)]
        chosen = torch.stack(
            [maps[row, views[int(torch.randint(len(views), ()))]] for row in batch]
        )
        logits = logits_of(network, chosen)
        truth = hardware.upload(labels[batch])
        return nn.functional.cross_entropy(logits, truth, label_smoothing=training.label_smoothing)

    return loss_at
