"""One split of a prepared set with its cached features, as the solvers read it and score on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from secondsight.classification.examples import Examples
from secondsight.data.store import Store
from secondsight.models.classifier import ClassifierSpec, mean_vector
from secondsight.runtime import hardware
from secondsight.runtime.files import read_json
from secondsight.scoring.records import Record
from secondsight.settings.classification import SolvedRow
from secondsight.training.cache import Index, Maps


class Dataset:
    """The rows of any unlabelled images follow those of the labelled ones."""

    def __init__(
        self, prepared: Path, features: Path, rows: Path, unlabelled: Path | None = None
    ) -> None:
        self.store, self.index, split = Store(prepared), Index.read(features), read_json(rows)
        self.classes: list[str] = split["classes"]
        numbers = {name: number for number, name in enumerate(self.classes)}
        self.labels = torch.tensor([numbers[item["label"]] for item in self.store.items])
        self.groups = torch.tensor(split["groups"])
        self.train, self.scored = torch.tensor(split["train"]), torch.tensor(split["scored"])
        self.pool = len(self.store) + torch.tensor(split["pool"], dtype=torch.long)
        self.maps = self.index.maps()
        if unlabelled:
            files = [*self.maps.files, *Index.read(unlabelled).maps().files]
            self.maps = Maps(files, self.maps.shape[1:])

    def examples(self, rows: Tensor, views: Sequence[int] = (0,)) -> Examples:
        def vectors(some: Tensor) -> Tensor:
            return mean_vector(self.maps[some][:, list(views)])

        return Examples(vectors, rows, self.labels[rows], self.groups[rows], len(self.classes))

    def spec(self, row: SolvedRow, views: Sequence[int], **head: Any) -> ClassifierSpec:
        recipe = self.index.recipe
        recipe = replace(recipe, views=tuple(recipe.views[view] for view in views))
        return ClassifierSpec(
            row, self.classes, recipe, self.index.channels, reading=self.store.reading, **head
        )

    def record(
        self, path: Path, spec: ClassifierSpec, rows: Tensor, chances: Tensor, **facts: Any
    ) -> None:
        """Write the result of each of these rows."""
        best, predicted = chances.max(1)
        Record.of_labels(
            self.classes,
            [self.store.items[row]["name"] for row in rows.tolist()],
            self.groups[rows].tolist(),
            self.labels[rows].numpy(),
            predicted.numpy(),
            rows=rows.tolist(),
            probability=rounded(best),
            views=spec.features.views,
            environment=hardware.describe(),
            **facts,
        ).save(path)


def rounded(values: Tensor) -> list[float]:
    return values.double().round(decimals=6).tolist()
