import pytest
from support.projects import TINY, Project

from secondsight.settings.params import merge


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A finished tiny demo in a git and DVC repository. Tests work on copies."""
    project = Project.checkout(tmp_path_factory.mktemp("built") / "it's a project")
    project.set(**merge(TINY, {"classification": {"datasets": ["textures"]}}))
    project.run("git", "init", "--quiet")
    project.run("dvc", "init", "--quiet")
    project.output = project.snakemake()
    project.commit()
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "copy")
