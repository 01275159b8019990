"""A training step of the full-size ensemble, with its share of feature extraction."""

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


def random_images(number: int) -> Tensor:
    return torch.randint(256, (number, 224, 224, 3), dtype=torch.uint8)


def ours() -> Step:
    network, training = build(FULL, DeferredLinear), Epochs(batch_size=BATCH)
    optimiser = DeferredSGD(network, RATE, training.momentum, training.weight_decay)
    extractor = FrozenFeatures(RECIPE, Backbone(RECIPE.taps, pretrained=False).state_dict())
    maps = torch.rand(2 * BATCH, 2, 14, 14, 1280, device=hardware.device()).bfloat16()
    labels, steps = torch.randint(CLASSES, (len(maps),)), count()
    loss_at = batch_loss(network, maps, [0, 1], labels, list(range(len(maps))), training, seed=0)
    # Each image is extracted once and seen EPOCHS times: 17 new images in 16 steps.
    share = random_images(16 * BATCH // EPOCHS)

    def step() -> None:
        number = next(steps)
        if number % 16 == 1:
            extractor.of_views(share)
        loss_at(number).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def usual(mixed: bool) -> Step:
    network, optimiser = usual_head(FULL)
    backbone = Backbone(RECIPE.taps, pretrained=False).to(hardware.device()).eval()
    images = random_images(BATCH).to(hardware.device()).permute(0, 3, 1, 2)
    labels = torch.randint(CLASSES, (BATCH,), device=hardware.device())

    def step() -> None:
        with autocast(mixed):
            loss = nn.functional.cross_entropy(network(usual_maps(backbone, images)), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def disagreement() -> float:
    """In the maps, and in the logits after three steps, at a width at which both sides fit."""
    head, images = Head(channels=64, hidden=256, dropout=0), random_images(4)
    backbone = Backbone(RECIPE.taps, pretrained=False).to(hardware.device()).eval()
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


CASE = Case(ours, usual, disagreement, BATCH, repeats=2, steps_a_repeat=16)
