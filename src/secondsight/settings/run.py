"""The settings of a whole run."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from secondsight.settings.base import NOT_EMPTY, Count, Natural, Section, Share, Word
from secondsight.settings.classification import Classification
from secondsight.settings.data import Downloads, Synthetic
from secondsight.settings.segmentation import Segmentation

Task = Literal["segmentation", "classification"]


class Studies(Section):
    """Row label → the settings in which that row differs."""

    segmentation: dict[str, dict[str, Any]] = {}
    classification: dict[str, dict[str, Any]] = {}


class Tables(Section):
    quote_papers: bool = False
    segmentation_caption: str | None = None
    ablation_caption: str | None = None


class Settings(Section):
    preset: Word
    tasks: Annotated[list[Task], NOT_EMPTY] = ["segmentation", "classification"]
    seeds: Annotated[list[Natural], NOT_EMPTY] = [0]
    rounds: Count = 3
    validation: Share = 0
    device: Literal["auto", "cpu"] = "auto"
    downloads: Downloads = Downloads()
    synthetic: Synthetic = Synthetic()
    segmentation: Segmentation = Segmentation()
    classification: Classification = Classification()
    studies: Studies = Studies()
    tables: Tables = Tables()

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [dataset.name for dataset in self.classification.datasets]
        for setting, values in ("seeds", self.seeds), ("classification.datasets", names):
            if len(set(values)) < len(values):
                raise ValueError(f"{setting} holds a value twice: {values}")
        if self.preset == "published":
            raise ValueError("preset cannot be `published`: results/published is kept in git")
        return self
