"""Segmenters learn, the sensor counts, and what the protocol hides cannot change a model."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.data import pixels, save
from support.projects import ROOT, TINY, Project

import secondsight
from secondsight.runtime.files import read_json
from secondsight.scoring.metrics import mean_iou
from secondsight.scoring.records import Record
from secondsight.workflow.plan import segmenters

TREE = "results/cpu/segmentation/seed0"
SIDE = 70


def street(seed, is_night):
    """Warm discs, which the camera sees only by day."""
    random, mask = np.random.default_rng(seed), Image.new("L", (SIDE, SIDE))
    for x, y, radius in random.integers((8, 8, 7), (SIDE - 8, SIDE - 8, 13), (2, 3)):
        ImageDraw.Draw(mask).circle((x, y), radius, 1)
    labels = np.array(mask)
    scenery = Image.fromarray(random.integers(40, 130, (5, 5, 3), np.uint8)).resize(mask.size)
    rgb = np.array(scenery) // 4 if is_night else np.where(labels[..., None], 230, scenery)
    thermal = 60 + 90 * labels + random.integers(0, 25, labels.shape)
    return {"rgb": rgb, "thermal": thermal, "labels": labels}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Labelled by day, scored at night, with a pool of both."""
    project = Project(tmp_path_factory.mktemp("protocol"))
    parts = {"train": [False] * 12, "unlabelled": [False, True] * 10, "test": [True] * 4}
    for number, (part, nights) in enumerate(parts.items()):
        for at, is_night in enumerate(nights):
            for kind, values in street(100 * number + at, is_night).items():
                if (part, kind) != ("unlabelled", "labels"):
                    save(values.astype(np.uint8), project.path / f"road/{part}/{kind}/{at}.png")
    (project.path / "road/classes.txt").write_text("road\nperson\n")
    (project.path / "params.yaml").write_bytes((ROOT / "params.yaml").read_bytes())
    schedule = {"steps": 50, "batch_size": 4, "learning_rate": 0.02}
    own = {
        "data": {"folder": "road", "modality": "thermal", "labelled_fraction": 0.75},
        "size": [SIDE, SIDE],
        "supervised": schedule,
        "student": schedule,
    }
    project.set(preset="cpu", tasks=["segmentation"], rounds=2)
    project.set(segmentation=TINY["segmentation"] | own).build(scores)
    return project


def scores(run):
    return [segmenters.score_segmenter(run, 0, name)["result"] for name in segmenters.networks(run)]


def miou(project, network):
    return mean_iou(Record.load(project.path / TREE / f"{network}.score.json").confusion)


def changed_models(trained, folder, files):
    project, random = trained.copy(folder / "copy"), np.random.default_rng(0)
    for name in files:
        path = project.path / "road" / f"{name}.png"
        save(random.permuted(pixels(path)), path)
    assert any(job.step.name == "train_student" for job in project.build(scores))
    before, after = (each.contents(f"{TREE}/**/*.safetensors") for each in (trained, project))
    assert len(before) == 6
    changed = {name for name in before if before[name] != after[name]}
    return project, {name.removeprefix(f"{TREE}/").partition(".")[0] for name in changed}


def train_frames(trained, role):
    places = read_json(trained.path / TREE / "split.json")[role]
    names = sorted(map(str, range(12)))
    return [names[row] for part, row in places if part == "train"]


def pools_sensor(trained):
    hidden = [f"train/thermal/{name}" for name in train_frames(trained, "pool")]
    return hidden + [f"unlabelled/thermal/{at}" for at in range(20)]


def test_the_sensor_finds_what_colour_cannot(trained):
    assert miou(trained, "rgb/round2") < 55
    assert miou(trained, "rgbd/round2") > 75


@pytest.mark.parametrize("network", ["rgb/round0", "rgbd/round2"])
def test_by_day_a_model_needs_no_sensor(trained, network):
    model, frame = (
        secondsight.load(trained.path / TREE / f"{network}.safetensors"),
        street(999, False),
    )
    found, truth = model.predict(frame["rgb"].astype(np.uint8)) == 1, frame["labels"] == 1
    assert (found & truth).sum() / (found | truth).sum() > 0.7


def test_hidden_labels_and_labelled_frames_readings_reach_no_student(trained, tmp_path):
    files = [f"train/thermal/{name}" for name in train_frames(trained, "labelled")]
    files += [f"train/labels/{name}" for name in train_frames(trained, "pool")]
    files += [f"test/labels/{at}" for at in range(4)]
    assert changed_models(trained, tmp_path, files)[1] == {"rgbd/round0"}


def test_a_scrambled_pool_sensor_changes_no_rgb_model_and_does_no_harm(trained, tmp_path):
    project, changed = changed_models(trained, tmp_path, pools_sensor(trained))
    assert changed == {"rgbd/round1", "rgbd/round2"}
    assert read_json(project.path / TREE / "rgbd/round1.views.json")["used"] is False
    assert miou(project, "rgbd/round2") == miou(project, "rgb/round2")


def test_the_filter_retrains_nothing(trained, tmp_path):
    project = trained.copy(tmp_path / "copy").set(segmentation={"prediction_smoothing": 2})
    assert {job.step.name for job in project.build(scores)} == {"score_segmenter"}
