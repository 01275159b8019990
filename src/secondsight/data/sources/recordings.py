"""Frames that belong together, and a recording thinned to frames that differ."""

import re
from dataclasses import replace
from itertools import pairwise

from secondsight.data.sample import Entry
from secondsight.data.sources import sampling
from secondsight.data.sources.pairing import timed
from secondsight.settings.data import RawVideos

_PAUSE = 60 * 10**6
"""Microseconds without a frame, after which another recording has begun."""
_INTERVAL, _AT_LEAST = 500_000, 200
"""By default a pool keeps a frame each half second, but is not thinned below this many."""


def grouped(entries: list[Entry], by_folder: bool) -> list[Entry]:
    """Give each its recording, its subfolder, or the image of which Roboflow made copies."""
    groups: dict[str, str] = {}
    for frames in timed(entry.name for entry in entries).values():
        group = frames[0][1]
        for (before, _), (time, name) in pairwise([frames[0], *frames]):
            groups[name] = group = name if time - before > _PAUSE else group
    for entry in entries:
        if by_folder and (folder := entry.name.rpartition("/")[0]):
            groups[entry.name] = folder
        elif original := copied_from(entry.name):
            groups.setdefault(entry.name, original)
    return [replace(entry, group=entry.group or groups.get(entry.name)) for entry in entries]


def copied_from(name: str) -> str | None:
    """Roboflow names each augmented copy after its original."""
    return match[1] if (match := re.match(r"(.+)\.rf\.[0-9a-f]{32}", name)) else None


def thinned(entries: list[Entry], raw: RawVideos) -> list[Entry]:
    """The best-synchronised frame of each stretch, if the frames' names are times."""
    by_name, videos, moments = {entry.name: entry for entry in entries}, [], 0
    for folder, frames in timed(by_name).items():
        best: dict[str, sampling.Pair] = {}
        for time, name in frames:
            sensor = by_name[name].sensor
            gap = abs((sampling.microseconds_of(sensor.stem) or time) - time) if sensor else 0
            pair = sampling.Pair(folder, name, str(sensor or name), gap / 1e6)
            # A slower sensor's frame is nearest to several images, and keeps one.
            best[pair.sensor] = min(best.get(pair.sensor, pair), pair, key=lambda each: each.gap)
        videos.append(list(best.values()))
        moments += len({time // _INTERVAL for time, _ in frames})
    if not videos:
        return entries
    kept = sampling.sample(videos, raw.frames or max(moments, _AT_LEAST), raw.window)
    return [by_name[pair.colour] for pair in kept]
