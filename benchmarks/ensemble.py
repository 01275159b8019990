"""A training step of the full-size ensemble, with its share of feature extraction."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor, nn

from benchmarks.covariance import CoupledPooling
from benchmarks.harness import Case, Step, autocast, relative_difference
from secondsight.classification.train import batch_loss
from secondsight.models.classifier import logits_of
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.networks import heads
from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.runtime import hardware
from secondsight.settings.classification import Epochs, Head, Members
from secondsight.training.deferred import DeferredLinear, DeferredSGD, settled_state

BATCH, EPOCHS, CLASSES, RATE = 32, 30, 21, 0.01
STEPS = 16
SHARE = STEPS * BATCH // EPOCHS
"""The new images in STEPS steps: each is extracted once, and seen in every epoch."""
RECIPE = Recipe(Taps("vgg16.tv_in1k", (224, 224)), ("upright", "mirrored"), (14, 14))
FULL = Head(channels=256, hidden=4096)


def build(head: Head, wide: heads.Linear) -> nn.Module:
    network = heads.build("ensemble", [256, 512, 512], 14, CLASSES, head, Members(count=10), wide)
    return network.to(hardware.device())


def usual_head(head: Head) -> tuple[nn.Module, torch.optim.SGD]:
    """With the update that ours stands for. Momentum on the wide layers would only slow it."""
    network = build(head, nn.Linear)
    network.pool = CoupledPooling()
    wide = [member[1].weight for member in network.hidden]
    others = [each for each in network.parameters() if each not in set(wide)]
    groups = [
        {"params": others},
        {"params": wide, "lr": RATE / 0.1, "momentum": 0, "weight_decay": 0},
    ]
    return network, torch.optim.SGD(groups, RATE, 0.9, weight_decay=Epochs().weight_decay)


def usual_maps(backbone: Backbone, images: Tensor) -> Tensor:
    with torch.no_grad():
        layers = [resize(maps, RECIPE.grid) for maps in backbone(images)]
    return torch.cat([x / x.square().mean((1, 2, 3), keepdim=True).sqrt() for x in layers], 1)


def random_backbone() -> Backbone:
    return Backbone(RECIPE.taps, pretrained=False).to(hardware.device()).eval()


def random_images(number: int) -> Tensor:
    return torch.randint(256, (number, 224, 224, 3), dtype=torch.uint8)


def ours() -> Step:
    network, training = build(FULL, DeferredLinear), Epochs(batch_size=BATCH)
    optimiser = DeferredSGD(network, RATE, training.momentum, training.weight_decay)
    extractor = FrozenFeatures(RECIPE, random_backbone().state_dict())
    maps = torch.rand(2 * BATCH, 2, 14, 14, 1280, device=hardware.device()).bfloat16()
    labels, steps = torch.randint(CLASSES, (len(maps),)), count()
    loss_at = batch_loss(network, maps, [0, 1], labels, list(range(len(maps))), training, seed=0)
    share = random_images(SHARE)

    def step() -> None:
        number = next(steps)
        if number % STEPS == 1:
            extractor.of_views(share)
        loss_at(number).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def usual_step(maps_of: Callable[[], Tensor], mixed: bool) -> Step:
    network, optimiser = usual_head(FULL)
    labels = torch.randint(CLASSES, (BATCH,), device=hardware.device())

    def step() -> None:
        with autocast(mixed):
            loss = nn.functional.cross_entropy(network(maps_of()), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def usual(mixed: bool) -> Step:
    backbone = random_backbone()
    images = random_images(BATCH).to(hardware.device()).permute(0, 3, 1, 2)
    return usual_step(lambda: usual_maps(backbone, images), mixed)


def cached() -> Step:
    backbone, steps = random_backbone(), count()
    share = random_images(len(RECIPE.views) * SHARE).to(hardware.device()).permute(0, 3, 1, 2)
    maps = torch.rand(2 * BATCH, 1280, 14, 14, device=hardware.device()).to(
        hardware.compute_dtype()
    )

    def maps_of() -> Tensor:
        if next(steps) % STEPS == 1:
            usual_maps(backbone, share)
        return maps[torch.randint(len(maps), (BATCH,))]

    return usual_step(maps_of, mixed=True)


def disagreement() -> float:
    """In the maps, and in the logits after three steps, at a width at which both sides fit."""
    head, images = Head(channels=64, hidden=256, dropout=0), random_images(4)
    backbone = random_backbone()
    fast, (plain, plain_optimiser) = build(head, DeferredLinear), usual_head(head)
    plain.load_state_dict(settled_state(fast))
    cached = FrozenFeatures(RECIPE, backbone.state_dict()).of_views(images)[:, 0]
    fresh = usual_maps(backbone, images.to(hardware.device()).permute(0, 3, 1, 2))
    # A VGG with random weights gives all images much the same maps, so the heads get others.
    maps = torch.rand(BATCH, 14, 14, 1280, device=hardware.device()).bfloat16()
    labels, logits = torch.randint(CLASSES, (BATCH,), device=hardware.device()), []
    for forward, optimiser in (
        (lambda: logits_of(fast, maps), DeferredSGD(fast, RATE, 0.9, Epochs().weight_decay)),
        (lambda: plain(maps.float().permute(0, 3, 1, 2)), plain_optimiser),
    ):
        for _ in range(3):
            nn.functional.cross_entropy(forward(), labels).backward()
            optimiser.step()
            optimiser.zero_grad()
        logits.append(forward())
    return max(relative_difference(*logits), relative_difference(cached.permute(0, 3, 1, 2), fresh))


CASE = Case(ours, usual, disagreement, BATCH, repeats=2, steps_a_repeat=STEPS, cached=cached)
