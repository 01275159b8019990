"""How classifiers are built and trained."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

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
SolvedRow = Row | Literal["self_trained", "final"]

_TRAINED_ONLY = ("head", "members", "training", "learning_rates")
_TRAINED_FEATURES = {
    "backbone": "vgg16.tv_in1k",
    "views": ["upright", "mirrored", "turned", "flipped"],
}


class Extractor(Section):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    layers: Annotated[list[int], NOT_EMPTY] | None = None
    grid: Several = 14
    views: Annotated[list[View], NOT_EMPTY] = ["upright"]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.views[0] != "upright":
            raise ValueError("views must start with `upright`")
        return self


class ClosedForm(Section):
    channels: Several = 128
    iterations: Count = 5
    rounds: Count = 6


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
    solver: Literal["closed_form", "trained"] = "closed_form"
    features: Extractor = Extractor()
    closed_form: ClosedForm = ClosedForm()
    head: Head = Head()
    members: Members = Members()
    training: Epochs = Epochs()
    learning_rates: LearningRates = LearningRates()

    @model_validator(mode="after")
    def _follow_solver(self) -> Self:
        """Whoever sets what only trained heads have means them, with the paper's features.

        What follows is not marked as set, so that it follows anew when a study varies a setting.
        """
        given, of_features = self.model_fields_set, self.features.model_fields_set
        trained = [name for name in _TRAINED_ONLY if name in given]
        trained += ["features.grid"] * ("grid" in of_features)
        # Layers without a backbone have always been VGG-16's.
        means_vgg = self.features.layers and "backbone" not in of_features
        if "solver" not in given and (trained or means_vgg):
            object.__setattr__(self, "solver", "trained")
        if self.solver == "closed_form":
            if trained:
                raise ValueError(f"`{trained[0]}` needs `solver: trained`")
            return self
        if "closed_form" in given:
            raise ValueError("`closed_form` does not apply to trained heads; see `solver`")
        values = _TRAINED_FEATURES | self.features.model_dump(exclude_unset=True)
        features = Extractor.model_construct(set(of_features), **values)
        object.__setattr__(self, "features", features)
        return self

    @model_serializer(mode="wrap")
    def _leave_out_unused(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = serialise(self)
        if self.solver == "closed_form":
            values.get("features", {}).pop("grid", None)
        unused = _TRAINED_ONLY if self.solver == "closed_form" else ("closed_form",)
        return {name: value for name, value in values.items() if name not in unused}
