"""Tiny model files, and stand-ins for a network whose right answers are known."""

import torch

import secondsight
from secondsight.io import modelfile
from secondsight.models.segmenter import SegmenterSpec
from secondsight.runtime.serialisation import as_json
from support.projects import ROOT

STORED = ROOT / "tests/stored"


def variant(name, path, **changes):
    """A stored segmenter with another description."""
    source = STORED / f"{name}.safetensors"
    description = as_json(SegmenterSpec.read(source))
    parts = (modelfile.weights(source, part) for part in ("network.", "backbone."))
    modelfile.save(path, description | changes, *parts)
    return path


def by_redness(folder, **reading):
    """A segmenter that reads depth, and gives label 2 where the image is red, and 1 elsewhere."""
    model = secondsight.load(variant("segmenter-1", folder / "red.safetensors", reading=reading))

    def forward(rgb, sensor):
        red = rgb[..., 0] / 255
        return torch.stack([1 - red, red], 1)

    model.module.forward = forward
    return model
