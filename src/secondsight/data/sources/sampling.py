"""Choose well-synchronised pairs of frames from recordings, by their file names alone."""

import calendar
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

_FRAME = re.compile(r"(?:^|/)([^/.][^/]*)/(?:r-(\d+\.\d+)-\d+\.ppm|d-(\d+\.\d+)-\d+\.pgm)$")
_DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])[-_]?([0-3]\d)[-_T ]?"
    r"([0-2]\d)[-_:.]?([0-5]\d)[-_:.]?([0-5]\d)(?:[-_.,]?(\d{1,9}))?"
)
_UNIX = re.compile(r"(?<!\d)([12]\d{9})(?:[-_.]?(\d{1,9}))?(?!\d)")
_SECONDS = re.compile(r"\D*(\d{1,9})\.(\d{3,})\D*")


@dataclass(frozen=True)
class Pair:
    video: str
    colour: str
    sensor: str
    gap: float
    """Seconds between the two frames."""


def pair_frames(names: Iterable[str]) -> dict[str, list[Pair]]:
    """Per video of NYU's, each depth frame in order with the nearest colour frame."""
    streams: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
    for name in names:
        if frame := _FRAME.search(name):
            video, colour, depth = frame.groups()
            microseconds = round(float(colour or depth) * 1e6)
            streams[video][colour is None].append((microseconds, name))
    videos = {}
    for video, (colours, depths) in sorted(streams.items()):
        if colours and depths:
            colour_times, colour_names = zip(*sorted(colours), strict=True)
            depth_times, depth_names = zip(*sorted(depths), strict=True)
            found = zip(depth_names, nearest(colour_times, depth_times), strict=True)
            videos[video] = [
                Pair(video, colour_names[at], depth, gap) for depth, (at, gap) in found
            ]
    return videos


def microseconds_of(stem: str) -> int | None:
    """The time in a file's name: a date with a time, a Unix time, or seconds with decimals."""
    if (date := _DATE.search(stem)) is not None:
        *fields, fraction = date.groups()
        year, month, day, hour, minute, second = map(int, fields)
        seconds = calendar.timegm((year, month, day, hour, minute, second))
    elif (clock := _UNIX.search(stem) or _SECONDS.fullmatch(stem)) is not None:
        seconds, fraction = int(clock[1]), clock[2]
    else:
        return None
    return seconds * 10**6 + int((fraction or "").ljust(6, "0")[:6])


def nearest(times: Sequence[int], wanted: Sequence[int]) -> list[tuple[int, float]]:
    """For each wanted microsecond, the nearest of the sorted `times` and the seconds to it.

    A tie goes to the later one.
    """
    known, asked = np.array(times), np.array(wanted)
    places = np.searchsorted(known[1:] + known[:-1], 2 * asked, side="right")
    return list(zip(places.tolist(), (abs(known[places] - asked) / 1e6).tolist(), strict=True))


def sample(videos: Collection[list[Pair]], frames: int, window: int | None) -> list[Pair]:
    """The best pair of each window: of `window` frames, or as long as gives `frames` pairs."""
    lengths = np.array([len(pairs) for pairs in videos])
    if window:
        starts = [range(0, length, window) for length in lengths]
    else:
        counts = _apportion(min(frames, lengths.sum()), lengths)
        starts = [
            [place * length // count for place in range(count)]  # type: ignore[misc]
            for length, count in zip(lengths, counts, strict=True)
        ]
    return [
        min(pairs[start:stop], key=lambda pair: pair.gap)
        for pairs, begins in zip(videos, starts, strict=True)
        for start, stop in zip(begins, [*begins[1:], len(pairs)], strict=False)
    ]


def _apportion(total: int, lengths: np.ndarray) -> np.ndarray:
    counts, remainders = np.divmod(total * lengths, lengths.sum())
    counts[np.argsort(-remainders, kind="stable")[: total - counts.sum()]] += 1
    return counts
