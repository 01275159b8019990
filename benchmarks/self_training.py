"""A slice of an RGB-D round of the `cpu` preset: a pool frame is labelled, and a step is taken."""

from dataclasses import replace
from functools import partial
from itertools import count

import torch
from torch import Tensor

from benchmarks.frames import FRAMES, Files, Stored
from benchmarks.harness import Case, Step, autocast
from benchmarks.segmentation import Usual, our_step, outputs_differ, spec_of
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.models.segmenter import Segmenter
from secondsight.networks.backbones import Backbone, Taps
from secondsight.networks.batch import Batch
from secondsight.networks.light import LATTICE
from secondsight.runtime import hardware
from secondsight.segmentation.pseudo import soft_labels, teacher_labels
from secondsight.segmentation.sources import WINDOW, sparse_labels, true_labels
from secondsight.segmentation.sparse import compress
from secondsight.settings.segmentation import Segmentation

DEFAULT, GRID = Segmentation(), (24, 32)
RECIPE = Recipe(Taps(DEFAULT.network.backbone, DEFAULT.size, (-1,)), ("upright",), GRID)
SPEC = replace(spec_of(DEFAULT.network, "rgbd", DEFAULT.size), features=RECIPE, channels=768)
BATCH, TOP = DEFAULT.student.batch_size, DEFAULT.pseudo_labels.top
SLICES_A_FRAME = 6 * DEFAULT.student.steps // 795
"""NYU's 795 training frames are extracted once, for three rounds with depth and three without."""


def random_backbone() -> Backbone:
    return Backbone(RECIPE.taps, pretrained=False).to(hardware.device()).eval()


def ours() -> Step:
    model, slices = Segmenter(SPEC, pretrained=False), count()
    extractor = FrozenFeatures(RECIPE, random_backbone().state_dict())
    stored = Stored(Files(DEFAULT.size), torch.randn(1, *GRID, 768).bfloat16())
    pool, factors = stored.frames(SPEC, 1), torch.ones(1, device=hardware.device())

    def label() -> Tensor:
        labeller = partial(teacher_labels, pool, model.eval())
        (soft,) = soft_labels(pool, labeller, factors, DEFAULT.pseudo_labels)
        model.train()
        return compress(soft, soft.any(0), TOP).cpu()[None]

    sources = [
        sparse_labels(pool, BATCH // 2, label()),
        true_labels(stored.frames(SPEC), BATCH // 2),
    ]
    train = our_step(model, sources, DEFAULT.noise, DEFAULT.loss)

    def step() -> None:
        if next(slices) % SLICES_A_FRAME == 0:
            extractor.of_views(stored.first("rgb", 1))
        label()
        train()

    return step


@torch.no_grad()
def usual_maps(backbone: Backbone, rgb: Tensor, mixed: bool) -> Tensor:
    with autocast(mixed):
        return backbone(hardware.upload(rgb).float())[0]


def usual_slice(model: Usual, frame: Batch, windows: Batch) -> None:
    model.network.eval()
    with torch.no_grad():
        model(frame)[0].softmax(1).topk(TOP, 1).values.cpu()
    model.network.train()
    windows.target, windows.lattice = windows.target[..., ::LATTICE, ::LATTICE], (0, 0)
    model.train(windows)


def window(maps: Tensor) -> Tensor:
    side = WINDOW * maps.shape[2] // GRID[0]
    return maps[..., :side, :side]


def usual(mixed: bool) -> Step:
    model, backbone = Usual(Segmenter(SPEC, False), mixed, DEFAULT.loss), random_backbone()
    batches = Files(DEFAULT.size).batches(1 + BATCH)

    def step() -> None:
        rgb, depth, labels = next(batches)
        batch = replace(model.batch(rgb, depth, labels), features=usual_maps(backbone, rgb, mixed))
        usual_slice(model, batch.each(lambda x: x[:1]), batch.each(lambda x: window(x[1:])))

    return step


def cached() -> Step:
    model, backbone = Usual(Segmenter(SPEC, False), True, DEFAULT.loss), random_backbone()
    (rgb, depth, labels), slices = next(Files(DEFAULT.size).batches(FRAMES)), count()
    frames = model.batch(rgb, depth, labels)
    frames.features = torch.randn(FRAMES, 768, *GRID).to(
        hardware.device(), hardware.compute_dtype()
    )

    def step() -> None:
        if next(slices) % SLICES_A_FRAME == 0:
            usual_maps(backbone, rgb[:1], mixed=True)
        rows = torch.randint(FRAMES, (BATCH,), device=hardware.device())
        usual_slice(model, frames.each(lambda x: x[:1]), frames.each(lambda x: window(x)[rows]))

    return step


def disagreement() -> float:
    backbone, files = random_backbone(), Files(DEFAULT.size)
    image = Stored(files).first("rgb", 1)
    stored = Stored(files, FrozenFeatures(RECIPE, backbone.state_dict()).of_views(image)[0])
    fresh = usual_maps(backbone, image.permute(0, 3, 1, 2), mixed=False)
    return outputs_differ(Segmenter(SPEC, pretrained=False), stored, fresh)


CASE = Case(ours, usual, disagreement, BATCH, 2, 2 * SLICES_A_FRAME, cached)
