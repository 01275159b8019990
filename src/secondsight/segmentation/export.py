"""Bundle a trained head with its frozen backbone, so that one file is enough to predict."""

from pathlib import Path

from secondsight.models.features import FrozenFeatures
from secondsight.models.segmenter import Model


def export(trained: list[Path], models: list[Path]) -> None:
    heads = [Model.load(path) for path in trained]
    recipe = heads[0].spec.features
    backbone = FrozenFeatures(recipe).backbone.state_dict() if recipe else None
    for head, path in zip(heads, models, strict=True):
        head.save(path, backbone)
