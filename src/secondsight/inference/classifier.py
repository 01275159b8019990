"""A classifier, opened from its file, for files and arrays."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from secondsight.data.sample import Sample
from secondsight.inference.inputs import Source, Sources, is_batch, paired, raster_of, reading_for
from secondsight.models.classifier import Classifier


@dataclass(frozen=True)
class Prediction:
    label: str
    probability: float
    heat: np.ndarray | None = field(default=None, repr=False)
    """Grad-CAM from 0 to 1, at the network's input size."""
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    """Of every class, in the model's order."""
    unfamiliar: bool | None = None
    """Whether the image is unlike every class. None for trained heads, which cannot tell."""

    def top(self, count: int = 3) -> list[tuple[str, float]]:
        return sorted(self.probabilities.items(), key=lambda each: -each[1])[:count]


class ClassPredictor:
    def __init__(self, path: Path) -> None:
        self.path, self.module = path, Classifier.load(path)
        self.spec = self.module.spec

    @property
    def classes(self) -> list[str]:
        return self.spec.classes

    def predict(self, image: Sources, explain: bool = False) -> Any:
        """A `Prediction` for a path, array or PIL image, or a list of them for a batch.

        With `explain`, each has a Grad-CAM map.
        """
        sources = (source for source, _ in paired(image, None))
        found = [self.decide(self.resized(source)[None], explain)[0] for source in sources]
        return found if is_batch(image) else found[0]

    def resized(self, image: Source) -> np.ndarray:
        """As training read its images: uint8 (h, w, 3)."""
        raster = raster_of(image)
        rgb = reading_for(raster, self.spec.reading).image(raster)
        return Sample("", rgb).resized(self.spec.features.taps.size)["rgb"]

    def decide(self, rgb: np.ndarray, explain: bool = False) -> list[Prediction]:
        """For a batch of `resized` images."""
        pixels, nothing = torch.tensor(rgb), [None] * len(rgb)
        views = self.module.features.of_views(pixels)
        chances, marks = self.module.decide(views), self.module.is_unfamiliar(views)
        winners = chances.argmax(1).tolist()
        heats = self.module.gradcam(pixels, winners).cpu().numpy() if explain else nothing
        flags = nothing if marks is None else marks.tolist()
        return [
            Prediction(
                self.classes[at], each[at], heat, dict(zip(self.classes, each, strict=True)), flag
            )
            for at, each, heat, flag in zip(winners, chances.tolist(), heats, flags, strict=True)
        ]
