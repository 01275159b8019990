"""A model as one safetensors file that describes itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from secondsight.runtime.errors import UserError, reading, require_format
from secondsight.runtime.serialisation import as_json

FORMAT_VERSION = 1
Weights = Mapping[str, Tensor]


def save(path: Path, spec: object, network: Weights, backbone: Weights | None = None) -> None:
    """With its frozen `backbone` too, the file is all that prediction needs."""
    parts = {"network": network, "backbone": backbone or {}}
    tensors = {
        f"{part}.{name}": value.cpu().contiguous()
        for part, state in parts.items()
        for name, value in state.items()
    }
    description = {"format": FORMAT_VERSION} | as_json(spec)
    # One metadata key: safetensors writes several in an order that changes from run to run.
    header = {"secondsight": json.dumps(description, sort_keys=True)}
    path.touch()
    usual_mode = path.stat().st_mode
    save_file(tensors, path, header)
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
