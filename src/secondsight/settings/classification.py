"""How classifiers are built and trained."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from secondsight.settings.base import (
    NOT_EMPTY,
    Count,
    Positive,
    Section,
    Several,
    Share,
    Side,
    Weight,
)
from secondsight.settings.data import ImageSet, image_set_in_full

View = Literal["upright", "mirrored", "turned", "flipped", "zoomed"]
Row = Literal["plain", "multilayer", "covariance", "multilayer_covariance", "ensemble"]


class Extractor(Section):
    backbone: str = "vgg16.tv_in1k"
    layers: Annotated[list[int], NOT_EMPTY] | None = None
    grid: Several = 14
    views: Annotated[list[View], NOT_EMPTY] = ["upright", "mirrored", "turned", "flipped"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.views[0] != "upright":
            raise ValueError("views must start with `upright`")
        return self


class Members(Section):
    count: Count = 4
    subsets: Literal["chained", "independent", "random"] = "chained"


class Head(Section):
    channels: Count = 128
    hidden: Count = 1024
    iterations: Count = 5
    dropout: Share = 0.5


class Epochs(Section):
    epochs: Count = 20
    batch_size: Several = 32
    momentum: Share = 0.9
    weight_decay: Weight = 1e-4
    label_smoothing: Share = 0.1


class LearningRates(Section):
    plain: Positive = 0.1
    multilayer: Positive = 0.1
    covariance: Positive = 0.1
    multilayer_covariance: Positive = 0.03
    ensemble: Positive = 0.03


class Classification(Section):
    datasets: Annotated[
        list[Annotated[ImageSet, BeforeValidator(image_set_in_full)]], NOT_EMPTY
    ] = [ImageSet(name="ucmerced")]
    size: Side = 224
    features: Extractor = Extractor()
    head: Head = Head()
    members: Members = Members()
    training: Epochs = Epochs()
    learning_rates: LearningRates = LearningRates()
