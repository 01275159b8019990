"""The unlabelled pool from NYU's raw videos: fetch the sampled pairs, then project their depth."""

import json
import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path

import requests

from secondsight.data import store
from secondsight.data.sample import Sample
from secondsight.data.sources import kinect, nyu, sampling
from secondsight.data.sources.raw_sources import open_videos
from secondsight.io.images import Size
from secondsight.runtime.errors import UserError, listing, reading
from secondsight.runtime.files import CACHE, digest, replacing
from secondsight.runtime.parallel import each
from secondsight.runtime.progress import track
from secondsight.settings.data import RawVideos

CONNECTIONS = 4


def fetch(labelled: Path, splits: Path, raw: RawVideos, sources: list[str], frames: Path) -> None:
    """Write a zip of the sampled pairs, with `pairs.json` as its index."""
    holders = {name: holder for holder in open_videos(sources) for name in holder.names}
    barred = set() if raw.keep_test_scenes else nyu.scenes_of_test(labelled, splits)
    videos = sampling.pair_frames(holders)
    allowed = [pairs for video, pairs in videos.items() if nyu.scene_of(video) not in barred]
    if not allowed:
        raise UserError(f"No raw frame outside the test scenes was found in {', '.join(sources)}.")
    pairs = sampling.sample(allowed, raw.frames, raw.window)
    print(f"{len(pairs)} pairs from {len(allowed)} of {len(videos)} videos.")

    # Frames wait here until all have come, so that an interrupted fetch resumes.
    arrived = CACHE / "raw-frames" / digest(str(frames.parent), labelled.read_text())

    def fetch_pair(pair: sampling.Pair) -> sampling.Pair:
        for name in pair.colour, pair.sensor:
            if not (arrived / digest(name)).exists():
                content = holders[name].read(name)
                with replacing(arrived / digest(name)) as scratch:
                    scratch.write_bytes(content)
        return pair

    damaged: list[str] = []
    with reading("The raw NYU videos (the next run resumes)", requests.RequestException):
        fetching = each(fetch_pair, pairs, damaged, CONNECTIONS)
        fetched = list(track(fetching, "raw frames", total=len(pairs), unit="pair"))
    with zipfile.ZipFile(frames, "w") as archive:
        index = {"pairs": [asdict(pair) for pair in fetched], "damaged": damaged}
        archive.writestr(zipfile.ZipInfo("pairs.json"), json.dumps(index))
        for name in sorted({name for pair in fetched for name in (pair.colour, pair.sensor)}):
            content = (arrived / digest(name)).read_bytes()
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    shutil.rmtree(arrived, ignore_errors=True)


def ingest(frames: Path, size: Size, prepared: Path) -> None:
    with zipfile.ZipFile(frames) as archive:
        index = json.loads(archive.read("pairs.json"))
        pairs, damaged = (
            [sampling.Pair(*pair.values()) for pair in index["pairs"]],
            index["damaged"],
        )

        def align(pair: sampling.Pair) -> store.Item:
            colour, raw = (
                kinect.decode(name, archive.read(name)) for name in (pair.colour, pair.sensor)
            )
            colour = kinect.undistort_colour(colour)
            with reading(pair.sensor, UserError):
                depth = kinect.fill_holes(kinect.project(raw), colour)
            name = f"{pair.video}/{Path(pair.sensor).stem}"
            return store.Item.of(Sample(name, colour, depth, group=nyu.scene_of(pair.video)), size)

        store.write(prepared, each(align, pairs, damaged), len(pairs), {"damaged": damaged})
    if not len(store.Store(prepared)):
        raise UserError(listing(f"Every raw frame in {frames} is damaged:", damaged))
    if damaged:
        print(listing(f"Skipped {len(damaged)} damaged raw frames:", damaged))
