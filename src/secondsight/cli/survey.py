"""Read a user's folders as a run would, and say what is in them."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from secondsight.data.sources import class_folders, layout
from secondsight.data.sources.folders import PartReader
from secondsight.data.store import Item
from secondsight.runtime.progress import track
from secondsight.settings.data import SegmentationData

_THUMBNAIL = 8


def segmentation(data: SegmentationData, problems: list[str]) -> list[str]:
    assert data.folder is not None
    lines, parts = [f"Segmentation: {data.folder}"], layout.parts_of(data.folder)
    for part in parts:
        reader = PartReader(data.folder, part, data.modality, data.metres_per_unit, problems)
        kinds = ", ".join(layout.part_folders(data.folder, part, data.modality))
        found = _count(reader.items((_THUMBNAIL,) * 2), len(reader.frames))
        lines.append(f"  {part} ({kinds.replace('depth', data.modality)}): {found}")
    lines.append(f"  {len(reader.classes.names)} classes: {', '.join(reader.classes.names)}")
    if "test" not in parts:
        lines.append("  No test folder: the models are trained, but not scored.")
    if "unlabelled" not in parts and data.labelled_fraction == 1:
        lines.append("  No unlabelled folder: only the supervised models are trained.")
    return lines


def classification(folder: Path, problems: list[str]) -> list[str]:
    files = class_folders.classify_files(folder, problems)
    found = _count(class_folders.read_files(folder, files, _THUMBNAIL, problems), len(files))
    sizes = Counter(facts["label"] for facts in files.values())
    lines = [f"Classification: {folder}", f"  {found}"]
    lines.append(
        f"  {len(sizes)} classes: {', '.join(f'{name} ({count})' for name, count in sizes.items())}"
    )
    if tested := sum(facts.get("part") == "test" for facts in files.values()):
        lines.append(f"  Your own split is kept: {tested} images are scored.")
    return lines


def _count(items: Iterable[Item], total: int) -> str:
    sizes = Counter(item.facts["pixel_size"] for item in track(items, "check", total=total))
    if not sizes:
        return "no usable image"
    smallest, largest = ("{}×{}".format(*pick(sizes, key=sum)) for pick in (min, max))
    return f"{sizes.total()} images, " + (
        smallest if len(sizes) == 1 else f"{smallest} to {largest}"
    )
