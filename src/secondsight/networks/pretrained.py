"""Which weights a backbone's name stands for. Imports no torch unless the name needs timm."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import file_digest, read_json, write_json

_FILES = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")


@dataclass(frozen=True)
class Pretrained:
    """Enough to load the same weights again, and to build their network without them."""

    architecture: str
    location: str
    """`repository@commit` on the Hugging Face Hub, a folder, or a URL."""
    digest: str
    options: dict[str, Any] = field(default_factory=dict)


@cache
def fetch(name: str) -> Pretrained:
    """Download the weights of a timm, `hf-hub:` or `local-dir:` name, unless they are at hand."""
    source, _, place = name.partition(":")
    try:
        if source == "local-dir":
            return _in_folder(Path(place))
        if source == "hf-hub":
            location, digest = _on_hub(place)
            return _described(_download(location, "config.json"), location, digest)
        return _registered(name)
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"The backbone `{name}` could not be fetched: {error}") from error


def record(backbone: str, record: Path) -> None:
    """Fetch the weights, and write which they are."""
    write_json(record, {"backbone": backbone, "digest": fetch(backbone).digest})


def at_hand(name: str) -> str | None:
    """The weights' digest, if it can be told with no download and without timm."""
    source, _, place = name.partition(":")
    if source == "local-dir":
        with suppress(OSError, ValueError):
            return _in_folder(Path(place)).digest
        return None
    weights = _cached(place if source == "hf-hub" else f"timm/{name}")
    return _digest(weights) if weights else None


def _in_folder(folder: Path) -> Pretrained:
    files = [folder / name for name in _FILES] + sorted(folder.glob("*.safetensors"))
    weights = next((path for path in files if path.exists()), files[0])
    return _described(folder / "config.json", str(folder), file_digest(weights))


def _described(config: Path, location: str, digest: str) -> Pretrained:
    described = read_json(config)
    if "architecture" not in described:
        raise ValueError(f"{config} was not written by timm.")
    return Pretrained(described["architecture"], location, digest, described.get("model_args", {}))


def _registered(name: str) -> Pretrained:
    if weights := _cached(f"timm/{name}"):
        return Pretrained(name, *_identify(f"timm/{name}", weights))
    import timm

    if not timm.is_model(name):
        raise UserError(f"backbone: timm has no network named `{name}`.")
    config = timm.models.get_pretrained_cfg(name) if timm.is_model_pretrained(name) else None
    if config is None:
        raise UserError(f"backbone: timm has no pretrained weights named `{name}`.")
    if config.hf_hub_id:
        return Pretrained(name, *_on_hub(config.hf_hub_id, config.hf_hub_filename))
    timm.create_model(name, pretrained=True)
    return Pretrained(name, str(config.url), str(config.url))


def _on_hub(repository: str, file: str | None = None) -> tuple[str, str]:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    files = (file,) if file else _FILES
    if weights := _cached(repository, files):
        return _identify(repository, weights)
    for name in files:
        try:
            return _identify(repository, _download(repository, name))
        except RemoteEntryNotFoundError:
            continue
    raise FileNotFoundError(f"{repository} holds none of {', '.join(files)}.")


def _cached(repository: str, files: tuple[str, ...] = _FILES) -> Path | None:
    """Weights at hand are used as they are, so that a job needs no network."""
    from huggingface_hub import try_to_load_from_cache

    name, _, revision = repository.partition("@")
    found = (try_to_load_from_cache(name, file, revision=revision or None) for file in files)
    return next((Path(path) for path in found if isinstance(path, str)), None)


def _download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    name, _, revision = repository.partition("@")
    return Path(hf_hub_download(name, file, revision=revision or None))


def _identify(repository: str, weights: Path) -> tuple[str, str]:
    return f"{repository.partition('@')[0]}@{weights.parent.name}", _digest(weights)


def _digest(weights: Path) -> str:
    """The Hub's cache links `<commit>/<file>` to a file that is named by its content."""
    return weights.resolve().name if weights.is_symlink() else file_digest(weights)
