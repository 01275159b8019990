"""A segmenter's training step, data included."""

from itertools import count

import torch
from torch import Tensor

from benchmarks.frames import CLASSES, Files, Stored
from benchmarks.harness import Case, Step, autocast, relative_difference
from secondsight.io.images import Size
from secondsight.models.segmenter import Arm, Model, SegmenterSpec
from secondsight.networks.backbones import resize
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.segmentation.augment import add_noise
from secondsight.segmentation.frames import Frames
from secondsight.segmentation.losses import segmentation_loss
from secondsight.segmentation.sources import Source, draw, true_labels
from secondsight.segmentation.train import loss_of, optimiser_for
from secondsight.settings.segmentation import Loss, Network, Noise, Schedule

ADAPNET = Network(kind="adapnet", backbone="resnet50.a1_in1k", frozen=False)


def spec_of(network: Network, arm: Arm, size: Size) -> SegmenterSpec:
    values = list(range(CLASSES))
    sensor = Sensor("depth", centre=1, spread=0.4)
    return SegmenterSpec("segmenter", arm, network, size, list(map(str, values)), values, sensor)


def our_step(model: Model, sources: list[Source], noise: Noise, loss: Loss) -> Step:
    optimiser, steps = optimiser_for(model, Schedule()), count()

    def step() -> None:
        loss_of(model, add_noise(draw(model, sources, next(steps), 0), noise), loss).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


class Usual:
    """The same network, in eager mode and the default memory format."""

    def __init__(self, model: Model, mixed: bool, backbone: torch.nn.Module | None = None) -> None:
        self.spec, self.mixed, self.backbone = model.spec, mixed, backbone
        self.network = model.network.to(memory_format=torch.contiguous_format)

    def __call__(self, rgb: Tensor, depth: Tensor) -> list[Tensor]:
        rgb, encoded, features = rgb.to(hardware.device()).float(), None, None
        if self.spec.arm == "rgbd":
            encoded = self.spec.sensor.encode(resize(depth.to(rgb), self.spec.input_size))
        with autocast(self.mixed):
            if self.backbone:
                with torch.no_grad():
                    features = self.backbone(rgb)[0]
            return [output.float() for output in self.network(rgb, encoded, features)]

    def stepping(self, files: Files, batch: int, loss: Loss) -> Step:
        optimiser, batches = torch.optim.AdamW(self.network.parameters()), files.batches(batch)
        classes = torch.arange(CLASSES, device=hardware.device())[:, None, None]
        weights = 1, *self.network.auxiliary_weights

        def step() -> None:
            rgb, depth, labels = next(batches)
            target = (labels.to(hardware.device()) == classes).float()
            sum(
                weight * segmentation_loss(output, resize(target, output.shape[2:]), loss)
                for output, weight in zip(self(rgb, depth), weights, strict=True)
            ).backward()
            optimiser.step()
            optimiser.zero_grad()

        return step


def adapnet_case(arm: Arm, size: Size, batch: int) -> Case:
    spec, loss = spec_of(ADAPNET, arm, size), Loss(dice_weight=0)

    def ours() -> Step:
        sources = [true_labels(Stored(Files(size)).frames(size), batch, CLASSES)]
        return our_step(Model(spec, pretrained=False), sources, Noise(cutmix=0, masking=0), loss)

    def usual(mixed: bool) -> Step:
        return Usual(Model(spec, pretrained=False), mixed).stepping(Files(size), batch, loss)

    def disagreement() -> float:
        model, stored = Model(spec, pretrained=False), Stored(Files(size))
        return outputs_differ(model, stored, stored.frames(size, 2))

    return Case(ours, usual, disagreement, batch, repeats=5)


@torch.no_grad()
def outputs_differ(
    model: Model, stored: Stored, frames: Frames, backbone: torch.nn.Module | None = None
) -> float:
    model.network.eval()
    ours = model(frames.batch(model, range(len(frames)), [False] * len(frames)))[0]
    rgb, depth = (stored.first(key, len(frames)) for key in ("rgb", "sensor"))
    usual = Usual(model, False, backbone)(rgb.permute(0, 3, 1, 2), depth[:, None])[0]
    return relative_difference(ours, usual)
