"""A classifier, solved or trained, as one module from raw pixels to probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.io import modelfile
from secondsight.io.reading import Reading
from secondsight.models.features import FrozenFeatures, Recipe
from secondsight.networks import heads
from secondsight.networks.backbones import resize
from secondsight.runtime import hardware
from secondsight.runtime.serialisation import parse
from secondsight.settings.classification import Head, Members, SolvedRow

_POOL = "pool."


@dataclass(frozen=True)
class ClassifierSpec:
    row: SolvedRow
    classes: list[str]
    features: Recipe
    channels: list[int]
    head: Head | None = None
    """This and `members` are None for the closed form."""
    members: Members | None = None
    examples: int = 0
    """How many training images the closed form keeps, to tell an unfamiliar one."""
    reading: Reading = field(default_factory=Reading)
    kind: str = "classifier"

    def build(self, wide: heads.Linear = nn.Linear) -> nn.Module:
        if self.head is None or self.members is None:
            return heads.Solved(self.channels, len(self.classes), self.examples)
        sizes = self.channels, self.features.grid[0], len(self.classes)
        return heads.build(self.row, *sizes, self.head, self.members, wide)


class Classifier(nn.Module):
    """uint8 images (B, H, W, 3) of any size → probabilities (B, classes)."""

    def __init__(
        self, spec: ClassifierSpec, network: Mapping[str, Tensor], backbone: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        self.spec, self.dtype = spec, hardware.compute_dtype()
        self.features = FrozenFeatures(spec.features, backbone)
        with torch.device("meta"):  # drawing a billion random weights would take seconds
            self.head = spec.build()
        state = {
            name: value.to(self.dtype) if value.element_size() == 2 else value
            for name, value in network.items()
        }
        if self.features.pool:
            axes = {name: state.pop(_POOL + name) for name in self.features.pool.state_dict()}
            self.features.pool.load_state_dict(axes)
        self.head.load_state_dict(state, assign=True)
        self.head.to(hardware.device())
        self.eval().requires_grad_(False)

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        spec = parse(ClassifierSpec, modelfile.describe(path))
        return cls(spec, modelfile.weights(path, "network."), modelfile.weights(path, "backbone."))

    def forward(self, rgb: Tensor) -> Tensor:
        return self.decide(self.features.of_views(self._resized(rgb)))

    def decide(self, views: Tensor) -> Tensor:
        return probabilities(self.head, views, self.dtype)

    def is_unfamiliar(self, views: Tensor) -> Tensor | None:
        """Whether each image is unlike every class. Trained heads cannot tell."""
        if isinstance(self.head, heads.Solved):
            return self.head.is_unfamiliar(mean_vector(views))
        return None

    def gradcam(self, rgb: Tensor, classes: list[int]) -> Tensor:
        """Where each image shows its class in `classes`: (B, h, w), from 0 to 1."""
        pixels = hardware.upload(self._resized(rgb), self.features.backbone.mean.device)
        images, pool = pixels.permute(0, 3, 1, 2).float(), self.features.pool
        with torch.enable_grad():
            if pool:
                found, token = self.features.backbone.with_token(images)
                layers = [maps.float().requires_grad_() for maps in found]
                logits = self.head(pool(layers, token))
            else:
                layers = [self.features(images).float().requires_grad_()]
                logits = logits_of(self.head, layers[0].permute(0, 2, 3, 1), self.dtype)
            grads = torch.autograd.grad(logits[range(len(rgb)), classes].sum(), layers)
        heat = torch.zeros_like(images[:, :1])
        for maps, grad in zip(layers, grads, strict=True):
            values = maps.detach() - maps.detach().mean((2, 3), True) if pool else maps.detach()
            # Position by position: a covariance is centred, so its gradient averages to zero.
            heat += resize((grad * values).sum(1, keepdim=True), images.shape[2:])
        heat = heat[:, 0].relu()
        return heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-30)

    def _resized(self, rgb: Tensor) -> Tensor:
        images, size = rgb.permute(0, 3, 1, 2).float(), self.spec.features.taps.size
        images = functional.interpolate(images, size, mode="bilinear", antialias=True)
        return images.round().permute(0, 2, 3, 1)


def save(
    path: Path, spec: ClassifierSpec, head: Mapping[str, Tensor], features: FrozenFeatures
) -> None:
    pool = features.pool.state_dict(prefix=_POOL) if features.pool else {}
    modelfile.save(path, spec, {**head, **pool}, features.backbone.state_dict())


def mean_vector(views: Tensor) -> Tensor:
    """What the closed form reads of pooled views, (B, views, 1, 1, C)."""
    return views.float().mean(1).flatten(1)


def logits_of(head: nn.Module, maps: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A trained head's, from cached maps (B, H, W, C)."""
    device, dtype = next(head.parameters()).device, dtype or hardware.compute_dtype()
    with hardware.autocast(device, dtype):
        return head(hardware.upload(maps, device).to(dtype).permute(0, 3, 1, 2)).float()


def probabilities(head: nn.Module, views: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """From (B, views, H, W, C). A trained head's are the mean over each image's views."""
    if isinstance(head, heads.Solved):
        return head(mean_vector(views)).softmax(1)
    logits = logits_of(head, views.flatten(0, 1), dtype)
    return logits.softmax(1).unflatten(0, (-1, views.shape[1])).mean(1)
