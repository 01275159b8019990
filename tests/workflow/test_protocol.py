"""What the protocol hides from a model must not be able to change it."""

import numpy as np
import pytest
from support.data import pixels, save, segmentation_folder
from support.projects import TINY, Project

from secondsight.data.store import Store
from secondsight.runtime.files import read_json

TREE = "results/cpu/segmentation/seed0"
TARGETS = [f"{TREE}/{name}.safetensors" for name in ("rgb/round2", "rgbd/round2", "rgbd/round0")]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("protocol"))
    segmentation_folder(project.path / "rooms")
    project.run("secondsight", "init", ".", "--segmentation", "rooms", "--labelled-fraction", 0.5)
    project.set(segmentation=TINY["segmentation"]).snakemake(*TARGETS)
    return project


def changed_models(trained, folder, scrambled):
    """`scrambled` gets the stems of the labelled and of the other training frames."""
    project, random = trained.copy(folder / "copy"), np.random.default_rng(0)
    names = [
        item["name"]
        for item in Store(project.path / "results/cpu/prepared/segmentation/train.h5").items
    ]
    labelled = {names[row] for _, row in read_json(project.path / TREE / "split.json")["labelled"]}
    assert len(labelled) == 6
    for name in scrambled(labelled, set(names) - labelled):
        path = project.path / "rooms" / f"{name}.png"
        save(random.permuted(pixels(path)), path)
    assert {"train_student/seed0/rgbd-2", "train_student/seed0/rgb-2"} <= project.jobs(*TARGETS)
    before, after = (each.contents(f"{TREE}/**/*.safetensors") for each in (trained, project))
    assert len(before) == 7
    return {name for name in before if before[name] != after[name]}


def test_the_labelled_frames_measured_depth_reaches_only_the_comparison(trained, tmp_path):
    changed = changed_models(
        trained, tmp_path, lambda labelled, _: [f"train/depth/{n}" for n in labelled]
    )
    assert changed == {f"{TREE}/rgbd/round0.safetensors"}


def test_hidden_and_test_labels_reach_no_model(trained, tmp_path):
    def scrambled(_, hidden):
        return [f"train/labels/{name}" for name in hidden] + [f"test/labels/0{n}" for n in range(4)]

    assert changed_models(trained, tmp_path, scrambled) == set()
