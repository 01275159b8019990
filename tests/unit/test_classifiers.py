"""Classifiers from a folder to their answers, with the steps run in this process."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support.projects import ROOT

from secondsight.inference.classifier import ClassPredictor
from secondsight.networks import covariance
from secondsight.runtime.errors import UserError
from secondsight.runtime.serialisation import as_json
from secondsight.scoring.records import Record
from secondsight.settings import params
from secondsight.settings.classification import Classification
from secondsight.settings.run import Settings
from secondsight.workflow import plan
from secondsight.workflow.plan import classifiers
from secondsight.workflow.runner import build
from secondsight.workflow.step import Run

KINDS = "across", "down", "dots"
FEATURES = {"backbone": "resnet18.a1_in1k", "layers": [1, 2]}
SOLVED = {"features": FEATURES | {"views": ["upright", "turned"]}, "closed_form": {"channels": 16}}
TRAINED = {
    "features": FEATURES | {"grid": 4, "views": ["upright"]},
    "head": {"channels": 8, "hidden": 32},
    "members": {"count": 2},
    "training": {"epochs": 12, "batch_size": 8},
}


def texture(kind, seed):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    across, down = np.sin(np.indices((48, 48)) * random.uniform(0.6, 1.2) + random.uniform(0, 6))
    plane = {"across": across, "down": down, "dots": across * down}[kind]
    blotches = random.normal(0, 25, (6, 6, 3)).repeat(8, 0).repeat(8, 1)
    return (128 + 60 * plane[..., None] + blotches).clip(0, 255).astype(np.uint8)


def planned(settings, **dataset):
    chosen = settings | {"size": 48, "datasets": [{"folder": "set"} | dataset]}
    values = {"preset": "cpu", "tasks": ["classification"], "classification": chosen}
    return Run(params.validate(Settings, values))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("classifiers")):
        for kind in KINDS:
            for seed in range(16):
                path = Path(f"set/{kind}/{seed}.png" if seed < 12 else f"pool/{kind}{seed}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(texture(kind, seed)).save(path)
        run = planned(SOLVED, unlabelled="pool", train_fraction=0.5)
        build([*classifiers.models(run), classifiers.explain_classifiers(run, "set")["heats"]])
        return Path.cwd()


def model_of(project, row):
    return ClassPredictor(project / f"results/cpu/models/classification/set/{row}.safetensors")


def share_right(record):
    return record.confusion.trace() / record.confusion.sum()


@pytest.mark.parametrize("row", [*classifiers.ROWS, "self_trained"])
def test_every_solved_row_learns(project, row):
    record = Record.load(project / f"results/cpu/classification/set/seed0/{row}.score.json")
    assert share_right(record) > 0.9
    assert record.facts["views"] == ["upright"]  # a turn makes `across` into `down`


@pytest.mark.parametrize("row", ["plain", "ensemble"])
def test_trained_heads_learn(project, monkeypatch, row):
    monkeypatch.chdir(project)
    run = planned(TRAINED, name="trained", train_fraction=0.5)
    files = classifiers.training(run, "trained", 0, row)
    build([files["score"]])
    assert share_right(Record.load(Path(files["score"]))) > 0.8
    found = ClassPredictor(Path(files["model"])).predict(texture("dots", 50), explain=True)
    assert (found.label, found.unfamiliar, found.heat.max()) == ("dots", None, 1)


def test_a_model_gives_the_answers_that_its_table_scored(project):
    record = Record.load(project / "results/cpu/classification/set/seed0/ensemble.score.json")
    found = model_of(project, "ensemble").predict([project / "set" / n for n in record.images])
    assert [each.probability for each in found] == pytest.approx(
        record.facts["probability"], abs=1e-3
    )


def test_the_final_model_saw_every_image_and_is_scored_on_each(project):
    record = Record.load(project / "results/cpu/classification/set/final.score.json")
    assert len(record.images) == len(record.facts["doubt"]) == record.facts["trained_on"] == 36
    assert record.facts["pool"] == 12
    assert share_right(record) > 0.9


def test_an_answer_has_top_classes_and_marks_a_stranger(project):
    model, image = model_of(project, "final"), texture("down", 50)
    noise = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    usual, stranger = model.predict(np.stack([image, noise]))
    assert usual.top(2)[0] == ("down", usual.probability)
    assert (usual.unfamiliar, stranger.unfamiliar) == (False, True)
    assert model.predict(Image.fromarray(image)) == usual


def test_the_module_takes_raw_pixels_of_any_size(project):
    model, image = model_of(project, "final"), texture("dots", 50).repeat(2, 0).repeat(3, 1)
    expected = list(model.predict(image).probabilities.values())
    assert model.module(torch.tensor(image)[None])[0].tolist() == pytest.approx(expected, abs=0.02)


def test_gradcam_points_at_the_class(project):
    image = np.hstack([texture("across", 50)[:, :24], texture("dots", 50)[:, 24:]])
    across, dots = model_of(project, "final").module.gradcam(
        torch.tensor(np.stack([image] * 2)), [0, 1]
    )
    assert across[:, :24].sum() > across[:, 24:].sum()
    assert dots[:, 24:].sum() > dots[:, :24].sum()


def test_the_exported_covariance_is_the_layers():
    maps = torch.randn(2, 6, 4, 5, generator=torch.manual_seed(0))
    exported = torch.export.export(covariance.CovariancePooling(), (maps,)).module()
    torch.testing.assert_close(exported(maps), covariance.CovariancePooling()(maps))


@pytest.mark.parametrize(
    "preset, solver, backbone",
    [("paper", "trained", "vgg16"), ("demo", "trained", "resnet18"), ("cpu", "closed_form", "vit")],
)
def test_the_first_params_file_keeps_its_meaning(preset, solver, backbone):
    run = Run(params.load(ROOT / "tests/stored/params-1.yaml", {"preset": preset}))
    own = run.settings.classification
    assert own.solver == solver
    assert own.features.backbone.startswith(backbone)
    assert len(own.features.views) == {"paper": 2, "demo": 4, "cpu": 1}[preset]
    studied = dict(classifiers.variants(run).values())
    assert {each.solver for each in studied.values()} == {"trained"}
    assert ("Trained" in studied) == (solver == "closed_form")


@pytest.mark.parametrize(
    "written", [{"members": {"count": 8}}, {"features": {"grid": 7}}, {"features": {"layers": [4]}}]
)
def test_a_setting_of_trained_heads_chooses_them(written):
    own = params.validate(Classification, written)
    assert (own.solver, own.features.backbone) == ("trained", "vgg16.tv_in1k")


@pytest.mark.parametrize("written", [{}, {"solver": "trained"}])
def test_recorded_settings_are_those_that_count_and_load_again(written):
    own = params.validate(Classification, written)
    assert ("head" in as_json(own)) == bool(written) != ("closed_form" in as_json(own))
    assert as_json(params.validate(Classification, as_json(own))) == as_json(own)


@pytest.mark.parametrize(
    "settings, dataset, named",
    [
        ({"solver": "closed_form", "head": {"hidden": 8}}, {}, "`head`"),
        ({"members": {"count": 2}, "closed_form": {"channels": 8}}, {}, "`closed_form`"),
        ({"solver": "trained"}, {"unlabelled": "pool"}, "`unlabelled`"),
    ],
)
def test_no_setting_is_ignored(settings, dataset, named):
    with pytest.raises(UserError, match=named):
        plan.check(planned(settings, **dataset))


@pytest.mark.parametrize("written", [{"closed_form": {"rounds": 2}}, {"head": {"hidden": 8}}])
def test_a_study_may_hold_rows_of_both_solvers(written):
    rows = {"N": {"members": {"count": 2}}, "d": {"closed_form": {"channels": 8}}}
    values = {"preset": "cpu", "classification": written, "studies": {"classification": rows}}
    studied = classifiers.variants(Run(params.validate(Settings, values))).values()
    assert [(label, each.solver) for label, each in studied] == (
        [("N", "trained"), ("Closed form", "closed_form"), ("Closed form: d", "closed_form")]
        if "head" in written
        else [("d", "closed_form"), ("Trained", "trained"), ("Trained: N", "trained")]
    )
