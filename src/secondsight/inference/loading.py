"""A model file → the predictor of its kind."""

from pathlib import Path

import torch
from pydantic import ValidationError

from secondsight.inference.classifier import ClassPredictor
from secondsight.inference.segmenter import SegmentPredictor, SensorPredictor
from secondsight.io import modelfile
from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError, reading

Predictor = SegmentPredictor | SensorPredictor | ClassPredictor


def open_model(path: Path, device: str | None = None, exact: bool = False) -> Predictor:
    kind = modelfile.describe(path).get("kind")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"The device `{device}` cannot be used: {error}") from error
    with hardware.using(device, exact), reading(path, ValidationError):
        if kind == "classifier":
            return ClassPredictor(path)
        return SegmentPredictor(path) if kind == "segmenter" else SensorPredictor(path)
