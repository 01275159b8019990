"""A segmenter's training step, data included."""

from itertools import count

import torch
from torch import Tensor

from benchmarks.frames import CLASSES, Files, Stored
from benchmarks.harness import Case, Step, autocast, relative_difference
from secondsight.io.raster import Size
from secondsight.models.segmenter import Arm, Segmenter, SegmenterSpec
from secondsight.networks.backbones import resize
from secondsight.networks.batch import Batch
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.segmentation.augment import add_noise
from secondsight.segmentation.losses import segmentation_loss
from secondsight.segmentation.sources import Source, draw, true_labels
from secondsight.segmentation.train import loss_of, optimiser_for
from secondsight.settings.segmentation import Loss, Network, Noise, Schedule

ADAPNET = Network(kind="adapnet", backbone="resnet50.a1_in1k", frozen=False)


def spec_of(network: Network, arm: Arm, size: Size) -> SegmenterSpec:
    values = list(range(CLASSES))
    sensor = Sensor("depth", centre=1, spread=0.4, format=2)
    return SegmenterSpec("segmenter", arm, network, size, list(map(str, values)), values, sensor)


def our_step(model: Segmenter, sources: list[Source], noise: Noise, loss: Loss) -> Step:
    optimiser, steps = optimiser_for(model, Schedule()), count()

    def step() -> None:
        loss_of(model, add_noise(draw(sources, next(steps), 0), noise), loss).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


class Usual:
    """The same network, in eager mode and the default memory format."""

    def __init__(self, model: Segmenter, mixed: bool, loss: Loss) -> None:
        self.spec, self.mixed, self.loss = model.spec, mixed, loss
        self.network = model.network.to(memory_format=torch.contiguous_format)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), fused=True)

    def batch(self, rgb: Tensor, depth: Tensor, labels: Tensor) -> Batch:
        """From maps (B, C, H, W), as a data loader gives them."""
        rgb, depth, labels = map(hardware.upload, (rgb, depth, labels))
        size, classes = self.spec.input_size, torch.arange(CLASSES, device=labels.device)
        batch = Batch(resize(rgb.float(), size))
        batch.target = resize((labels == classes[:, None, None]).float(), size)
        if self.spec.input_sensor:
            batch.sensor = self.spec.input_sensor.encode(resize(depth, size))
        return batch

    def __call__(self, batch: Batch) -> list[Tensor]:
        with autocast(self.mixed):
            return [output.float() for output in self.network(batch)]

    def train(self, batch: Batch) -> None:
        weights = 1, *self.network.auxiliary_weights
        sum(
            weight * segmentation_loss(output, resize(batch.target, output.shape[2:]), self.loss)
            for output, weight in zip(self(batch), weights, strict=True)
        ).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()


def adapnet_case(arm: Arm, size: Size, batch: int) -> Case:
    spec, loss = spec_of(ADAPNET, arm, size), Loss(dice_weight=0)

    def ours() -> Step:
        sources = [true_labels(Stored(Files(size)).frames(spec), batch)]
        return our_step(
            Segmenter(spec, pretrained=False), sources, Noise(cutmix=0, masking=0), loss
        )

    def usual(mixed: bool) -> Step:
        model = Usual(Segmenter(spec, pretrained=False), mixed, loss)
        batches = Files(size).batches(batch)
        return lambda: model.train(model.batch(*next(batches)))

    def disagreement() -> float:
        return outputs_differ(Segmenter(spec, pretrained=False), Stored(Files(size)))

    return Case(ours, usual, disagreement, batch, repeats=5)


@torch.no_grad()
def outputs_differ(model: Segmenter, stored: Stored, features: Tensor | None = None) -> float:
    """On the first frame. `features` are the usual side's."""
    ours = model.eval().outputs(stored.frames(model.spec).inputs(0, False))[0]
    usual = Usual(model, False, Loss())
    rgb, depth = (stored.first(key, 1).permute(0, 3, 1, 2) for key in ("rgb", "sensor"))
    batch = usual.batch(rgb, depth, stored.first("labels", 1)[:, None])
    batch.features = features
    return relative_difference(ours, usual(batch)[0])
