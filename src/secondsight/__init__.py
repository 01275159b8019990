"""Self-training with an added sensor, and ensembles of covariance-pooling heads."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from secondsight.inference.prediction import Classifier, DepthEstimator, Segmenter

__version__ = "0.2.0"


def load(path: str | Path) -> "Segmenter | DepthEstimator | Classifier":
    """Open a model file as an object whose `predict` method takes image files."""
    from secondsight.inference.prediction import (
        open_model,  # imports torch, which the workflow's plan avoids
    )

    return open_model(Path(path))
