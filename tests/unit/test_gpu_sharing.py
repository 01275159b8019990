import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.projects import ENVIRONMENT

from secondsight.workflow import machine

HOLD_A_CARD = """
import os, sys
from secondsight.workflow.cards import on_a_card
with on_a_card(["3", "5"]):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_jobs_side_by_side_get_a_card_each(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", HOLD_A_CARD], cwd=tmp_path, env=ENVIRONMENT, **pipes
        )
        for _ in range(2)
    ]
    cards = {job.stdout.readline().strip() for job in jobs}
    for job in jobs:
        job.communicate()
    assert cards == {"3", "5"}


@pytest.fixture
def two_cores(monkeypatch):
    """Gives the Machine of `snakemake --cores 8` on two cores, with these cards."""

    def made(cards=(), use_gpus=True, nodes=None):
        monkeypatch.setattr(machine, "_usable_cores", lambda: 2)
        monkeypatch.setattr(machine, "_cards", lambda: list(cards))
        workflow = SimpleNamespace(
            resource_settings=SimpleNamespace(cores=8, nodes=nodes),
            remote_exec=False,
            global_resources={},
            register_resource=lambda *_: None,
        )
        return machine.Machine(workflow, use_gpus)

    monkeypatch.setattr(machine.os, "environ", {})
    return made


def test_a_job_starts_no_more_threads_than_its_part_of_the_real_cores(two_cores):
    laptop = two_cores()
    assert (laptop.threads(large=True), laptop.threads(large=False)) == (8, 4)
    assert laptop.options(8, gpu=False) == ["--threads", "2"]
    assert laptop.options(4, gpu=False) == ["--threads", "1"]


def test_a_gpu_is_hidden_only_on_request_or_from_a_job_that_has_no_share_in_it(two_cores):
    assert "--cards" not in two_cores().options(1, gpu=False)
    assert two_cores(use_gpus=False).options(1, gpu=False)[-1] == "--cards"
    assert two_cores(["a"]).options(1, gpu=False)[-1] == "--cards"
    assert two_cores(["a"]).options(1, gpu=True)[-2:] == ["--cards", "a"]


def test_a_clusters_jobs_owe_nothing_to_the_login_node(two_cores):
    cluster = two_cores(nodes=50)
    assert (cluster.gpu, cluster.threads(large=True), cluster.options(8, gpu=True)) == (1, 8, [])
    assert "CONDA_OVERRIDE_CUDA" in machine.os.environ
