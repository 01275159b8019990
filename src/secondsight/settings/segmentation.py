"""How segmenters are built and trained."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from secondsight.settings.base import (
    NUMBER,
    Count,
    Fraction,
    Natural,
    Portion,
    Positive,
    Section,
    Several,
    Share,
    Side,
    Weight,
)
from secondsight.settings.data import SegmentationData
from secondsight.settings.duplicates import Duplicates

SensorView = Literal["borrowed", "linear", "raw"]


class Network(Section):
    kind: Literal["light", "adapnet"] = "light"
    backbone: str = "vit_base_patch14_dinov2.lvd142m"
    frozen: bool = True
    width: Count = 128
    mirrored: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "adapnet" and (
            self.frozen or not re.match("resnet(50|101|152)", self.backbone)
        ):
            raise ValueError("adapnet needs `frozen: false` and a ResNet-50, -101 or -152")
        return self


class Schedule(Section):
    steps: Count = 1500
    batch_size: Several = 8
    learning_rate: Positive = 5e-3
    encoder_rate: Weight = 0.1
    weight_decay: Weight = 0.5


class DepthSchedule(Schedule):
    steps: Count = 800
    weight_decay: Weight = 0.05


class Student(Schedule):
    steps: Count = 600
    warm_start: bool = True
    labelled_share: Share = 0.5
    labelled_depth: Literal["estimated", "blank", "measured"] | None = None
    sensor_features: bool = True


class Noise(Section):
    cutmix: Annotated[float, Field(ge=0, le=1), NUMBER] = 0.3
    masking: Annotated[float, Field(ge=0, le=0.5), NUMBER] = 0.1
    channel_dropout: Share = 0.2
    colour: Share = 0.4
    colour_dropout: Share = 0.3
    zoom: Annotated[float, Field(ge=1), NUMBER] = 1.5


class Loss(Section):
    kl_weight: Weight = 1
    smoothing: Fraction = 0.1
    dice_weight: Weight = 1


class PseudoLabels(Section):
    top: Count = 3
    portion: Portion = 1
    portion_step: Share = 0
    temperature: Positive = 0.5
    depth_smoothing: Natural = 0
    memory: Share = 0.5
    keep_shares: bool = True
    views: list[SensorView] = ["borrowed", "linear", "raw"]


class Fast(Section):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    patches: Count = 300
    steps: Count = 2000


class Segmentation(Section):
    data: SegmentationData = SegmentationData()
    recipe: Literal["co_training", "paper"] | None = None
    holdout: Share = 0.2
    size: tuple[Side, Side] = (336, 448)
    duplicates: Duplicates = Duplicates()
    network: Network = Network()
    prediction_smoothing: Natural = 0
    noise: Noise = Noise()
    loss: Loss = Loss()
    supervised: Schedule = Schedule()
    depth_teacher: DepthSchedule = DepthSchedule()
    pseudo_labels: PseudoLabels = PseudoLabels()
    student: Student = Student()
    fast: Fast = Fast()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.recipe == "co_training" and not self.network.frozen:
            raise ValueError("`recipe: co_training` needs `network.frozen: true`")
        return self
