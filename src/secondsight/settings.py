"""Every setting, with its type and default. docs/settings.md explains them.

Keep behaviour out of this file. Results are compared with the values of the settings they were
made from, not with this code, so that adding a setting retrains nothing.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from secondsight.validation import Rule


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not yes or no")
    return value


def _digits_as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _in_full(image_set: Any) -> Any:
    if isinstance(image_set, dict) and image_set.get("folder"):
        return {"name": Path(str(image_set["folder"])).name} | image_set
    return {"name": image_set} if isinstance(image_set, str) else image_set


Count = Annotated[int, Rule(_not_a_switch, ge=1)]
Several = Annotated[int, Rule(_not_a_switch, ge=2)]
Natural = Annotated[int, Rule(_not_a_switch, ge=0, lt=2**31)]
Side = Annotated[int, Rule(_not_a_switch, ge=28, le=4096)]
Positive = Annotated[float, Rule(_not_a_switch, gt=0)]
Weight = Annotated[float, Rule(_not_a_switch, ge=0)]
Share = Annotated[float, Rule(_not_a_switch, ge=0, lt=1)]
Fraction = Annotated[float, Rule(_not_a_switch, gt=0, lt=1)]
Portion = Annotated[float, Rule(_not_a_switch, gt=0, le=1)]
Folder = Annotated[Path, Rule(after=Path.expanduser)]
Word = Annotated[str, Rule(pattern=r"^\w[\w-]*$")]
Checksum = Annotated[str, Rule(pattern=r"^(md5|sha1|sha256):[0-9a-f]+$")]
_NOT_EMPTY = Rule(min_length=1)

View = Literal["upright", "mirrored", "turned", "flipped", "zoomed"]
Row = Literal["plain", "multilayer", "covariance", "multilayer_covariance", "ensemble"]
Task = Literal["segmentation", "classification"]


class Section:
    __pydantic_config__: ClassVar = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "coerce_numbers_to_str": True,
    }


@dataclass(frozen=True)
class Downloads(Section):
    mirrors: Annotated[list[str], _NOT_EMPTY] = field(default_factory=lambda: ["official"])
    checksums: dict[str, Checksum] = field(default_factory=dict)


@dataclass(frozen=True)
class Synthetic(Section):
    rooms: Annotated[int, Rule(_not_a_switch, ge=4)] = 96
    videos: Count = 32
    images_per_class: Several = 20


@dataclass(frozen=True)
class Intrinsics(Section):
    """In pixels of an image of `width` by `height`."""

    fx: Positive
    fy: Positive
    cx: float
    cy: float
    width: Count
    height: Count


@dataclass(frozen=True)
class RawVideos(Section):
    frames: Natural = 0
    window: Count | None = None
    keep_test_scenes: bool = False


@dataclass(frozen=True)
class SegmentationData(Section):
    folder: Folder | None = None
    synthetic: bool = False
    classes: Annotated[Literal[13, 40], Rule(_digits_as_number)] = 13
    raw: RawVideos = RawVideos()
    labelled_fraction: Portion = 1
    modality: Word = "depth"
    metres_per_unit: Positive | None = None
    intrinsics: Intrinsics | None = None


@dataclass(frozen=True)
class Duplicates(Section):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    similarity: Portion = 0.38


@dataclass(frozen=True)
class Network(Section):
    kind: Literal["light", "adapnet"] = "light"
    backbone: str = "vit_base_patch14_dinov2.lvd142m"
    frozen: bool = True
    width: Count = 192

    def __post_init__(self) -> None:
        if self.kind == "adapnet" and (
            self.frozen or not re.match("resnet(50|101|152)", self.backbone)
        ):
            raise ValueError("adapnet needs `frozen: false` and a ResNet-50, -101 or -152")


@dataclass(frozen=True)
class Schedule(Section):
    steps: Count = 2000
    batch_size: Several = 8
    learning_rate: Positive = 3e-3
    encoder_rate: Weight = 0.1
    weight_decay: Weight = 1


@dataclass(frozen=True)
class DepthSchedule(Schedule):
    steps: Count = 800
    weight_decay: Weight = 0.05


@dataclass(frozen=True)
class Student(Schedule):
    steps: Count = 800
    warm_start: bool = True
    labelled_share: Share = 0.5
    labelled_depth: Literal["estimated", "blank", "measured"] = "estimated"


@dataclass(frozen=True)
class Noise(Section):
    cutmix: Annotated[float, Rule(_not_a_switch, ge=0, le=1)] = 0.5
    masking: Annotated[float, Rule(_not_a_switch, ge=0, le=0.5)] = 0.2
    channel_dropout: Share = 0.2
    colour: Share = 0.4
    zoom: Annotated[float, Rule(_not_a_switch, ge=1)] = 1.5


@dataclass(frozen=True)
class Loss(Section):
    kl_weight: Weight = 1
    smoothing: Fraction = 0.1
    dice_weight: Weight = 1


@dataclass(frozen=True)
class PseudoLabels(Section):
    top: Count = 3
    portion: Portion = 1
    portion_step: Share = 0
    temperature: Positive = 0.5
    depth_smoothing: Natural = 3
    memory: Share = 0.5


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class ImageSet(Section):
    name: Annotated[str, _NOT_EMPTY]
    folder: Folder | None = None
    train_fraction: Fraction | None = None
    official_split: bool = False


@dataclass(frozen=True)
class Extractor(Section):
    backbone: str = "vgg16.tv_in1k"
    layers: Annotated[list[int], _NOT_EMPTY] | None = None
    grid: Several = 14
    views: Annotated[list[View], _NOT_EMPTY] = field(
        default_factory=lambda: ["upright", "mirrored", "turned", "flipped"]
    )

    def __post_init__(self) -> None:
        if self.views[0] != "upright":
            raise ValueError("views must start with `upright`")


@dataclass(frozen=True)
class Members(Section):
    count: Count = 4
    subsets: Literal["chained", "independent", "random"] = "chained"


@dataclass(frozen=True)
class Head(Section):
    channels: Count = 128
    hidden: Count = 1024
    iterations: Count = 5
    dropout: Share = 0.5


@dataclass(frozen=True)
class Epochs(Section):
    epochs: Count = 20
    batch_size: Several = 32
    momentum: Share = 0.9
    weight_decay: Weight = 1e-4
    label_smoothing: Share = 0.1


@dataclass(frozen=True)
class LearningRates(Section):
    plain: Positive = 0.1
    multilayer: Positive = 0.1
    covariance: Positive = 0.1
    multilayer_covariance: Positive = 0.03
    ensemble: Positive = 0.03


@dataclass(frozen=True)
class Classification(Section):
    datasets: Annotated[list[Annotated[ImageSet, Rule(_in_full)]], _NOT_EMPTY] = field(
        default_factory=lambda: [ImageSet("ucmerced")]
    )
    size: Side = 224
    features: Extractor = Extractor()
    head: Head = Head()
    members: Members = Members()
    training: Epochs = Epochs()
    learning_rates: LearningRates = LearningRates()


@dataclass(frozen=True)
class Studies(Section):
    """Row label → the settings in which that row differs."""

    segmentation: dict[str, dict[str, Any]] = field(default_factory=dict)
    classification: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Tables(Section):
    quote_papers: bool = False
    segmentation_caption: str | None = None
    ablation_caption: str | None = None


@dataclass(frozen=True)
class Settings(Section):
    preset: Word
    tasks: Annotated[list[Task], _NOT_EMPTY] = field(
        default_factory=lambda: ["segmentation", "classification"]
    )
    seeds: Annotated[list[Natural], _NOT_EMPTY] = field(default_factory=lambda: [0])
    rounds: Count = 3
    validation: Share = 0
    device: Literal["auto", "cpu"] = "auto"
    downloads: Downloads = Downloads()
    synthetic: Synthetic = Synthetic()
    segmentation: Segmentation = Segmentation()
    classification: Classification = Classification()
    studies: Studies = Studies()
    tables: Tables = Tables()

    def __post_init__(self) -> None:
        names = [dataset.name for dataset in self.classification.datasets]
        for setting, values in ("seeds", self.seeds), ("classification.datasets", names):
            if len(set(values)) < len(values):
                raise ValueError(f"{setting} holds a value twice: {values}")
        if self.preset == "published":
            raise ValueError("preset cannot be `published`: results/published is kept in git")
