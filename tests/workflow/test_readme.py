"""The README's commands, run as written, against a package installed outside the checkout."""

import re
import shutil
import site
import sys
import venv

import pytest
from support.data import class_folder, segmentation_folder
from support.projects import ENVIRONMENT, ROOT, TINY, Project


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def test_the_readmes_make_targets_exist():
    commands = [
        line.partition("#")[0].split() for block in blocks("sh") for line in block.splitlines()
    ]
    targets = [words for words in commands if words[:1] == ["make"]]
    assert ["make", "test"] in targets
    for words in targets:
        Project(ROOT).run(*words, "--dry-run")


def install(source, folder):
    """Into a new environment, which borrows this one's libraries to save gigabytes."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    python = folder / "bin/python"
    Project(folder).run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", source)
    (folder / "bin/snakemake").write_text(f'#!/bin/sh\nexec "{python}" -m snakemake "$@"\n')
    (folder / "bin/snakemake").chmod(0o755)
    assert str(folder) in Project(folder).run(
        python, "-c", "import secondsight; print(secondsight)"
    )
    return {"PATH": f"{folder / 'bin'}:{ENVIRONMENT['PATH']}"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_own_images_from_install_to_prediction(tmp_path, source):
    home = Project(tmp_path)
    if source == "wheel":
        home.run(sys.executable, "-m", "build", "--wheel", "--outdir", ".", ROOT)
    variables = install(next(tmp_path.glob("*.whl"), f"git+file://{ROOT}"), tmp_path / "venv")
    segmentation_folder(tmp_path / "rooms")
    class_folder(tmp_path / "scenes")
    shutil.copytree(tmp_path / "rooms/test", tmp_path / "new")
    (script,) = [block for block in blocks("sh") if "secondsight init" in block]
    create, *rest = [
        line for line in script.replace("\\\n", "").splitlines() if not line.startswith("pip")
    ]
    home.run("bash", "-ec", create, **variables)
    project = Project(tmp_path / "my-project").set(**TINY, rounds=1)
    home.run("bash", "-ec", "\n".join(rest), **variables)
    assert len(project.contents("out/*.labels.png")) == 4
    project.run(
        "python", "-c", blocks("python")[0] + "assert labels.shape == (120, 160)", **variables
    )
