import json

import pytest
from support.projects import Project, trainings


def is_clean(project):
    return json.loads(project.run("dvc", "status", "--json")) == {}


def test_either_tool_finds_the_others_work_done(project):
    assert is_clean(project)
    assert project.jobs("repro", tool="dvc") == set()
    project.set(tables={"ablation_caption": "Another"})
    assert not is_clean(project)
    assert "table/ablation" in project.jobs("repro", tool="dvc")
    assert is_clean(project)
    assert project.jobs() == set()


@pytest.mark.slow
def test_a_clone_and_an_older_commit_run_no_job(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "local", tmp_path / "remote")
    project.commit()
    project.run("dvc", "push")
    project.run("git", "clone", "--quiet", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert is_clean(clone)
    assert clone.jobs() == set()

    clone.set(segmentation={"student": {"steps": 5}})
    assert trainings(clone.jobs()) == {"train_student/seed0/rgb-1", "train_student/seed0/rgbd-1"}
    assert is_clean(clone)
    assert "segmentation.student.steps" in clone.run("dvc", "params", "diff")
    clone.commit()
    clone.run("git", "checkout", "--quiet", "HEAD~")
    clone.run("dvc", "checkout")
    assert is_clean(clone)
    assert clone.jobs() == set()


@pytest.mark.slow
def test_experiments_metrics_and_plots(project):
    assert "segmentation.rgbd.round1.miou" in project.run("dvc", "metrics", "show")
    project.run("dvc", "plots", "show")
    assert "mIoU by round" in (project.path / "dvc_plots/index.html").read_text()
    jobs = project.jobs("exp", "run", "-S", "presets.demo.rounds=2", tool="dvc")
    assert trainings(jobs) == {"train_student/seed0/rgb-2", "train_student/seed0/rgbd-2"}
    assert "segmentation.rgbd.round2.miou" in project.run("dvc", "metrics", "diff")
