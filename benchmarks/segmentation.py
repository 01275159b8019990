"""A segmenter's training step, data included: on cached features, and trained whole."""

import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.harness import Case, Step, autocast, relative_difference
from secondsight import hardware
from secondsight.datasets import folders, kinect
from secondsight.features import FrozenFeatures, Recipe
from secondsight.files import write_json
from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.segmentation.augment import add_noise
from secondsight.segmentation.frames import Frames
from secondsight.segmentation.losses import segmentation_loss
from secondsight.segmentation.model import Arm, Model
from secondsight.segmentation.train import Job, Setup, draw, loss_of, optimiser_for
from secondsight.settings import Loss, Network, Noise, Schedule, Segmentation
from secondsight.synthetic.rooms import CLASSES, Room

FRAMES = 16
ADAPNET = Network(kind="adapnet", backbone="resnet50.a1_in1k", frozen=False)


class Bench:
    """Generated 640×480 frames on disk, their store, and a network with random weights."""

    def __init__(self, network: Network, arm: Arm, size: tuple[int, int]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.size = Path(self.scratch.name), size
        write_frames(self.folder)
        folders.ingest(self.folder, "train", size, "depth", None, self.folder / "train.h5")
        write_json(
            self.folder / "split.json",
            {"labelled": [["train", row] for row in range(FRAMES)], "pool": []},
        )
        self.job = Job(
            [self.folder / "train.h5"],
            [],
            self.folder / "split.json",
            Setup(network, "depth", None, 0),
        )
        spec, self.backbone = (
            replace(self.job.spec, arm=arm, sensor=self.job.sensor(self.job.labelled)),
            None,
        )
        if network.frozen:
            grid = (size[0] // 14, size[1] // 14)
            recipe = Recipe(Taps(network.backbone, size, (-1,)), ("upright", "mirrored"), grid)
            self.backbone = Backbone(recipe.taps, pretrained=False).to(hardware.device()).eval()
            spec = replace(spec, features=recipe, channels=self.backbone.channels[0])
            self.job.labelled = Frames(
                self.job.labelled.library, self.job.labelled.places, spec.input_size
            )
        self.model = Model(spec, pretrained=False)

    def extractor(self) -> FrozenFeatures:
        return FrozenFeatures(self.model.spec.features, self.backbone.state_dict())

    def stored(self, frames: int) -> torch.Tensor:
        return torch.stack(self.job.labelled.library.rows("rgb", self.job.labelled.places[:frames]))

    def usual_outputs(
        self, rgb: torch.Tensor, depth: torch.Tensor, mixed: bool
    ) -> list[torch.Tensor]:
        rgb, spec, features = rgb.to(hardware.device()).float(), self.model.spec, None
        encoded = (
            spec.sensor.encode(resize(depth.to(rgb), spec.input_size))
            if spec.arm == "rgbd"
            else None
        )
        with autocast(mixed):
            if self.backbone:
                with torch.no_grad():
                    features = self.backbone(rgb)[0]
            return self.model.network(rgb, encoded, features)


def write_frames(folder: Path) -> None:
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    for number in range(FRAMES):
        view = Room(number).view(kinect.COLOUR)
        planes = view.rgb, (view.depth * 1000).astype(np.uint16), view.classes.astype(np.uint8)
        for name, plane in zip(
            ("rgb/{}.jpg", "depth/{}.png", "labels/{}.png"), planes, strict=True
        ):
            path = folder / "train" / name.format(f"{number:02}")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(plane.repeat(4, 0).repeat(4, 1)).save(path)


class Files(Dataset):
    def __init__(self, folder: Path, size: tuple[int, int]) -> None:
        self.folder = folder / "train"
        crop = v2.RandomResizedCrop(size, (0.45, 1), (4 / 3, 4 / 3))
        self.augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)])

    def __len__(self) -> int:
        return FRAMES

    def __getitem__(self, row: int) -> tuple[torch.Tensor, ...]:
        rgb = v2.functional.to_image(Image.open(self.folder / f"rgb/{row:02}.jpg"))
        depth, labels = (
            tv_tensors.Mask(
                np.asarray(Image.open(self.folder / f"{kind}/{row:02}.png"), np.float32)[None]
            )
            for kind in ("depth", "labels")
        )
        rgb, depth, labels = self.augment(rgb, depth, labels)
        return rgb.data, depth.data / 1000, labels.data


def case(network: Network, arm: Arm, size: tuple[int, int], batch: int) -> Case:
    noise, loss = (
        (Noise(), Loss()) if network.frozen else (Noise(cutmix=0, masking=0), Loss(dice_weight=0))
    )

    def ours() -> Step:
        bench, steps = Bench(network, arm, size), count()
        optimiser, extractor = optimiser_for(bench.model, Schedule()), None
        if network.frozen:
            extractor = bench.extractor()
            bench.job.labelled.features = [
                each.clone() for each in extractor.of_views(bench.stored(1))
            ] * FRAMES
        sources = [bench.job.true_labels(batch)]
        # A run extracts NYU's 795 training frames once, for two arms of three rounds.
        period = max(1, 6 * Segmentation().student.steps // 795)

        def step() -> None:
            number = next(steps)
            if extractor and number % period == 1:
                extractor.of_views(bench.stored(1))
            loss_of(
                bench.model, add_noise(draw(bench.model, sources, number, 0), noise), loss
            ).backward()
            optimiser.step()
            optimiser.zero_grad()

        return step

    def usual(mixed: bool) -> Step:
        bench = Bench(network, arm, size)
        optimiser, files = (
            torch.optim.AdamW(bench.model.network.parameters()),
            Files(bench.folder, size),
        )
        endless = RandomSampler(files, replacement=True, num_samples=10**6)
        batches = iter(
            DataLoader(files, batch, sampler=endless, num_workers=min(8, torch.get_num_threads()))
        )
        bench.model.network.to(memory_format=torch.contiguous_format)
        classes = torch.arange(len(CLASSES), device=hardware.device())[:, None, None]

        def step() -> None:
            rgb, depth, labels = next(batches)
            target = (labels.to(hardware.device()) == classes).float()
            outputs = zip(bench.usual_outputs(rgb, depth, mixed), (1, 0.6, 0.5), strict=False)
            sum(
                w * segmentation_loss(y.float(), resize(target, y.shape[2:]), loss)
                for y, w in outputs
            ).backward()
            optimiser.step()
            optimiser.zero_grad()

        return step

    @torch.no_grad()
    def disagreement() -> float:
        bench = Bench(network, arm, size)
        frames, stored = bench.job.labelled, bench.stored(2)
        bench.model.network.eval()
        if network.frozen:
            frames.features = list(bench.extractor().of_views(stored))
        depth = torch.stack(frames.library.rows("depth", frames.places[:2]))[:, None]
        plain = bench.usual_outputs(stored.permute(0, 3, 1, 2), depth, mixed=False)[0]
        return relative_difference(
            bench.model(frames.batch(bench.model, [0, 1], [False] * 2))[0], plain
        )

    return Case(
        ours,
        usual,
        disagreement,
        batch,
        repeats=2 if network.frozen else 3,
        steps_a_repeat=12 if network.frozen else 1,
    )
