"""Generated 640×480 frames on disk, read the usual way and ours."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import tv_tensors
from torchvision.transforms import v2

from secondsight.data.sample import Sample
from secondsight.io.raster import Size
from secondsight.models.segmenter import SegmenterSpec
from secondsight.segmentation.frames import Frames, Place

FRAMES, CLASSES = 16, 13


class Files(Dataset):
    """The usual data set: it decodes and augments a frame each time that it is asked."""

    def __init__(self, size: Size) -> None:
        self.scratch, self.size = tempfile.TemporaryDirectory(), size
        crop = v2.RandomResizedCrop(size, (0.45, 1), (4 / 3, 4 / 3))
        self.augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)])
        for row in range(FRAMES):
            fields = functional.interpolate(torch.rand(1, 5, 6, 8), (480, 640), mode="bilinear")[0]
            planes = (
                (fields[:3] * 247 + 8 * torch.rand(3, 480, 640)).permute(1, 2, 0).byte(),
                (1000 + 4000 * fields[3]).to(torch.uint16),
                (fields[4] * CLASSES).byte(),
            )
            for path, plane in zip(self._paths(row), planes, strict=True):
                Image.fromarray(plane.numpy()).save(path, compress_level=1)

    def __len__(self) -> int:
        return FRAMES

    def __getitem__(self, row: int) -> tuple[Tensor, ...]:
        rgb, *planes = self.decode(row)
        masks = (tv_tensors.Mask(plane[None]) for plane in planes)
        return tuple(each.data for each in self.augment(v2.functional.to_image(rgb), *masks))

    def decode(self, row: int) -> tuple[Image.Image, np.ndarray, np.ndarray]:
        rgb, depth, labels = map(Image.open, self._paths(row))
        return rgb, np.asarray(depth, np.float32) / 1000, np.array(labels)

    def batches(self, size: int) -> Iterator[list[Tensor]]:
        endless = RandomSampler(self, replacement=True, num_samples=10**6)
        workers, on_gpu = min(8, torch.get_num_threads()), torch.cuda.is_available()
        return iter(DataLoader(self, size, sampler=endless, num_workers=workers, pin_memory=on_gpu))

    def _paths(self, row: int) -> list[Path]:
        names = "rgb.jpg", "depth.png", "labels.png"
        return [Path(self.scratch.name, f"{row}-{name}") for name in names]


class Stored:
    """What a job's stores and cache would map into memory, without the need for h5py."""

    def __init__(self, files: Files, maps: Tensor | None = None) -> None:
        """`maps` (views, H, W, C) stand for every frame's features."""
        decoded = (files.decode(row) for row in range(FRAMES))
        samples = (Sample("", np.array(rgb), *rest) for rgb, *rest in decoded)
        self.arrays = [sample.resized(files.size) for sample in samples]
        self.maps = [] if maps is None else [maps.cpu().clone() for _ in range(FRAMES)]

    def item(self, place: Place) -> dict:
        return {"has_sensor": True}

    def row(self, key: str, place: Place) -> Tensor:
        return torch.from_numpy(self.arrays[place[1]][key])

    def features(self, kind: str, place: Place) -> Tensor:
        return self.maps[place[1]].permute(0, 3, 1, 2)

    def first(self, key: str, count: int) -> Tensor:
        return torch.stack([self.row(key, ("train", row)) for row in range(count)])

    def frames(self, spec: SegmenterSpec, count: int = FRAMES) -> Frames:
        return Frames(self, [("train", row) for row in range(count)], spec)
