"""`*.score.json`: one model's result on each scored image, and those results as a tidy table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondsight.runtime.files import read_json, readable, write_json
from secondsight.scoring.metrics import confusion_matrix

_COLUMNS = "trained_on", "probability", "doubt"
"""Facts that a classifier's table shows: a number, or one for each image."""


@dataclass(frozen=True)
class Record:
    classes: list[str]
    images: list[str]
    groups: list[str]
    """Each image's scene, recording or set of near-duplicates, named alike in every seed."""
    cells: np.ndarray
    """Rows of (image, true class, predicted class, count): the images' confusion matrices."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Anything else that JSON can hold, such as `environment` and `trained_on`."""

    @classmethod
    def of_masks(
        cls,
        classes: Sequence[str],
        results: Iterable[tuple[str, object, np.ndarray, np.ndarray]],
        **facts: Any,
    ) -> "Record":
        """From each image's name, group (None if it stands alone), truth and prediction."""
        images, groups, cells = [], [], [np.empty((0, 4), np.int64)]
        for at, (name, group, truth, predicted) in enumerate(results):
            matrix = confusion_matrix(truth, predicted, len(classes))
            pairs = np.nonzero(matrix)
            cells.append(np.column_stack([np.full_like(pairs[0], at), *pairs, matrix[pairs]]))
            images.append(name)
            groups.append(group)
        return cls(list(classes), images, _named(groups, images), np.concatenate(cells), facts)

    @classmethod
    def of_labels(
        cls,
        classes: Sequence[str],
        images: Sequence[str],
        groups: Sequence[object],
        truth: Sequence[int] | np.ndarray,
        predicted: Sequence[int] | np.ndarray,
        **facts: Any,
    ) -> "Record":
        """From each image's class. Intervals over resplits need the fact `trained_on`, a count."""
        rows = np.arange(len(images))
        cells = np.column_stack([rows, truth, predicted, np.ones_like(rows)]).astype(np.int64)
        return cls(list(classes), list(images), _named(groups, images), cells, facts)

    @classmethod
    def load(cls, path: Path) -> "Record":
        facts = read_json(path)
        classes, images, groups = (facts.pop(key) for key in ("classes", "images", "groups"))
        cells = np.array(facts.pop("cells"), np.int64).T
        del facts["confusion"]
        return cls(classes, images, groups, cells, facts)

    def save(self, path: Path) -> None:
        results = {"images": self.images, "groups": self.groups, "cells": self.cells.T.tolist()}
        totals = {"classes": self.classes, "confusion": self.confusion.tolist()}
        write_json(path, self.facts | totals | results)

    @property
    def confusion(self) -> np.ndarray:
        matrix = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(matrix, (self.cells[:, 1], self.cells[:, 2]), self.cells[:, 3])
        return matrix

    def table(self, seed: int = 0) -> pd.DataFrame:
        """A row for each image, true class and predicted class, with its pixels (or 1) counted."""
        image, truth, predicted, count = self.cells.T
        classes = [readable(name) for name in self.classes]
        if len(set(classes)) < len(classes):
            classes = [f"{name} ({at})" for at, name in enumerate(classes)]
        return pd.DataFrame(
            {
                "seed": seed,
                "image": np.array([readable(name) for name in self.images], object)[image],
                "group": np.array([readable(name) for name in self.groups], object)[image],
                "class": pd.Categorical.from_codes(truth, pd.Index(classes)),
                "predicted": pd.Categorical.from_codes(predicted, pd.Index(classes)),
                "count": count,
            }
            | {key: self.facts[key] for key in _COLUMNS if key in self.facts}
        )


def _named(groups: Sequence[object], images: Sequence[str]) -> list[str]:
    pairs = zip(groups, images, strict=True)
    return [image if group is None else str(group) for group, image in pairs]
