"""Each kind of training step keeps its tensors on the card, and never waits for it."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from support.gpu import NoWaiting, pretend_gpu

from benchmarks.frames import CLASSES, Files, Stored
from benchmarks.segmentation import ADAPNET, spec_of
from secondsight.classification.train import batch_loss
from secondsight.models.features import Recipe
from secondsight.models.segmenter import Segmenter
from secondsight.networks import heads
from secondsight.networks.backbones import Taps
from secondsight.runtime import hardware
from secondsight.segmentation import augment
from secondsight.segmentation.pseudo import soft_labels, teacher_labels
from secondsight.segmentation.sources import draw, sparse_labels, true_labels
from secondsight.segmentation.train import loss_of
from secondsight.settings.classification import Epochs, Head, Members
from secondsight.settings.segmentation import Loss, Network, Noise, PseudoLabels
from secondsight.training.deferred import DeferredLinear, DeferredSGD

SIZE = 56, 84
RECIPE = Recipe(Taps("unused", SIZE), ("upright",), (4, 6))
LIGHT = replace(spec_of(Network(), "rgbd", SIZE), features=RECIPE, channels=8, sensor_features=True)


@pytest.fixture(scope="module")
def stored():
    return Stored(Files(SIZE), torch.randn(1, 4, 6, 8))


@pytest.mark.parametrize("spec", [LIGHT, spec_of(ADAPNET, "rgbd", SIZE)], ids=["light", "SSMA"])
def test_a_students_step(stored, spec):
    torch.manual_seed(0)
    frames, sparse = stored.frames(spec), torch.ones(16, 2, 3, *spec.input_size, dtype=torch.uint8)
    with pretend_gpu():
        model = Segmenter(spec, pretrained=False)
        sources = [sparse_labels(frames, 8, sparse), true_labels(frames, 8)]
        with NoWaiting():
            batch = augment.add_noise(draw(sources, 0, 0), Noise(cutmix=1))
            if spec.features:
                augment.hide_a_modality(batch, 0.5)
                augment.grey_out(batch)
            loss_of(model, batch, Loss()).backward()
    assert next(model.parameters()).grad.is_meta


def test_labelling_the_pool(stored):
    pool, remembered = stored.frames(LIGHT, 1), torch.ones(1, 2, 3, 32, 48, dtype=torch.uint8)
    with pretend_gpu():
        labeller = partial(teacher_labels, pool, Segmenter(replace(LIGHT, smoothing=1)).eval())
        factors, selection = hardware.upload(torch.ones(1)), PseudoLabels(depth_smoothing=1)
        with NoWaiting():
            (labels,) = soft_labels(pool, labeller, factors, selection, remembered)
    assert labels.is_meta and len(labels) == CLASSES


@pytest.mark.parametrize("subsets", ["chained", "random"])
def test_an_ensembles_step(subsets):
    maps, labels = torch.randn(8, 2, 4, 4, 24).bfloat16(), torch.arange(8) % 2
    head, members = Head(channels=8, hidden=16), Members(count=2, subsets=subsets)
    with pretend_gpu():
        network = heads.build("ensemble", [8, 16], 4, 2, head, members, DeferredLinear)
        optimiser = DeferredSGD(network.to(hardware.device()), 0.01, 0.9, 0)
        loss_at = batch_loss(network, maps, [0, 1], labels, list(range(8)), Epochs(), 0)
        loss_at(0).backward()  # may upload constants
        with NoWaiting():
            loss_at(1).backward()
            optimiser.step()
    assert next(network.parameters()).grad.is_meta
