"""Classification's figures: the ensemble's confusions, Grad-CAM for each row, training curves."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from secondsight.data.store import Store
from secondsight.inference.classifier import Classifier
from secondsight.io import pictures
from secondsight.reporting import plotting
from secondsight.runtime.files import read_json

_EXAMPLES = 4


def draw(
    summary: Path,
    dataset: str,
    prepared: Path,
    rows: Path,
    models: list[Path],
    names: list[str],
    figures: list[Path],
) -> None:
    facts = read_json(summary)
    results = facts["scores"][f"{dataset}/ensemble"]
    matrix = np.sum([each["confusion"] for each in results], 0)
    losses = {row: facts["curves"][f"{dataset}/{row}"] for row in facts["rows"]}
    drawers = {
        "confusion": lambda: plotting.confusion({"ensemble": matrix}, results[0]["classes"]),
        "gradcam": lambda: _gradcam(Store(prepared), read_json(rows)["scored"][:_EXAMPLES], models),
        "curves": lambda: plotting.curves({dataset: losses}),
    }
    plotting.save_all(names, drawers, figures)


def _gradcam(store: Store, rows: list[int], models: list[Path]) -> Figure:
    images = np.array(store.array("rgb")[rows])
    grid = [[(store.items[row]["label"], image)] for row, image in zip(rows, images, strict=True)]
    maps = None
    for path in models:
        classifier = Classifier(path)
        maps = classifier.maps(images) if maps is None else maps  # all rows share one backbone
        for cells, image, guess in zip(
            grid, images, classifier.decide(maps, explain=True), strict=True
        ):
            assert guess.heat is not None
            cells.append(
                (classifier.spec.row.replace("_", " "), pictures.paint_heat(image, guess.heat))
            )
    return plotting.gallery(grid)
