"""Train one row of the ablation on cached maps, and score it."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from secondsight.classification.views import harmless_views
from secondsight.data.store import Store
from secondsight.io import modelfile
from secondsight.models.classifier import ClassifierSpec, logits_of, probabilities
from secondsight.models.features import FrozenFeatures
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json, write_json
from secondsight.scoring.metrics import confusion_matrix
from secondsight.settings.classification import Epochs, Head, Members, Row
from secondsight.training.cache import Index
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
    index, split = Index.read(features), read_json(rows)
    numbers = {name: number for number, name in enumerate(split["classes"])}
    labels = torch.tensor([numbers[item["label"]] for item in Store(prepared).items])
    maps = index.maps()
    views = harmless_views(maps, labels, split["train"])
    recipe = replace(index.recipe, views=tuple(index.recipe.views[view] for view in views))
    spec = ClassifierSpec(
        row, split["classes"], recipe, index.channels, head, members or Members(count=1)
    )
    torch.manual_seed(seed)
    with hardware.memory_advice("classification.head.hidden, .channels or .members.count"):
        network = spec.build(DeferredLinear).to(hardware.device())
        maps = hardware.resident(maps)
        optimiser = DeferredSGD(network, learning_rate, training.momentum, training.weight_decay)
        loss_at = batch_loss(network, maps, views, labels, split["train"], training, seed)
        steps = math.ceil(training.epochs * len(split["train"]) / training.batch_size)
        label = f"{prepared.stem} {row}"
        write_curve(curve, fit(network, optimiser, loss_at, steps, label, checkpoint))
        state = settled_state(network)
        scored = torch.tensor(split["scored"])
        guesses = torch.cat(
            [probabilities(network, maps[part[:, None], views]) for part in scored.split(16)]
        )
    matrix = confusion_matrix(labels[scored].numpy(), guesses.argmax(1).numpy(), len(spec.classes))
    write_json(
        score,
        {
            "classes": spec.classes,
            "confusion": matrix.tolist(),
            "views": recipe.views,
            "trained_on": len(split["train"]),
            "environment": hardware.describe(),
        },
    )
    if model:
        modelfile.save(model, spec, state, FrozenFeatures(index.recipe).backbone.state_dict())


def batch_loss(
    network: nn.Module,
    maps: Tensor,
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
        truth = labels[batch].to(logits.device)
        return nn.functional.cross_entropy(logits, truth, label_smoothing=training.label_smoothing)

    return loss_at
