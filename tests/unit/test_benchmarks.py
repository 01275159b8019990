import subprocess
import sys

import torch
from support.projects import ROOT

from benchmarks.harness import operations

# What a machine with only torch, torchvision, timm and pydantic lacks.
WITHOUT_THE_REST = """
import sys
sys.modules.update(dict.fromkeys(["h5py", "scipy", "snakemake"]))
from benchmarks import ensemble, segmentation, self_training
case = segmentation.adapnet_case("rgb", (48, 64), 2)
case.ours()()
case.usual(False)()
print(case.disagreement())
"""


def test_the_benchmark_needs_only_torch_timm_and_pydantic():
    command = [sys.executable, "-c", WITHOUT_THE_REST]
    assert float(subprocess.check_output(command, cwd=ROOT)) < 0.05


def test_products_in_place_are_counted():
    left, right = torch.ones(2, 3), torch.ones(3, 5)
    assert operations(lambda: (left @ right).addmm_(left, right)) == 2 * (2 * 2 * 3 * 5)
