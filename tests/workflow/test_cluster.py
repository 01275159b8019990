"""The SLURM profile, from a login node without a GPU, against the mock commands in slurm/."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.projects import ENVIRONMENT

pytest.importorskip("snakemake_executor_plugin_slurm")
MODEL = "results/demo/model.txt"
QUICKLY = ["--slurm-init-seconds-before-status-checks", 1, "--seconds-between-status-checks", 1]


def submit(project, *arguments, **options):
    """Run through the mock, and give the options of each rule's last submission."""
    folder = project.path / "mock"
    folder.mkdir(exist_ok=True)
    project.output = project.run(
        *["snakemake", *arguments, "--profile", "profiles/slurm", *QUICKLY],
        PATH=f"{Path(__file__).parent / 'slurm'}:{ENVIRONMENT['PATH']}",
        MOCK_SLURM=str(folder),
        **options,
    )
    jobs = [json.loads(path.read_text()) for path in folder.glob("*.job")]
    return {
        job[job.index("--comment") + 1].removeprefix("rule_").partition("_wildcards")[0]: job
        for job in jobs
    }


def test_a_job_asks_for_a_gpu_and_heeds_forcing_but_not_file_times(toy):
    os.utime(toy.path / "notes.txt", None)
    os.utime(toy.path / "results/demo/words.txt", (1, 1))
    submitted = submit(toy, "-f", MODEL)
    assert list(submitted) == ["shout"]
    assert "--gpus=1" in submitted["shout"]
    assert (toy.path / "shouted").read_text() == "True yes"


def test_a_failed_job_keeps_the_old_model(toy):
    (toy.path / "break").touch()
    submit(toy.set(rounds=1), MODEL, succeeds=False)
    assert "The toy is broken." in toy.output
    assert (toy.path / MODEL).read_text() == "A B" * 3


@pytest.mark.slow
def test_after_downloads_training_runs_with_the_network_off(project):
    shutil.rmtree(project.path / "results/demo/segmentation/seed0/rgb")
    shutil.rmtree(project.path / "cache")
    for path in project.path.glob("results/demo/prepared/*/*.h5"):
        path.touch()
    project.snakemake("downloads")
    teacher = "results/demo/segmentation/seed0/rgb/round0.safetensors"
    submitted = submit(project, teacher)
    assert list(submitted) == ["train_supervised"]
    assert "--gpus=1" in submitted["train_supervised"]
    assert (project.path / teacher).exists()
