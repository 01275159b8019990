"""Bundle a trained head with its frozen backbone, so that one file is enough to predict."""

from pathlib import Path

from secondsight.models.segmenter import Segmenter


def export(trained: Path, smoothing: int, model: Path) -> None:
    Segmenter.load_head(trained, smoothing).with_backbone().save(model)
