"""Grad-CAM of a few scored images, for the report."""

from pathlib import Path

import numpy as np

from secondsight.data.store import Store
from secondsight.inference.classifier import ClassPredictor
from secondsight.runtime.files import read_json

_EXAMPLES = 4


def gradcam(prepared: Path, rows: Path, models: list[Path], heats: Path) -> None:
    shown = read_json(rows)["scored"][:_EXAMPLES]
    images, arrays = Store(prepared).array("rgb")[shown], {"rows": shown}
    for model in map(ClassPredictor, models):
        arrays[model.spec.row] = [each.heat for each in model.decide(images, explain=True)]
    np.savez_compressed(heats, **arrays)
