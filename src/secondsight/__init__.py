"""Self-training with an added sensor, and ensembles of covariance-pooling heads."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secondsight.inference.loading import Predictor
    from secondsight.io.reading import read_image, read_sensor

__all__ = ["load", "read_image", "read_sensor"]
__version__ = "0.3.0"


def load(path: str | Path, device: str | None = None, exact: bool = False) -> "Predictor":
    """Open a model file as an object whose `predict` takes paths, arrays and PIL images.

    It runs on the best device at hand unless `device` names one, and in plain float32 if `exact`.
    """
    from secondsight.inference.loading import open_model

    return open_model(Path(path), device, exact)


def __getattr__(name: str) -> Any:
    """The readers are imported on first use: the workflow's plan runs without numpy or torch."""
    if name not in __all__:
        raise AttributeError(f"module 'secondsight' has no attribute '{name}'")
    from secondsight.io import reading

    return getattr(reading, name)
