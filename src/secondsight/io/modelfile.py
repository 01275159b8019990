"""A model as one safetensors file that describes itself, and shows when it is damaged."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from secondsight.runtime.errors import UserError, reading, require_format
from secondsight.runtime.serialisation import as_json

FORMAT_VERSION = 2
Weights = Mapping[str, Tensor]
_BLANK_END, _BLANK_BLOCK = 2**12, 2**16
"""Runs of zero bytes that no trained network holds, and that a broken copy or disk leaves."""


def save(path: Path, spec: object, network: Weights, backbone: Weights | None = None) -> None:
    """With its frozen `backbone` too, the file is all that prediction needs."""
    parts = {"network": network, "backbone": backbone or {}}
    tensors = {
        f"{part}.{name}": value.detach().cpu().contiguous()
        for part, state in parts.items()
        for name, value in state.items()
    }
    description = as_json(spec)
    checksums = {name: _checksum(value) for name, value in tensors.items()}
    checksums["description"] = _checksum(description)
    header = {"format": FORMAT_VERSION, "checksums": checksums} | description
    path.touch()
    usual_mode = path.stat().st_mode
    # One metadata key: safetensors writes several in an order that changes from run to run.
    save_file(tensors, path, {"secondsight": json.dumps(header, sort_keys=True)})
    path.chmod(usual_mode)  # safetensors leaves it readable by its owner alone


def describe(path: Path) -> dict[str, Any]:
    return _header(path)[0]


def weights(path: Path, prefix: str = "") -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    checksums = _header(path)[1]
    stored = load_file(path)  # mapped, so only what is used gets read
    tensors = {name: value for name, value in stored.items() if name.startswith(prefix)}
    if checksums is None:
        _look_for_damage(path, stored)
    else:
        for name, value in tensors.items():
            if _checksum(value) != checksums.get(name):
                raise _damaged(path, f"{name} does not match its checksum")
    return {name.removeprefix(prefix): value for name, value in tensors.items()}


def _header(path: Path) -> tuple[dict[str, Any], dict[str, int] | None]:
    """The description, and the checksums, which format 1 lacks."""
    with reading(path, OSError, SafetensorError, ValueError, KeyError):
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if "secondsight" not in metadata:
            raise UserError(f"{path} is not a secondsight model.")
        description = json.loads(metadata["secondsight"])
        version = description.pop("format")
        require_format(path, version, FORMAT_VERSION)
        checksums = description.pop("checksums") if version > 1 else None
        if checksums is not None and checksums["description"] != _checksum(description):
            raise _damaged(path, "its description does not match its checksum")
    return description, checksums


def _checksum(value: Tensor | dict[str, Any]) -> int:
    if isinstance(value, Tensor):
        return zlib.crc32(value.flatten().view(torch.uint8).numpy().data)
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def _look_for_damage(path: Path, tensors: Weights) -> None:
    content = np.memmap(path, np.uint8, "r")
    blocks = content[: len(content) // _BLANK_BLOCK * _BLANK_BLOCK].view(np.uint64)
    if not (content[-_BLANK_END:].any() and blocks.reshape(-1, _BLANK_BLOCK // 8).any(1).all()):
        raise _damaged(path, "a stretch of it is blank")
    for name, value in tensors.items():
        if not value.sum().isfinite():
            raise _damaged(path, f"{name} is not finite")


def _damaged(path: Path, sign: str) -> UserError:
    return UserError(f"{path} is damaged: {sign}. Copy it again from where it was made.")
