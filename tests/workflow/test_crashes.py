import os
import random
import shutil
import subprocess

import pytest
from support.projects import trainings

TABLES = "results/demo/tables/[!.]*"
TEACHER = "results/demo/segmentation/seed0/rgb/round0.safetensors"


def test_a_killed_training_resumes_to_the_same_bytes(project):
    old = project.contents(TEACHER)
    project.set(segmentation={"supervised": {"steps": 60}})
    with project.running(TEACHER):
        project.wait_for("cache/checkpoints/*/[!.]*.pt")
    assert project.contents(TEACHER) == old
    assert "Resuming at step" in project.snakemake(TEACHER)
    resumed = project.contents(TEACHER)
    assert "Resuming" not in project.snakemake("-f", TEACHER)
    assert project.contents(TEACHER) == resumed != old


@pytest.mark.slow
def test_twenty_kills_change_no_byte(built, project):
    def check_and_clear():
        for pattern in TABLES, "results/demo/models/**/*.safetensors":
            assert project.contents(pattern) == built.contents(pattern)
        assert not list(project.path.glob("results/**/.partial-*"))
        for name in "results", "data", "cache":
            shutil.rmtree(project.path / name)

    check_and_clear()
    moments, kills = random.Random(0), 0
    while kills < 20:
        with project.running() as process:
            try:
                assert process.wait(moments.uniform(2, 12)) == 0
                check_and_clear()  # a fast machine gets through with kills to spare
            except subprocess.TimeoutExpired:
                kills += 1
    project.snakemake()
    check_and_clear()


@pytest.mark.slow
def test_a_full_disk_loses_no_finished_work(built, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        project = built.copy(tmp_path / "copy").set(segmentation={"student": {"steps": 5}})
        models = project.contents("results/demo/models/**/*.safetensors")
        with (tmp_path / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(tmp_path).free - 2**22)
        assert "The disk is full" in project.snakemake(succeeds=False)
        assert project.contents("results/demo/models/**/*.safetensors") == models
        (tmp_path / "ballast").unlink()
        assert all("student" in job for job in trainings(project.jobs()))
        assert project.contents("results/demo/models/**/*.safetensors") != models
    finally:
        subprocess.run(["umount", tmp_path], check=True)
