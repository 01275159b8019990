import hashlib
import json
import zipfile

import numpy as np
import pytest
from support.data import faulty_videos, labelled_nyu, zip64

from secondsight.data.sources import nyu, nyu_raw
from secondsight.data.sources.catalogue import NYU_LABELLED, NYU_RAW
from secondsight.data.sources.download import download
from secondsight.data.sources.kinect import COLOUR
from secondsight.data.sources.synthetic.rooms import CLASSES, Room
from secondsight.data.store import Store
from secondsight.runtime.errors import UserError
from secondsight.settings.data import RawVideos

CONTENT = np.random.default_rng(0).bytes(2**20)
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


def test_a_download_outlasts_bad_mirrors_and_resumes(server, tmp_path):
    server.files = {"page/a.zip": CONTENT, "wrong/a.zip": b"other", "good/a.zip": CONTENT}
    server.faults |= {"page/a.zip": ["html"], "good/a.zip": ["503", "drop"]}
    sources = [f"{server.url}/{name}" for name in ("missing", "page", "wrong", "good")]
    download(tmp_path / "a.zip", sources, CHECKSUM, tmp_path / "a.zip.verified")
    assert (tmp_path / "a.zip").read_bytes() == CONTENT
    assert server.sent["good/a.zip"] == len(CONTENT)


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    server.files["a.zip"] = CONTENT[:-1]
    with pytest.raises(UserError, match=r"a\.zip has the wrong checksum"):
        download(tmp_path / "a.zip", [server.url], CHECKSUM, tmp_path / "a.zip.verified")
    assert not list(tmp_path.iterdir())


def test_a_hand_placed_archive_is_checked_and_never_removed(tmp_path):
    archive, mark = tmp_path / "a.zip", tmp_path / "a.zip.verified"
    archive.write_bytes(b"half")
    with pytest.raises(UserError, match="wrong checksum"):
        download(archive, [], CHECKSUM, mark)
    assert archive.read_bytes() == b"half"
    archive.write_bytes(CONTENT)
    download(archive, [], CHECKSUM, mark)
    assert mark.read_text().strip() == CHECKSUM


@pytest.mark.parametrize("classes", [13, 40])
def test_the_labelled_file_is_read_upright_and_mapped(here, classes):
    marks = labelled_nyu(here)
    inputs = (
        marks[name]
        for name in (NYU_LABELLED, "splits.mat", "classMapping40.mat", "class13Mapping.mat")
    )
    nyu.ingest(*inputs, classes, (120, 160), "test", here / "test.h5")
    store, view = Store(here / "test.h5"), Room(3).view(COLOUR)
    assert [(item["name"], item["group"]) for item in store.items] == [
        ("0001", "room_0000"),
        ("0004", "room_0003"),
    ]
    assert len(store.description["classes"]) == classes
    assert store.description["classes"][0].startswith(CLASSES[0])
    assert np.array_equal(store.array("rgb")[1], view.rgb)
    assert np.array_equal(store.truth(1)[2:], view.classes[2:])
    assert (store.truth(1)[:2] == 255).all()


def fetch(folder, source, **raw):
    marks = labelled_nyu(folder / "nyu")
    videos = RawVideos(window=6, **raw)
    nyu_raw.fetch(
        marks[NYU_LABELLED], marks["splits.mat"], videos, [str(source)], folder / "frames.zip"
    )
    with zipfile.ZipFile(folder / "frames.zip") as archive:
        return [pair["video"] for pair in json.loads(archive.read("pairs.json"))["pairs"]]


KEPT = ["hall_0000", "hall_0002", "planted_0001", "planted_0002"]


def test_only_the_chosen_raw_frames_cross_the_network(server, here):
    server.files[NYU_RAW] = zip64(faulty_videos(3, padding=10**6))
    server.faults[NYU_RAW] = ["503", None, "drop"]
    assert fetch(here, server.url) == KEPT
    assert server.sent[NYU_RAW] < len(server.files[NYU_RAW]) / 8
    nyu_raw.ingest(here / "frames.zip", (60, 80), here / "unlabelled.h5")
    store = Store(here / "unlabelled.h5")
    assert (len(store), len(store.description["damaged"])) == (3, 1)
    assert 0.5 < store.array("sensor").min() < store.array("sensor").max() < 10


def test_an_interrupted_fetch_resumes(server, here):
    server.files[NYU_RAW] = zip64(faulty_videos(3))
    fetch(here, server.url)
    whole = server.sent.pop(NYU_RAW)
    server.faults[NYU_RAW] = [None] * 10 + ["403"]
    with pytest.raises(UserError, match="the next run resumes"):
        fetch(here, server.url)
    server.sent.clear()
    assert fetch(here, server.url) == KEPT
    assert server.sent[NYU_RAW] < whole * 0.6


def test_a_server_without_ranges_is_refused(server, here):
    server.files[NYU_RAW], server.honours_ranges = zip64(faulty_videos(3)), False
    with pytest.raises(UserError, match="ignores range requests"):
        fetch(here, server.url)


@pytest.mark.parametrize("form", ["zip", "parts", "folder"])
def test_local_videos_give_the_same_pairs(here, form):
    mirror = here / "mirror"
    mirror.mkdir()
    path = mirror / (NYU_RAW if form == "zip" else "cafe.zip")
    path.write_bytes(zip64(faulty_videos(3)))
    if form == "folder":
        zipfile.ZipFile(path).extractall(mirror / "nyu_depth_v2_raw")
        path.unlink()
    assert fetch(here, mirror) == KEPT
    assert fetch(here, mirror, keep_test_scenes=True) == [*KEPT, "room_0000b"]
