"""Choose well-synchronised colour and depth pairs from the raw videos' file names alone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

_FRAME = re.compile(r"(?:^|/)([^/.][^/]*)/(?:r-(\d+\.\d+)-\d+\.ppm|d-(\d+\.\d+)-\d+\.pgm)$")


@dataclass(frozen=True)
class Pair:
    video: str
    colour: str
    depth: str
    gap: float
    """Seconds between the two frames."""


def pair_frames(names: Iterable[str]) -> dict[str, list[Pair]]:
    """Per video, each depth frame in order with the nearest colour frame, the later on a tie."""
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
            times, wanted = np.array(colour_times), np.array(depth_times)
            nearest = np.searchsorted(times[1:] + times[:-1], 2 * wanted, side="right")
            gaps = abs(times[nearest] - wanted) / 1e6
            videos[video] = [
                Pair(video, colour_names[at], depth, gap)
                for at, depth, gap in zip(nearest.tolist(), depth_names, gaps.tolist(), strict=True)
            ]
    return videos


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
