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


class Duplicates(Section):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    similarity: Portion = 0.38


class Network(Section):
    kind: Literal["light", "adapnet"] = "light"
    backbone: str = "vit_base_patch14_dinov2.lvd142m"
    frozen: bool = True
    width: Count = 192

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "adapnet" and (
            self.frozen or not re.match("resnet(50|101|152)", self.backbone)
        ):
            raise ValueError("adapnet needs `frozen: false` and a ResNet-50, -101 or -152")
        return self


class Schedule(Section):
    steps: Count = 2000
    batch_size: Several = 8
    learning_rate: Positive = 3e-3
    encoder_rate: Weight = 0.1
    weight_decay: Weight = 1


class DepthSchedule(Schedule):
    steps: Count = 800
    weight_decay: Weight = 0.05


class Student(Schedule):
    steps: Count = 800
    warm_start: bool = True
    labelled_share: Share = 0.5
    labelled_depth: Literal["estimated", "blank", "measured"] = "estimated"


class Noise(Section):
    cutmix: Annotated[float, Field(ge=0, le=1), NUMBER] = 0.5
    masking: Annotated[float, Field(ge=0, le=0.5), NUMBER] = 0.2
    channel_dropout: Share = 0.2
    colour: Share = 0.4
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
    depth_smoothing: Natural = 3
    memory: Share = 0.5


class Segmentation(Section):
    data: SegmentationData = SegmentationData()
    size: tuple[Side, Side] = (336, 448)
    duplicates: Duplicates = Duplicates()
    network: Network = Network()
    prediction_smoothing: Natural = 3
    noise: Noise = Noise()
    loss: Loss = Loss()
    supervised: Schedule = Schedule()
    depth_teacher: DepthSchedule = DepthSchedule()
    pseudo_labels: PseudoLabels = PseudoLabels()
    student: Student = Student()
