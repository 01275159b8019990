"""What `predict` does around a network, in operations that ONNX has, so that one file holds it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from secondsight.inference.classifier import ClassPredictor
from secondsight.inference.segmenter import DensePredictor, SegmentPredictor
from secondsight.io.raster import Size


class ClassGraph(nn.Module):
    outputs = ("labels", "probabilities")

    def __init__(self, model: ClassPredictor) -> None:
        super().__init__()
        self.module, self.size = model.module, model.spec.features.taps.size

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        probabilities = self.module(_smoothly(rgb, self.size))
        return probabilities.argmax(1), probabilities


class DenseGraph(nn.Module):
    def __init__(self, model: DensePredictor) -> None:
        super().__init__()
        self.module, self.size, self.reading = model.module, model.spec.size, model.spec.reading
        self.values = list(model.classes) if isinstance(model, SegmentPredictor) else None
        self.outputs = ClassGraph.outputs if self.values else ("readings",)

    def forward(self, rgb: Tensor, sensor: Tensor | None = None) -> tuple[Tensor, ...]:
        if sensor is not None:
            if self.reading.homography:
                sensor = _warped(sensor, self.reading.homography, rgb.shape[1], rgb.shape[2])
            sensor = _resized_readings(sensor, self.size, self.reading.modality)
        outputs = _enlarged(self.module(_smoothly(rgb, self.size), sensor), rgb)
        if not self.values:
            return (outputs,)
        classes, first = outputs.argmax(3), self.values[0]
        is_run = self.values == list(range(first, first + len(self.values)))
        labels = classes + first if is_run else torch.tensor(self.values)[classes]
        return labels.to(torch.uint8), outputs


def _smoothly(images: Tensor, size: Size) -> Tensor:
    """(B, H, W, C), as Pillow's bilinear filter resizes them."""
    maps = functional.interpolate(images.permute(0, 3, 1, 2), size, mode="bilinear", antialias=True)
    return maps.permute(0, 2, 3, 1)


def _resized_readings(readings: Tensor, size: Size, modality: str) -> Tensor:
    """As `io.sensors.resize_readings` does."""
    if modality == "depth":
        depth = readings.index_select(1, _nearest(readings.shape[1], size[0]))
        depth = depth.index_select(2, _nearest(readings.shape[2], size[1]))
        return depth.where((depth > 0) & (depth < torch.inf), torch.nan)
    known = readings.abs() < torch.inf
    share = _smoothly(known.float(), size)
    return _smoothly(readings.where(known, 0), size) / share.where(share >= 0.5, torch.nan)


def _nearest(length: int, count: int) -> Tensor:
    """Summed step by step, as Pillow does: from 480 rows to 336, every seventh is a tie."""
    shares = torch.tensor([0.5] + [1] * (count - 1), dtype=torch.float64)
    return (shares * length / count).cumsum(0).long()


def _warped(readings: Tensor, homography: list[list[float]], height: int, width: int) -> Tensor:
    """The nearest reading under each pixel of the image, as `io.alignment` finds it."""
    y, x = torch.arange(height)[:, None].float(), torch.arange(width).float()
    x, y, scale = (a * x + b * y + c for a, b, c in np.linalg.inv(homography).tolist())
    rows, columns = (y / scale + 0.5).floor().long(), (x / scale + 0.5).floor().long()
    inside = (rows >= 0) & (rows < readings.shape[1]) & (columns >= 0)
    inside = inside & (columns < readings.shape[2])
    return readings[:, rows * inside, columns * inside].where(inside[..., None], torch.nan)


def _enlarged(outputs: Tensor, like: Tensor) -> Tensor:
    """(B, C, h, w) → (B, H, W, C). With classes last, this and the argmax take half the time."""
    shape = [*like.shape[:3], outputs.shape[1]]
    inputs = [outputs.permute(0, 2, 3, 1), None, None, torch.tensor(shape)]
    return torch.onnx.ops.symbolic(
        "Resize", inputs, {"mode": "linear"}, dtype=outputs.dtype, shape=shape
    )
