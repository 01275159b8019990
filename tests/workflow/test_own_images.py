"""`init`, a run and `predict`, as a team with a new sensor and awkward names would use them."""

import csv
import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import jaccard_score
from support.data import class_folder, pixels, save, segmentation_folder
from support.projects import TINY, Project, compiles

import secondsight
from secondsight.data.sources import nyu
from secondsight.data.sources.synthetic.rooms import CLASSES
from secondsight.data.store import Store
from secondsight.inference.prediction import predict
from secondsight.runtime.errors import UserError

NAMES = ["a_b & 50% {x}", "<script>", "=1+1", "$x^{$"]
SET = 'it\'s "a_b" & 50% {x}'


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Labelled colour images, unlabelled thermal ones, no test folder, and a set to classify."""
    home = Project(tmp_path_factory.mktemp("team"))
    rooms = segmentation_folder(home.path / "my rooms", 4, 4, 0, False, NAMES + CLASSES[4:])
    (rooms / "unlabelled/depth").rename(rooms / "unlabelled/thermal")
    scenes = class_folder(home.path / SET, per_class=3)
    for folder, name in zip(sorted(scenes.iterdir()), NAMES, strict=False):
        folder.rename(scenes / name)
    options = "--segmentation", rooms.name, "--modality", "thermal", "--classification", SET
    project = Project(home.path / "a project")
    project.survey = home.run("secondsight", "init", project.path.name, *options)
    project.set(**TINY, rounds=1).run("dvc", "repro")
    return project


def test_init_says_what_it_found_and_never_overwrites(team):
    assert "unlabelled (rgb, thermal): 4 images, 160×120" in team.survey
    assert "<script> (3)" in team.survey
    before = team.contents("*.yaml")
    assert "exist already" in team.run("secondsight", "init", ".", succeeds=False)
    assert team.contents("*.yaml") == before


def test_init_writes_nothing_for_faulty_data(tmp_path):
    rooms = segmentation_folder(tmp_path / "rooms", 2, 1, 0)
    save(pixels(rooms / "train/labels/01.png") + 50, rooms / "train/labels/01.png")
    output = Project(tmp_path).run(
        "secondsight", "init", "new", "--segmentation", rooms, succeeds=False
    )
    assert "01.png holds label" in output and "Traceback" not in output
    assert not (tmp_path / "new").exists()


def test_what_cannot_be_scored_says_so_and_names_stay_text(team, tmp_path):
    tree = team.path / "results/cpu"
    assert "RGB + thermal, 1 round*,not scored" in (
        tree / "tables/segmentation.csv"
    ).read_text().replace('"', "")
    assert SET in json.loads((tree / "metrics.json").read_text())["classification"]
    assert "&amp; 50% {x}" in (tree / "report.html").read_text()
    if shutil.which("pdflatex"):
        assert compiles(
            [shutil.copy(path, tmp_path) for path in tree.glob("tables/*.tex")], tmp_path
        )


def test_a_changed_image_is_noticed(team):
    assert team.planned() == {}
    path = team.path.parent / SET / "<script>/new.png"
    save(np.zeros((9, 9, 3), np.uint8), path)
    plan = team.planned()
    path.unlink()
    assert "ingest_class_folder" in plan and "train_student" not in plan


def test_a_model_file_alone_segments_offline(team, tmp_path):
    model = shutil.copy(team.path / "results/cpu/models/segmentation/rgbd.safetensors", tmp_path)
    inputs, elsewhere = team.path.parent / "my rooms/unlabelled", Project(tmp_path)
    command = "secondsight", "predict", model, inputs / "rgb", "--out", "out"
    assert "reads thermal too" in elsewhere.run(*command, succeeds=False)
    elsewhere.run(
        *command, "--depth", inputs / "thermal", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path)
    )
    labels = pixels(tmp_path / "out/02.labels.png")
    assert pixels(tmp_path / "out/02.overlay.jpg").shape == (*labels.shape, 3) == (120, 160, 3)
    segmenter = secondsight.load(model)
    assert segmenter.classes[2] == "<script>"
    assert (
        np.mean(segmenter.predict(inputs / "rgb/02.png", inputs / "thermal/02.png") == labels)
        > 0.99
    )


def test_a_classifier_writes_its_table_and_passes_over_a_bad_file(team, tmp_path):
    (model,) = team.path.glob("results/cpu/models/classification/*/ensemble.safetensors")
    inputs = shutil.copytree(team.path.parent / SET / "=1+1", tmp_path / "in")
    (inputs / "broken.jpg").write_text("no image")
    shutil.copy(next(inputs.glob("*00.png")), inputs / "=cmd.png")
    with pytest.raises(UserError, match=r"broken\.jpg is not an image"):
        predict(model, inputs, tmp_path / "out", None, None, gradcam=True)
    with (tmp_path / "out/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    guess = secondsight.load(model).predict(inputs / "=cmd.png")
    assert (len(rows), rows[0]["file"], rows[0]["label"].lstrip("'")) == (
        4,
        "'=cmd.png",
        guess.label,
    )
    assert float(rows[0]["probability"]) == pytest.approx(guess.probability, abs=0.01)
    assert pixels(tmp_path / "out/=cmd.png.gradcam.jpg").shape == pixels(inputs / "=cmd.png").shape


def test_predict_gives_the_tables_miou(built, tmp_path):
    (downloads,) = built.path.glob("data/raw/synthetic/demo")
    names = "nyu_depth_v2_labeled", "splits", "classMapping40", "class13Mapping"
    nyu.ingest(
        *(downloads / f"{name}.mat.verified" for name in names),
        13,
        (120, 160),
        "test",
        tmp_path / "test.h5",
    )
    test, models = Store(tmp_path / "test.h5"), built.path / "results/demo/models/segmentation"
    for row in range(len(test)):
        save(test.array("rgb")[row], tmp_path / f"rgb/{row}.png")
        save(test.array("sensor")[row, ..., 0], tmp_path / f"depth/{row}.tif")
    predict(
        models / "rgbd.safetensors",
        tmp_path / "rgb",
        tmp_path / "out",
        tmp_path / "depth",
        None,
        False,
    )
    truth = test.array("labels")
    guess = np.stack([pixels(tmp_path / f"out/{row}.labels.png") for row in range(len(test))]) - 1
    miou = 100 * jaccard_score(truth[truth != 255], guess[truth != 255], average="macro")
    metrics = json.loads((built.path / "results/demo/metrics.json").read_text())
    assert miou == pytest.approx(metrics["segmentation"]["rgbd"]["round3"]["miou"], abs=0.1)

    predict(
        models / "depth_teacher.safetensors",
        tmp_path / "rgb/0.png",
        tmp_path / "out",
        None,
        None,
        False,
    )
    assert 1000 < np.median(pixels(tmp_path / "out/0.depth.png")) < 6000
