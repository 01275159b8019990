"""The kinds of value that settings take."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not yes or no")
    return value


NUMBER = BeforeValidator(_not_a_switch)
Count = Annotated[int, Field(ge=1), NUMBER]
Several = Annotated[int, Field(ge=2), NUMBER]
Natural = Annotated[int, Field(ge=0, lt=2**31), NUMBER]
Side = Annotated[int, Field(ge=28, le=4096), NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
Weight = Annotated[float, Field(ge=0), NUMBER]
Share = Annotated[float, Field(ge=0, lt=1), NUMBER]
Fraction = Annotated[float, Field(gt=0, lt=1), NUMBER]
Portion = Annotated[float, Field(gt=0, le=1), NUMBER]
Folder = Annotated[Path, AfterValidator(Path.expanduser)]
Word = Annotated[str, Field(pattern=r"^\w[\w-]*$")]
Checksum = Annotated[str, Field(pattern=r"^(md5|sha1|sha256):[0-9a-f]+$")]
NOT_EMPTY = Field(min_length=1)


class Section(BaseModel):
    """Keep behaviour out of these: results follow from their values, and not from their code."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
