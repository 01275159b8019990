"""Train the fast and the plain ensemble on real images, and compare their accuracy.

In a project with `solver: trained`:
`python -m benchmarks.accuracy FEATURES.json SPLIT.json...`, a split for each seed.
The plain one has float32, the d×d iteration, `nn.Linear`, and momentum in every layer.
"""

import math
import sys
from pathlib import Path

import torch
from torch import nn

from benchmarks.covariance import CoupledPooling
from secondsight.classification.train import batch_loss
from secondsight.data.store import Store
from secondsight.models.classifier import probabilities
from secondsight.networks import heads
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json
from secondsight.settings.classification import Epochs, Head, LearningRates, Members
from secondsight.training.cache import Index
from secondsight.training.deferred import LARGEST_GRADIENT, DeferredLinear, DeferredSGD
from secondsight.training.loop import fit

HEAD, TRAINING, RATE = Head(channels=64), Epochs(), LearningRates().ensemble


class InFloat32(nn.Sequential):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            return super().forward(maps.float())


def accuracy(index: Index, split: dict, seed: int, fast: bool) -> float:
    labels = torch.tensor([split["classes"].index(i["label"]) for i in Store(index.store).items])
    maps, sizes = index.maps(), (index.channels, index.recipe.grid[0], len(split["classes"]))
    torch.manual_seed(seed)
    network = heads.build(
        "ensemble", *sizes, HEAD, Members(), DeferredLinear if fast else nn.Linear
    )
    network.to(hardware.device())
    if fast:
        optimiser = DeferredSGD(network, RATE, TRAINING.momentum, TRAINING.weight_decay)
    else:
        network.pool = CoupledPooling()
        network, weights = InFloat32(network), list(network.parameters())
        optimiser = torch.optim.SGD(weights, RATE, TRAINING.momentum, 0, TRAINING.weight_decay)

        def clip(*_: object) -> None:
            nn.utils.clip_grad_norm_(weights, LARGEST_GRADIENT)

        optimiser.register_step_pre_hook(clip)
    views = list(range(maps.shape[1]))
    loss_at = batch_loss(network, maps, views, labels, split["train"], TRAINING, seed)
    steps = math.ceil(TRAINING.epochs * len(split["train"]) / TRAINING.batch_size)
    fit(network, optimiser, loss_at, steps, "fast" if fast else "plain")
    scored = torch.tensor(split["scored"])
    with torch.no_grad():
        guesses = torch.cat([probabilities(network, maps[part]).cpu() for part in scored.split(16)])
    return 100 * (guesses.argmax(1) == labels[scored]).float().mean().item()


hardware.tune()
features, *splits = map(Path, sys.argv[1:])
for name in "fast", "plain":
    scores = torch.tensor(
        [
            accuracy(Index.read(features), read_json(split), seed, name == "fast")
            for seed, split in enumerate(splits)
        ]
    )
    print(f"{name}: {scores.mean():.2f} ± {scores.std():.2f}, of {scores.numpy().round(2)}")
