"""Every setting, with its type and default. docs/settings.md explains them.

Keep behaviour out of this file. Results are compared with the values of the settings they were
made from, not with this code, so that adding a setting retrains nothing.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not yes or no")
    return value


def _digits_as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


_Number = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=1), _Number]
Natural = Annotated[int, Field(ge=0, lt=2**31), _Number]
Side = Annotated[int, Field(ge=28, le=4096), _Number]
Positive = Annotated[float, Field(gt=0), _Number]
Weight = Annotated[float, Field(ge=0), _Number]
Share = Annotated[float, Field(ge=0, lt=1), _Number]
Portion = Annotated[float, Field(gt=0, le=1), _Number]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]

View = Literal["upright", "mirrored", "turned", "flipped", "zoomed"]
Row = Literal["plain", "multilayer", "covariance", "multilayer_covariance", "ensemble"]
Task = Literal["segmentation", "classification"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Downloads(Section):
    mirrors: list[str] = Field(["official"], min_length=1)
    checksums: dict[str, Annotated[str, Field(pattern=r"^(md5|sha1|sha256):[0-9a-f]+$")]] = {}


class Synthetic(Section):
    rooms: Annotated[Count, Field(ge=4)] = 96
    videos: Count = 32
    images_per_class: Annotated[Count, Field(ge=2)] = 20


class Intrinsics(Section):
    """In pixels of an image of `width` by `height`."""

    fx: Positive
    fy: Positive
    cx: float
    cy: float
    width: Count
    height: Count


class RawVideos(Section):
    frames: Natural = 0
    window: Count | None = None
    keep_test_scenes: bool = False


class SegmentationData(Section):
    folder: Folder | None = None
    synthetic: bool = False
    classes: Annotated[Literal[13, 40], BeforeValidator(_digits_as_number)] = 13
    raw: RawVideos = RawVideos()
    labelled_fraction: Portion = 1
    modality: Annotated[str, Field(pattern=r"^\w[\w-]*$")] = "depth"
    metres_per_unit: Positive | None = None
    intrinsics: Intrinsics | None = None


class Duplicates(Section):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    similarity: Portion = 0.38


class Network(Section):
    kind: Literal["light", "adapnet"] = "light"
    backbone: str = "vit_base_patch14_dinov2.lvd142m"
    frozen: bool = True
    width: Count = 192

    @model_validator(mode="after")
    def _adapnet_trains_whole(self) -> Self:
        if self.kind == "adapnet" and (
            self.frozen or not re.match("resnet(50|101|152)", self.backbone)
        ):
            raise ValueError("adapnet needs `frozen: false` and a ResNet-50, -101 or -152")
        return self


class Schedule(Section):
    steps: Count = 2000
    batch_size: Annotated[Count, Field(ge=2)] = 8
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
    cutmix: Annotated[Weight, Field(le=1)] = 0.5
    masking: Annotated[Weight, Field(le=0.5)] = 0.2
    channel_dropout: Share = 0.2
    colour: Share = 0.4
    zoom: Annotated[Positive, Field(ge=1)] = 1.5


class Loss(Section):
    kl_weight: Weight = 1
    smoothing: Annotated[Share, Field(gt=0)] = 0.1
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
    noise: Noise = Noise()
    loss: Loss = Loss()
    supervised: Schedule = Schedule()
    depth_teacher: DepthSchedule = DepthSchedule()
    pseudo_labels: PseudoLabels = PseudoLabels()
    student: Student = Student()


class ImageSet(Section):
    name: str = Field(min_length=1)
    folder: Folder | None = None
    train_fraction: Annotated[Share, Field(gt=0)] | None = None
    official_split: bool = False

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("folder"):
            return {"name": Path(str(value["folder"])).name} | value
        return {"name": value} if isinstance(value, str) else value


class Extractor(Section):
    backbone: str = "vgg16.tv_in1k"
    layers: list[int] | None = Field(None, min_length=1)
    grid: Annotated[Count, Field(ge=2)] = 14
    views: list[View] = Field(["upright", "mirrored", "turned", "flipped"], min_length=1)

    @model_validator(mode="after")
    def _upright_first(self) -> Self:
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
    batch_size: Annotated[Count, Field(ge=2)] = 32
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
    datasets: list[ImageSet] = Field([ImageSet(name="ucmerced")], min_length=1)
    size: Side = 224
    features: Extractor = Extractor()
    head: Head = Head()
    members: Members = Members()
    training: Epochs = Epochs()
    learning_rates: LearningRates = LearningRates()


class Studies(Section):
    """Row label → the settings in which that row differs."""

    segmentation: dict[str, dict[str, Any]] = {}
    classification: dict[str, dict[str, Any]] = {}


class Tables(Section):
    quote_papers: bool = False
    segmentation_caption: str | None = None
    ablation_caption: str | None = None


class Settings(Section):
    preset: Annotated[str, Field(pattern=r"^\w[\w-]*$")]
    tasks: list[Task] = Field(["segmentation", "classification"], min_length=1)
    seeds: list[Natural] = Field([0], min_length=1)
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
    def _nothing_twice(self) -> Self:
        names = [dataset.name for dataset in self.classification.datasets]
        for setting, values in ("seeds", self.seeds), ("classification.datasets", names):
            if len(set(values)) < len(values):
                raise ValueError(f"{setting} holds a value twice: {values}")
        if self.preset == "published":
            raise ValueError("preset cannot be `published`: results/published is kept in git")
        return self
