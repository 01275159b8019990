import shutil
from pathlib import Path

import pytest
from support.projects import TINY, Project


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A finished tiny demo in a git and DVC repository. Tests work on copies."""
    project = Project.checkout(tmp_path_factory.mktemp("built") / "it's a project")
    project.set(presets={"demo": {"rounds": 1, "classification": None}})
    project.set(**TINY | {"classification": {"datasets": ["textures"], "size": 56}})
    project.run("git", "init", "--quiet")
    project.run("dvc", "init", "--quiet")
    project.output = project.snakemake()
    project.commit()
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "copy")


@pytest.fixture(scope="session")
def built_toy(tmp_path_factory):
    """The real engine around three steps that take no time."""
    project = Project.checkout(tmp_path_factory.mktemp("toy") / "it's a toy")
    shutil.copy(Path(__file__).parent / "toy/Snakefile", project.path)
    shutil.copy(Path(__file__).parent / "toy/toy.py", project.path / "src/secondsight")
    (project.path / "draft.txt").write_text("a b")
    project.output = project.snakemake()
    return project


@pytest.fixture
def toy(built_toy, tmp_path):
    return built_toy.copy(tmp_path / "copy")
