"""A trained classifier, opened from its file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from secondsight.io import images, modelfile
from secondsight.models.classifier import ClassifierSpec, logits_of, probabilities
from secondsight.models.features import FrozenFeatures
from secondsight.networks.backbones import resize
from secondsight.runtime import hardware
from secondsight.runtime.serialisation import parse


@dataclass(frozen=True)
class Prediction:
    label: str
    probability: float
    heat: np.ndarray | None = None
    """Grad-CAM from 0 to 1, at the network's input size."""


class Classifier:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.spec = parse(ClassifierSpec, modelfile.describe(path))
        with torch.device("meta"):  # drawing a billion random weights would take seconds
            self.head = self.spec.build()
        exact = hardware.compute_dtype() == torch.float32
        state = {
            name: value.float() if exact and value.is_floating_point() else value
            for name, value in modelfile.weights(path, "network.").items()
        }
        self.head.load_state_dict(state, assign=True)
        self.head.to(hardware.device()).eval().requires_grad_(False)

    @property
    def classes(self) -> list[str]:
        return self.spec.classes

    def predict(self, image: str | Path, explain: bool = False) -> Prediction:
        """The likeliest class of an image file, with a Grad-CAM map if `explain`."""
        pixels = images.resize_rgb(images.read_rgb(image), self.spec.features.taps.size)
        return self.decide(self.maps(pixels[None]), explain)[0]

    def maps(self, rgb: np.ndarray) -> Tensor:
        return self._extractor.of_views(torch.from_numpy(rgb))

    def decide(self, maps: Tensor, explain: bool = False) -> list[Prediction]:
        chances, winners = probabilities(self.head, maps).max(1)
        heats = list(self._gradcam(maps, winners)) if explain else [None] * len(maps)
        return [
            Prediction(self.classes[winner], chance, heat)
            for winner, chance, heat in zip(winners.tolist(), chances.tolist(), heats, strict=True)
        ]

    @cached_property
    def _extractor(self) -> FrozenFeatures:
        return FrozenFeatures(self.spec.features, modelfile.weights(self.path, "backbone."))

    def _gradcam(self, views: Tensor, winners: Tensor) -> np.ndarray:
        maps = views[:, 0].float().requires_grad_()
        with torch.enable_grad():
            logits = logits_of(self.head, maps)
            (grad,) = torch.autograd.grad(logits[range(len(maps)), winners.tolist()].sum(), maps)
        # Position by position: a covariance is centred, so its gradient averages to about zero.
        heat = (grad * maps.detach()).sum(3).relu()
        heat = resize(heat[:, None], self.spec.features.taps.size)[:, 0]
        return (heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-30)).cpu().numpy()
