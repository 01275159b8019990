"""The files that `secondsight init` wrote in release 0.2.0 are the user's, and keep working."""

import shutil
from pathlib import Path

from support.data import class_folder, segmentation_folder
from support.projects import Project

STORED = Path(__file__).parent / "project-0.2.0"
OWN_RULES = """
rule fetch_scenes:
    output: directory("scenes")
    shell: "cp -r elsewhere {output}"

rule copy_table:
    input: "results/cpu/tables/{round}.tex"
    output: "paper/{round}.tex"
    shell: "cp {input} {output}"
"""


def test_it_is_planned_whole_with_a_users_rules_before_and_after(tmp_path):
    project = Project(Path(shutil.copytree(STORED, tmp_path / "project")))
    segmentation_folder(project.path / "rooms", 4, 2, 2)
    class_folder(project.path / "elsewhere", per_class=3)
    with (project.path / "Snakefile").open("a") as file:
        file.write(OWN_RULES)
    rules = project.planned("all", "paper/ablation.tex")
    assert rules.keys() >= {"fetch_scenes", "train_student", "report", "copy_table"}
    jobs = project.jobs("results/cpu/prepared/classification/scenes.h5")
    assert jobs == {"ingest_class_folder/scenes"}


def test_its_profile_reruns_and_keeps_results_as_the_present_one_does(toy):
    shutil.copytree(STORED / "profiles", toy.path / "profiles", dirs_exist_ok=True)
    assert toy.set(rounds=1).jobs() == {"shout", "count", "after"}
    assert toy.planned() == {}
