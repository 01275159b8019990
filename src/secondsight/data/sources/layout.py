"""Which parts a user's segmentation folder has. Quick enough to run while planning."""

from pathlib import Path

from secondsight.runtime.errors import UserError


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"The folder {folder} is missing.")


def parts_of(folder: Path) -> list[str]:
    require_folder(folder)
    require_folder(folder / "train")
    return [part for part in ("train", "unlabelled", "test") if (folder / part).is_dir()]


def part_folders(folder: Path, part: str, modality: str) -> dict[str, Path]:
    """The subfolders of one part. The second modality's is `depth`, or has the modality's name."""
    sensor = folder / part / modality
    if not sensor.is_dir() and (folder / part / "depth").is_dir():
        sensor = folder / part / "depth"
    folders = {"rgb": folder / part / "rgb"}
    if part != "train" or sensor.is_dir():
        folders["depth"] = sensor
    if part != "unlabelled":
        folders["labels"] = folder / part / "labels"
    for subfolder in folders.values():
        require_folder(subfolder)
    return folders
