"""`init`, a run and `predict`, as a team with a new sensor and awkward names would use them."""

import csv
import json
import shutil

import numpy as np
import pytest
from support.data import class_folder, pixels, save, segmentation_folder
from support.projects import TINY, Project, compiles

import secondsight
from secondsight.data.sources.synthetic.rooms import CLASSES
from secondsight.inference.prediction import predict
from secondsight.inference.scores import evaluate
from secondsight.scoring.intervals import estimate
from secondsight.scoring.records import Record
from secondsight.workflow.plan.segmenters import export_segmenter, score_segmenter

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
    project.set(**TINY, rounds=1).build()
    return project


def test_init_says_what_it_found_and_never_overwrites(team):
    assert "unlabelled: 4 images, 160×120\n    thermal: " in team.survey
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
        *command, "--sensor", inputs / "thermal", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path)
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
    (problem,) = predict(secondsight.load(model), inputs, tmp_path / "out", gradcam=True).problems
    assert "broken.jpg" in problem
    with (tmp_path / "out/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    guess = secondsight.load(model).predict(inputs / "=cmd.png")
    assert (len(rows), rows[0]["file"], rows[0]["label"].lstrip("'")) == (
        4,
        "'=cmd.png",
        guess.label,
    )
    assert float(rows[0]["probability"]) == pytest.approx(guess.probability, abs=0.01)
    assert rows[0]["second"].lstrip("'") == guess.top(2)[1][0]
    assert pixels(tmp_path / "out/=cmd.png.gradcam.jpg").shape == pixels(inputs / "=cmd.png").shape


def test_evaluate_gives_the_tables_figure_and_a_new_test_frame_retrains_nothing(tmp_path):
    rooms = segmentation_folder(tmp_path / "rooms", 4, 4, 4)
    spare = [path.rename(tmp_path / path.parent.name) for path in rooms.glob("test/*/03.png")]
    project = Project.checkout(tmp_path / "project").set(**TINY, preset="cpu", rounds=1)
    project.set(tasks=["segmentation"], segmentation={"data": {"folder": str(rooms)}})

    def build():
        jobs = project.build(lambda run: [score_segmenter(run, 0, "rgbd/round1")["result"]])
        return {str(job).split()[0] for job in jobs}

    assert "train_student" in build()
    for path in spare:
        path.rename(rooms / "test" / path.name / "03.png")
    assert {job for job in build() if job.startswith(("train", "pseudo", "score"))} == {
        "score_segmenter"
    }
    project.build(lambda run: [export_segmenter(run, "rgbd")["model"]])
    tree = project.path / "results/cpu"
    model = secondsight.load(tree / "models/segmentation/rgbd.safetensors")
    scores = evaluate(model, rooms, tmp_path / "out")
    table = Record.load(tree / "segmentation/seed0/rgbd/round1.score.json")
    assert (scores["images"], scores["confusion"]) == (4, table.confusion.tolist())
    assert scores["miou"] == estimate(table.table(), "miou").mean
