"""A trained segmenter or depth teacher, opened from its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from secondsight.data import store
from secondsight.io import images, modelfile
from secondsight.models.features import FrozenFeatures
from secondsight.models.segmenter import Model, shrink_readings, shrink_rgb, to_classes
from secondsight.networks.backbones import resize
from secondsight.runtime.errors import UserError


@dataclass(frozen=True)
class Frame:
    image: Image.Image
    arrays: dict[str, np.ndarray]
    """As a store would hold them, so that predictions agree with the tables."""

    @property
    def size(self) -> images.Size:
        return self.image.height, self.image.width


class _Predictor:
    def __init__(self, path: Path) -> None:
        self.model = Model.load(path)
        self.spec, self._extractor = self.model.spec, None
        if self.spec.features:
            # Heads inside a results folder carry no backbone; it then comes from the model hub.
            weights = modelfile.weights(path, "backbone.") or None
            self._extractor = FrozenFeatures(self.spec.features.upright(), weights)

    @property
    def needs(self) -> str | None:
        """The modality that must come with each image, if any."""
        return self.spec.sensor.modality if self.spec.sensor and self.spec.arm != "rgb" else None

    def read(
        self, image: Path, depth: Path | None = None, metres_per_unit: float | None = None
    ) -> Frame:
        if self.needs and depth is None:
            raise UserError(f"This model reads {self.needs} too, and {image} came without it.")
        rgb, readings = images.read_rgb(image), None
        if self.needs and depth and self.spec.sensor:
            unit = metres_per_unit or self.spec.sensor.metres_per_unit
            readings = images.read_sensor(depth, self.needs, unit)
            images.require_same_shape(depth, readings, rgb)
        return Frame(rgb, store.Item.resized(image.name, self.spec.size, rgb, readings).arrays)

    @torch.no_grad()
    def _outputs(self, frames: Sequence[Frame]) -> Tensor:
        size, readings = self.spec.input_size, None
        stored = torch.from_numpy(np.stack([frame.arrays["rgb"] for frame in frames]))
        if self.needs:
            planes = (torch.from_numpy(frame.arrays["sensor"]) for frame in frames)
            readings = torch.stack([shrink_readings(plane, size) for plane in planes])
        features = self._extractor.of_views(stored)[:, 0] if self._extractor else None
        rgb = torch.stack([shrink_rgb(image, size) for image in stored])
        return self.model.predict(self.model.batch(rgb, readings, features))


class Segmenter(_Predictor):
    @property
    def classes(self) -> dict[int, str]:
        """Label value → name, as in the classes.txt that it was trained with."""
        return dict(zip(self.spec.label_values, self.spec.classes, strict=True))

    def predict(
        self,
        image: str | Path,
        depth: str | Path | None = None,
        metres_per_unit: float | None = None,
    ) -> np.ndarray:
        """Label values (H, W) at the image's own size."""
        frame = self.read(Path(image), Path(depth) if depth else None, metres_per_unit)
        return self.predict_frames([frame])[0]

    def predict_frames(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        values = np.array(self.spec.label_values, np.uint8)
        outputs = zip(frames, self._outputs(frames), strict=True)
        return [values[to_classes(output, frame.size).cpu().numpy()] for frame, output in outputs]


class DepthEstimator(_Predictor):
    def predict(self, image: str | Path) -> np.ndarray:
        """Metres, or the other modality's own unit, (H, W) at the image's own size."""
        return self.predict_frames([self.read(Path(image))])[0]

    def predict_frames(self, frames: Sequence[Frame]) -> list[np.ndarray]:
        sensor, outputs = self.spec.sensor, zip(frames, self._outputs(frames), strict=True)
        assert sensor is not None
        return [
            sensor.restore(resize(each[None], frame.size))[0, 0].cpu().numpy()
            for frame, each in outputs
        ]
