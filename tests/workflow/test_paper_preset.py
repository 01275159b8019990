"""The whole `paper` preset, cut only in size, against a server of archives in official formats."""

import hashlib
import json
import shutil

import pytest
from support.data import faulty_videos, labelled_nyu, zip64
from support.projects import Project, compiles

from secondsight.data.sources.catalogue import IMAGE_SETS, NYU_LABELLED, NYU_RAW
from secondsight.data.sources.synthetic.archives import write_tar
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.data.store import Store


def official_files(folder):
    labelled_nyu(folder, rooms=9)
    for name in "ucmerced", "aid", "dtd", "indoor67":
        archive = IMAGE_SETS[name]
        members = class_images(archive.root, 3, "TIFF" if name == "ucmerced" else "JPEG", seed=0)
        if archive.file.endswith(".zip"):
            (folder / archive.file).write_bytes(zip64(members))
        else:
            write_tar(folder / archive.file, members)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".verified"}


@pytest.mark.slow
def test_the_paper_preset_runs_through(server, tmp_path):
    files = official_files(tmp_path / "served")
    raw = zip64(faulty_videos(6, padding=10**7))
    server.files = {f"good/{name}": content for name, content in (files | {NYU_RAW: raw}).items()}
    server.faults |= {
        "flaky/AID.zip": ["html"],
        "good/AID.zip": ["503"],
        f"good/{NYU_LABELLED}": ["drop"],
        f"good/{NYU_RAW}": [None] * 8 + ["drop", "503"],
    }
    checksums = {
        name: f"sha256:{hashlib.sha256(content).hexdigest()}" for name, content in files.items()
    }
    short = {"steps": 2}
    project = Project.checkout(tmp_path / "project").set(
        preset="paper",
        downloads={
            "mirrors": [f"{server.url}/flaky", f"{server.url}/good"],
            "checksums": checksums,
        },
        segmentation={
            "data": {"raw": {"frames": 7}},
            "size": [48, 64],
            "supervised": short,
            "depth_teacher": short,
            "student": short,
        },
        classification={
            "size": 64,
            "features": {"grid": 4},
            "head": {"channels": 8, "hidden": 16},
            "training": {"epochs": 2},
        },
    )
    output = project.snakemake()

    assert "No GPU was found" in output
    for name, content in files.items():
        assert len(content) <= server.sent[f"good/{name}"] <= len(content) + 2**16
    assert server.sent[f"good/{NYU_RAW}"] < 0.03 * len(raw)
    tree = project.path / "results/paper"
    pool = Store(tree / "prepared/segmentation/unlabelled.h5")
    assert (len(pool), len(pool.description["damaged"])) == (6, 1)
    metrics = json.loads((tree / "metrics.json").read_text())
    assert list(metrics["classification"]) == ["ucmerced", "aid", "dtd", "indoor67"]
    assert list(metrics["segmentation"]["rgbd"]) == ["round0", "round1", "round2", "round3"]
    assert "98.44" in (tree / "tables/ablation.tex").read_text()
    assert "56.41" in (tree / "tables/segmentation.tex").read_text()
    if shutil.which("pdflatex"):
        assert compiles(list(tree.glob("tables/*.tex")), tmp_path)
