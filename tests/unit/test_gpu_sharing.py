import subprocess
import sys

from support.projects import ENVIRONMENT

HOLD_A_CARD = """
import os, sys
from secondsight.workflow.runner import _on_a_card
with _on_a_card(["3", "5"]):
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
