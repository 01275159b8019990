"""A model as one safetensors file that describes itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from secondsight.errors import UserError, reading, require_format

FORMAT_VERSION = 1


def save(path: Path, description: dict[str, Any], weights: Mapping[str, Tensor]) -> None:
    # One metadata key: safetensors writes several in an order that changes from run to run.
    header = {"secondsight": json.dumps({"format": FORMAT_VERSION} | description, sort_keys=True)}
    path.touch()
    usual_mode = path.stat().st_mode
    save_file({name: value.cpu().contiguous() for name, value in weights.items()}, path, header)
    path.chmod(usual_mode)  # safetensors leaves it readable by its owner alone


def describe(path: Path) -> dict[str, Any]:
    with reading(path, OSError, SafetensorError), safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
    if "secondsight" not in metadata:
        raise UserError(f"{path} is not a secondsight model.")
    description = json.loads(metadata["secondsight"])
    require_format(path, description.pop("format"), FORMAT_VERSION)
    return description


def weights(path: Path, prefix: str = "") -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    found = load_file(path).items()
    return {name.removeprefix(prefix): value for name, value in found if name.startswith(prefix)}


def prefixed(prefix: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: value for name, value in state.items()}
