"""Never stale and never twice, judged by the jobs of the real plan that run or would run."""

import os
import random
import re
import shutil

import pytest

from secondsight.workflow import plan
from secondsight.workflow.plan import weights

TABLE = "results/demo/tables/segmentation.tex"


def trains(rules):
    return {rule for rule in rules if rule.startswith("train_")}


def areas(jobs):
    """The packages whose functions these jobs call."""
    return {job.step.function.split(".")[0] for job in jobs}


def test_a_copy_does_nothing_whatever_the_file_times(project):
    shutil.rmtree(project.path / "cache")
    shutil.rmtree(project.path / ".snakemake")
    times = random.Random(0)
    for path in project.path.glob("[dlr]*/**/*"):
        os.utime(path, (times.uniform(1e9, 1.5e9),) * 2)
    assert "Nothing to be done" in project.snakemake()


def test_one_more_round_trains_only_that_round(project):
    jobs = project.set(rounds=2).build(plan.paper, "segmentation")
    assert {str(job) for job in jobs if job.step.name.startswith("train_")} == {
        f"train_student seed=0 arm={arm} round=2" for arm in ("rgb", "rgbd")
    }


def test_a_new_seed_trains_only_that_seed(project):
    shutil.rmtree(project.path / "cache")  # as in a clone: features come back, and nothing retrains
    models = project.contents("results/demo/models/**/*.safetensors")
    jobs = project.set(seeds=[0, 1]).build(plan.paper, "classification")
    assert {job.wildcards.get("seed") for job in jobs if areas([job]) != {"reporting"}} == {1}
    assert project.contents("results/demo/models/**/*.safetensors") == models
    assert r"$\pm$" in (project.path / "results/demo/tables/ablation.tex").read_text()


def test_a_classification_setting_leaves_segmentation_alone(project):
    (project.path / "more.yaml").write_text("classification: {size: 70}")
    rules = project.planned("--configfile", "more.yaml")
    assert "summarise_classification" in rules
    assert not [rule for rule in rules if "segment" in rule or trains([rule])]


def test_a_caption_reruns_only_the_tables_and_the_page(project):
    jobs = project.set(tables={"segmentation_caption": "50% of a_b"}).build()
    assert {job.step.name for job in jobs} == {"table", "report"}
    assert r"50\% of a\_b" in (project.path / TABLE).read_text()


def test_a_comment_or_an_errors_wording_reruns_nothing(project):
    for path in project.path.glob("src/secondsight/[di]*/**/*.py"):
        reworded = path.read_text().replace('UserError(f"', 'UserError(f"Alas, ')
        path.write_text(f"# A remark.\n{reworded}")
    assert project.planned() == {}


def test_the_losss_code_retrains_what_uses_it(project):
    project.edit("src/secondsight/segmentation/losses.py", "1e-3 * pixels", "2e-3 * pixels")
    rules = project.planned("segmentation", "classification")
    assert trains(rules) >= {"train_supervised", "train_student"}
    assert not [rule for rule in rules if re.search("features|ingest|solve|duplicates", rule)]


def test_other_weights_outdate_what_was_made_from_them(project, monkeypatch):
    monkeypatch.setattr(weights, "at_hand", lambda name: "other" if "vit" in name else None)
    with project.planning() as run:
        (teacher,) = plan.segmenters.training(run, 0, "rgb/round0").files("model")
        assert [job.step.name for job in teacher.job.ancestors() if job.arguments.overdue] == [
            "fetch_weights"
        ]


def test_an_edited_or_deleted_result_is_rebuilt(project):
    table = (project.path / TABLE).read_text()
    (project.path / TABLE).write_text(table.replace("RGB-D", "Ours"))
    (project.path / "results/demo/models/segmentation/rgbd.safetensors").unlink()
    assert {job.step.name for job in project.build()} == {"table", "export_segmenter"}
    assert (project.path / TABLE).read_text() == table


def test_a_rerun_that_changes_nothing_retrains_nothing(project):
    (project.path / "results/demo/prepared/classification/textures.h5").unlink()
    assert [job.step.name for job in project.build()] == ["ingest_class_archive"]


@pytest.mark.slow
def test_forcing_works_as_usual(project):
    assert project.jobs(TABLE, "-R", "summarise_segmentation") >= {
        "summarise/segmentation",
        "table/segmentation",
    }
    assert project.jobs("-f", TABLE) == {"table/segmentation"}
    assert project.planned("-F").keys() >= {"generate", "train_student", "segmentation_features"}
    assert project.planned() == {}


@pytest.mark.slow
def test_a_study_trains_one_round_a_variant_on_the_shared_teachers(project):
    jobs = project.build(plan.reporting.study_tables)
    students = [job for job in jobs if job.step.name == "train_student"]
    assert "train_supervised" not in {job.step.name for job in jobs}
    with project.planning() as run:
        assert len(students) == len(plan.arms.variants(run))
    models = project.contents("results/demo/segmentation/seed0/study-*/*.safetensors")
    assert len(set(models.values())) == len(students)
    assert project.contents("results/demo/tables/*_study.tex").keys() == {
        f"results/demo/tables/{task}_study.tex" for task in ("segmentation", "classification")
    }
