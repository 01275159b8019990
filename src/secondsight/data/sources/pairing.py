"""Find each image's mask and sensor file: by name, or in a recording by time."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

from secondsight.data.sample import Entry
from secondsight.data.sources.sampling import microseconds_of, nearest
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import readable, visible_files
from secondsight.settings.data import SegmentationData

Skip = Callable[[Path], bool]
Named = dict[str, Path]
"""Files by their path below a folder, without the extension."""

MASK_SUFFIX = re.compile(r"[-_. ](mask|labels?|gt|seg|segmentation|annotation)$", re.IGNORECASE)
_SIDECARS = {
    *(".txt", ".md", ".pdf", ".html", ".log", ".csv", ".tsv", ".xlsx", ".names"),
    *(".json", ".xml", ".yaml", ".yml", ".xmp", ".aae", ".cache", ".dvc"),
    *(".tfw", ".tifw", ".jgw", ".pgw", ".j2w", ".wld", ".prj", ".ovr", ".msk", ".aux", ".rrd"),
    *(".qml", ".rpb", ".imd", ".hdr", ".dbf", ".cpg", ".shp", ".shx", ".geojson", ".gpkg"),
}


def is_image(path: Path) -> bool:
    """Whether it may be one. Notes, tables and a map's sidecars are not."""
    return path.suffix.lower() not in _SIDECARS and path.name not in ("LICENSE", "README")


def image_files(folder: Path, skip: Skip | None = None) -> list[Path]:
    return [path for path in visible_files(folder) if is_image(path) and not (skip and skip(path))]


def name_below(folder: Path, path: Path) -> str:
    return readable("/".join(path.parts[len(folder.parts) :]))


def by_stem(folder: Path, files: Iterable[Path], problems: list[str]) -> Named:
    return unique(((name_below(folder, path.with_suffix("")), path) for path in files), problems)


def unique(named: Iterable[tuple[str, Path]], problems: list[str]) -> Named:
    found = defaultdict(list)
    for stem, path in named:
        found[stem].append(path)
    shared = (paths for paths in found.values() if len(paths) > 1)
    problems += [f"{' and '.join(map(str, paths))} share a stem." for paths in shared]
    return {stem: paths[0] for stem, paths in sorted(found.items())}


def images_in(folder: Path, problems: list[str], skip: Skip | None = None) -> Named:
    if not (files := image_files(folder, skip)):
        raise UserError(f"{folder} holds no image.")
    return by_stem(folder, files, problems)


def pair_images(
    images: Path, sensors: Path | None, problems: list[str], skip: Skip | None = None
) -> list[Entry]:
    """Every image of a folder, with its sensor file if the other folder has one."""
    named = images_in(images, problems, skip)
    others = images_in(sensors, problems, skip) if sensors else {}
    partners = match_sensors(named, others, SegmentationData().max_gap)
    return [Entry(stem, path, partners.get(stem)) for stem, path in named.items()]


def match_sensors(images: Named, sensors: Named, max_gap: float) -> Named:
    """By name or, if the names are times, the nearest in its recording within `max_gap` seconds."""
    partners = match(images, sensors)
    if len(partners) == len(images) or not (times := timed(images)):
        return partners
    for recording, frames in timed(sensors).items():
        if wanted := times.get(recording):
            found = nearest([time for time, _ in frames], [time for time, _ in wanted])
            for (_, stem), (at, gap) in zip(wanted, found, strict=True):
                if gap <= max_gap:
                    partners.setdefault(stem, sensors[frames[at][1]])
    return partners


def timed(stems: Iterable[str]) -> dict[str, list[tuple[int, str]]]:
    """Each subfolder's frames in order, with their microseconds. Empty unless all have a time."""
    recordings = defaultdict(list)
    for stem in stems:
        folder, _, name = stem.rpartition("/")
        if (time := microseconds_of(name)) is None:
            return {}
        recordings[folder].append((time, stem))
    return {folder: sorted(frames) for folder, frames in recordings.items()}


def match(images: Named, others: Named) -> Named:
    """Each image's partner: of the same stem, but for `_mask` or what all of one folder share."""
    plain = {MASK_SUFFIX.sub("", stem): path for stem, path in others.items()} | others
    if (same := {stem: plain[stem] for stem in images if stem in plain}) or not others:
        return same
    candidates = (
        {stem: others[theirs[key]] for key, stem in ours.items() if key in theirs}
        for ours, theirs in product(_shortened(images), _shortened(others))
    )
    return max(candidates, key=len)


def unmatched(files: Named, partners: Named) -> list[Path]:
    taken = set(partners.values())
    return [path for path in files.values() if path not in taken]


def _shortened(stems: Named) -> list[dict[str, str]]:
    """Ways to key the stems: whole, and without words that all begin or end with."""
    split = {stem: stem.rpartition("/") for stem in stems}
    names = [name for _, _, name in split.values()]
    start = re.match(r"[^\W\d_]*[-_. ]?", _shared_start(names))
    end = _shared_start([name[::-1] for name in names])[::-1]
    # A number of its own is never dropped, since it may be what tells two frames apart.
    words = re.finditer(r"[-_. ](?=(?:\d*[^\W\d_][^\W_]*(?:[-_. ]|$))+$)", end)
    endings = ["", *reversed([end[word.start() :] for word in words])]
    keyed = [
        {
            folder + slash + key: stem
            for stem, (folder, slash, name) in split.items()
            if (key := name.removesuffix(ending).removeprefix(beginning))
        }
        for beginning in dict.fromkeys(["", start[0] if start else ""])
        for ending in endings[:4]
    ]
    return [keys for keys in keyed if len(keys) == len(stems)]


def _shared_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)
