import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support.projects import ENVIRONMENT, trainings

TABLES = "results/demo/tables/[!.]*"
ENSEMBLE = "results/demo/models/classification/textures/ensemble.safetensors"


def start(project, *arguments):
    return subprocess.Popen(
        ["snakemake", *arguments, "--cores", "2"],
        cwd=project.path,
        env=ENVIRONMENT | {"SECONDSIGHT_CHECKPOINT_SECONDS": "0"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def wait_for(project, pattern):
    deadline = time.monotonic() + 120
    while not list(project.path.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_second_run_is_turned_away_and_a_killed_one_resumes(project):
    project.set(classification={"training": {"epochs": 200}})
    first = start(project, ENSEMBLE)
    try:
        wait_for(project, "cache/checkpoints/*/[!.]*.pt")
        os.killpg(first.pid, signal.SIGSTOP)
        assert "Another run is using results/demo" in project.snakemake(ENSEMBLE, succeeds=False)
    finally:
        kill(first)
    assert "Resuming at step" in project.snakemake(ENSEMBLE)
    resumed = project.contents(ENSEMBLE)
    assert "Resuming" not in project.snakemake("-f", ENSEMBLE)
    assert project.contents(ENSEMBLE) == resumed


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
        process = start(project)
        try:
            assert process.wait(moments.uniform(1.5, 8)) == 0
            check_and_clear()  # a fast machine gets through with kills to spare
        except subprocess.TimeoutExpired:
            kill(process)
            kills += 1
    project.snakemake()
    check_and_clear()


@pytest.mark.slow
def test_a_full_disk_loses_no_finished_work(built, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        project = built.copy(tmp_path / "copy").set(classification={"members": {"count": 3}})
        with (tmp_path / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(tmp_path).free - 2**19)
        (project.path / ENSEMBLE).rename(tmp_path / "so that deleting it frees nothing")
        assert "The disk is full" in project.snakemake(succeeds=False)
        (tmp_path / "ballast").unlink()
        assert trainings(project.jobs()) == {"train_classifier/textures/seed0/ensemble"}
    finally:
        subprocess.run(["umount", tmp_path], check=True)
