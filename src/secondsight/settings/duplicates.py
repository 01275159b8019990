"""What counts as a near-duplicate of a scored frame."""

import warnings
from typing import Any

from pydantic import model_validator

from secondsight.settings.base import Portion, Section


class Duplicates(Section):
    similarity: Portion = 0.6

    @model_validator(mode="before")
    @classmethod
    def _drop_backbone(cls, given: Any) -> Any:
        """Settings written for 0.2.0 may name the network that its search ran."""
        if not isinstance(given, dict) or "backbone" not in given:
            return given
        warnings.warn(
            "duplicates.backbone has no effect: the search runs no network.", stacklevel=1
        )
        return {key: value for key, value in given.items() if key != "backbone"}
