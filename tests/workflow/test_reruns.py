"""Never stale and never twice, judged by the jobs that run or would run."""

import os
import random
import shutil

import pytest
from support.projects import trainings

TABLE = "results/demo/tables/segmentation.tex"
CLASSIFYING = {"train_and_keep_classifier", "classification_features"}


def trains(plan):
    return {rule: count for rule, count in plan.items() if rule.startswith("train_")}


def test_a_second_run_does_nothing_whatever_the_file_times(project):
    shutil.rmtree(project.path / "cache")
    shutil.rmtree(project.path / ".snakemake")
    times = random.Random(0)
    for path in project.path.glob("[dr]*/**/*"):
        os.utime(path, (times.uniform(1e9, 1.5e9),) * 2)
    assert project.jobs() == set()


def test_one_more_round_trains_only_that_round(project):
    jobs = project.jobs("segmentation", "--config", "rounds=4")
    assert trainings(jobs) == {"train_student/seed0/rgb-4", "train_student/seed0/rgbd-4"}


@pytest.mark.slow
def test_a_new_seed_trains_only_that_seed(project):
    shutil.rmtree(project.path / "cache")  # as in a clone: features come back, and nothing retrains
    jobs = project.set(seeds=[0, 1]).jobs("classification")
    assert len(trainings(jobs)) == 5
    assert all("/seed1/" in job for job in trainings(jobs))
    assert len(project.contents("results/demo/models/classification/*/*.safetensors")) == 5
    assert r"$\pm$" in (project.path / "results/demo/tables/ablation.tex").read_text()
    assert trains(project.planned()) == {
        "train_supervised": 2,
        "train_depth_teacher": 1,
        "train_student": 6,
    }


def test_a_classification_setting_leaves_segmentation_alone(project):
    (project.path / "more.yaml").write_text("classification: {members: {count: 3}}")
    assert project.planned("segmentation", "--configfile", "more.yaml") == {}
    assert trains(project.planned("--configfile", "more.yaml")) == {"train_and_keep_classifier": 1}


def test_a_comment_reruns_nothing_and_a_caption_only_the_page_and_tables(project):
    project.edit(
        "src/secondsight/segmentation/losses.py", '"""Losses', '# A remark.\n"""The losses'
    )
    assert project.planned() == {}
    project.set(tables={"segmentation_caption": "50% of a_b"})
    assert project.jobs() == {"table/segmentation", "table/ablation", "report"}
    assert r"50\% of a\_b" in (project.path / TABLE).read_text()


def test_the_losss_code_retrains_what_uses_it(project):
    project.edit("src/secondsight/segmentation/losses.py", "1e-3 * pixels", "2e-3 * pixels")
    plan = project.planned()
    assert trains(plan) == {"train_supervised": 2, "train_depth_teacher": 1, "train_student": 6}
    assert not plan.keys() & {*CLASSIFYING, "segmentation_features"}


def test_an_early_step_rebuilt_alone_outdates_what_follows(project):
    project.set(segmentation={"data": {"labelled_fraction": 0.5}})
    assert project.jobs("results/demo/segmentation/seed0/split.json") == {"draw_labelled/seed0"}
    for path in project.path.glob("results/demo/segmentation/seed0/*/*"):
        path.touch()
    assert trains(project.planned())["train_student"] == 6


def test_an_edited_or_deleted_result_is_rebuilt(project):
    table = (project.path / TABLE).read_text()
    (project.path / TABLE).write_text(table.replace("RGB-D", "Ours"))
    (project.path / "results/demo/models/segmentation/rgbd.safetensors").unlink()
    assert project.jobs() == {"table/segmentation", "export_segmenters"}
    assert (project.path / TABLE).read_text() == table


def test_a_rerun_that_changes_nothing_retrains_nothing(project):
    (project.path / "results/demo/prepared/classification/textures.h5").unlink()
    assert project.jobs("classification") == {"ingest_class_archive/textures"}


@pytest.mark.slow
def test_forcing_works_as_usual(project):
    assert project.jobs(TABLE, "-R", "summarise_segmentation") == {
        "summarise/segmentation",
        "table/segmentation",
    }
    assert project.jobs("-f", TABLE) == {"table/segmentation"}
    assert project.planned("-F").keys() >= {"generate", "train_student", *CLASSIFYING}
    assert project.planned() == {}


@pytest.mark.slow
def test_a_study_trains_one_round_a_variant_on_the_shared_teachers(project):
    jobs = trainings(project.jobs("studies"))
    assert len(jobs) == 9 + 8
    assert all("study-" in job for job in jobs)
    assert (
        len(set(project.contents("results/demo/segmentation/seed0/study-*/*.safetensors").values()))
        == 9
    )
    assert "AbsRel" in (project.path / "results/demo/tables/segmentation_study.tex").read_text()
