"""A 400th of an RGB-D round of the `cpu` preset: labelling the pool, then the student's steps."""

from dataclasses import replace
from itertools import count

import torch

from benchmarks.frames import CLASSES, FRAMES, Files, Stored
from benchmarks.harness import Case, Step
from benchmarks.segmentation import Usual, our_step, outputs_differ, spec_of
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.models.segmenter import Model
from secondsight.networks.backbones import Backbone, Taps
from secondsight.runtime import hardware
from secondsight.segmentation.pseudo import soft_labels
from secondsight.segmentation.sources import sparse_labels, true_labels
from secondsight.segmentation.sparse import compress
from secondsight.settings.segmentation import Segmentation

DEFAULT = Segmentation()
RECIPE = Recipe(
    Taps(DEFAULT.network.backbone, DEFAULT.size, (-1,)), ("upright", "mirrored"), (24, 32)
)
SPEC = replace(spec_of(DEFAULT.network, "rgbd", DEFAULT.size), features=RECIPE, channels=768)
STEPS, BATCH = DEFAULT.student.steps // 400, DEFAULT.student.batch_size
POOL = 2
"""Of 595 frames, rounded up."""
SLICES_A_FRAME = 3
"""NYU's 795 training frames are extracted once for six rounds: one frame in three slices."""


def random_backbone() -> Backbone:
    return Backbone(RECIPE.taps, pretrained=False).to(hardware.device()).eval()


def ours() -> Step:
    model, stored = Model(SPEC, pretrained=False), Stored(Files(DEFAULT.size))
    extractor, image = (
        FrozenFeatures(RECIPE, random_backbone().state_dict()),
        stored.first("rgb", 1),
    )
    frames, pool = stored.frames(SPEC.input_size), stored.frames(SPEC.input_size, POOL)
    maps = extractor.of_views(image)[0]
    frames.features = pool.features = [maps.clone() for _ in range(FRAMES)]

    def label() -> torch.Tensor:
        model.network.eval()
        soft = soft_labels(pool, model, SPEC.sensor, DEFAULT.pseudo_labels)
        sparse = [compress(each, each.any(0), DEFAULT.pseudo_labels.top).cpu() for each in soft]
        model.network.train()
        return torch.stack(sparse)

    sources = [
        sparse_labels(pool, BATCH // 2, CLASSES, label()),
        true_labels(frames, BATCH // 2, CLASSES),
    ]
    train, slices = our_step(model, sources, DEFAULT.noise, DEFAULT.loss), count()

    def step() -> None:
        if next(slices) % SLICES_A_FRAME == 0:
            extractor.of_views(image)
        label()
        for _ in range(STEPS):
            train()

    return step


def usual(mixed: bool) -> Step:
    """Spared our smoothing of the labels."""
    model, files = (
        Usual(Model(SPEC, pretrained=False), mixed, random_backbone()),
        Files(DEFAULT.size),
    )
    train = model.stepping(files, BATCH, DEFAULT.loss)
    rgb, depth, _ = torch.utils.data.default_collate([files[row] for row in range(POOL)])

    def step() -> None:
        model.network.eval()
        with torch.no_grad():
            both = model(torch.cat([rgb, rgb.flip(3)]), torch.cat([depth, depth.flip(3)]))[0]
            upright, mirrored = both.softmax(1).chunk(2)
            (upright + mirrored.flip(3)).topk(DEFAULT.pseudo_labels.top, 1).values.cpu()
        model.network.train()
        for _ in range(STEPS):
            train()

    return step


def disagreement() -> float:
    backbone, stored = random_backbone(), Stored(Files(DEFAULT.size))
    frames, extractor = (
        stored.frames(SPEC.input_size, 1),
        FrozenFeatures(RECIPE, backbone.state_dict()),
    )
    frames.features = list(extractor.of_views(stored.first("rgb", 1)))
    return outputs_differ(Model(SPEC, pretrained=False), stored, frames, backbone)


CASE = Case(ours, usual, disagreement, STEPS * BATCH, repeats=2, steps_a_repeat=2 * SLICES_A_FRAME)
