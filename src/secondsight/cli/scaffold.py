"""`secondsight init`: a folder in which Snakemake and DVC run the installed workflow."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from secondsight.project import template
from secondsight.runtime.errors import UserError, refuse_if_any
from secondsight.settings import params
from secondsight.workflow import plan
from secondsight.workflow.step import Run

_SNAKEFILE = '''"""Runs the workflow of the installed secondsight. Settings are in params.yaml."""

from secondsight.project import template


include: template() / "Snakefile"


workflow.default_target = "all"
'''
_GITIGNORE = "/.snakemake/\n/cache/\n/logs/\n/data/raw\n/results/*\n"
_COPIED = (".dvcignore", "profiles/default/config.yaml", "profiles/slurm/config.yaml")


def create(
    directory: Path, segmentation: Path | None, data: dict[str, Any], classification: list[Path]
) -> None:
    own = _own_settings(segmentation, data, classification)
    files = _files(_relative_where_inside(own, directory.resolve()))
    taken = [
        str(directory / name)
        for name in files
        if (directory / name).exists() and name != ".gitignore"
    ]
    refuse_if_any("Nothing was written, because these files exist already:", taken)
    _check(own)
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("a", encoding="utf-8") as file:
            file.write("\n" * bool(file.tell()) + text)
    _start_versioning(directory)
    print(
        f"\nThe project is ready. Next:\n  cd {shlex.quote(str(directory))}\n  snakemake --cores 8"
    )


def _own_settings(
    segmentation: Path | None, data: dict[str, Any], classification: list[Path]
) -> dict[str, Any]:
    if not segmentation and data != {
        "labelled_fraction": 1,
        "modality": "depth",
        "metres_per_unit": None,
    }:
        raise UserError(
            "--labelled-fraction, --modality and --metres-per-unit need --segmentation."
        )
    own: dict[str, Any] = {}
    if segmentation:
        given = {key: value for key, value in data.items() if value is not None}
        own["segmentation"] = {"data": {"folder": _absolute(segmentation)} | given}
    if classification:
        own["classification"] = {
            "datasets": [{"folder": _absolute(path)} for path in classification]
        }
    return {"preset": "cpu", "tasks": list(own)} | own if own else {"preset": "demo"}


def _absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (a link keeps its name, which names the data set)


def _relative_where_inside(value: Any, directory: Path) -> Any:
    """Data kept inside the project moves with it."""
    if isinstance(value, dict):
        return {key: _relative_where_inside(each, directory) for key, each in value.items()}
    if isinstance(value, list):
        return [_relative_where_inside(each, directory) for each in value]
    return value.removeprefix(f"{directory}{os.sep}") if isinstance(value, str) else value


def _check(own: dict[str, Any]) -> None:
    from secondsight.cli import survey  # every run imports this module, and needs no image readers

    settings, problems = params.load(template() / "params.yaml", own), list[str]()
    plan.check(Run(settings))
    if "segmentation" in own:
        print(*survey.segmentation(settings.segmentation.data, problems), sep="\n")
    for dataset in settings.classification.datasets:
        if dataset.folder:
            print(*survey.classification(dataset.folder, problems), sep="\n")
    refuse_if_any("Nothing was written, because the data needs these changes:", problems)


def _files(own: dict[str, Any]) -> dict[str, str]:
    chosen = yaml.safe_dump(own, sort_keys=False, allow_unicode=True)
    settings = (template() / "params.yaml").read_text("utf-8")
    stages = yaml.safe_load((template() / "dvc.yaml").read_text("utf-8"))
    for stage in stages["stages"]["download"], stages["stages"]["experiment"]["do"]:
        # So that `dvc repro` finds Snakemake even if this environment is not activated.
        stage["cmd"] = stage["cmd"].replace(
            ".venv/bin", f'"{shlex.quote(str(Path(sys.executable).parent))}"'
        )
    del stages["stages"]["download"]["deps"]
    # DVC sees neither the installed package nor folders elsewhere, so it asks Snakemake each time.
    stages["stages"]["experiment"]["do"] |= {"deps": ["data/raw"], "always_changed": True}
    return {
        "Snakefile": _SNAKEFILE,
        "params.yaml": settings.replace("\npreset: demo\n", f"\n{chosen}", 1),
        "dvc.yaml": yaml.safe_dump(stages, sort_keys=False, width=200),
        ".gitignore": _GITIGNORE,
    } | {name: (template() / name).read_text("utf-8") for name in _COPIED}


def _start_versioning(directory: Path) -> None:
    def succeeds(*command: str) -> bool:
        return subprocess.run(command, cwd=directory, capture_output=True).returncode == 0

    if (directory / ".dvc").exists():
        return
    options = ["--no-scm"]
    if shutil.which("git"):
        if not succeeds("git", "rev-parse") or succeeds("git", "check-ignore", "."):
            succeeds("git", "init")
        options = [] if (directory / ".git").exists() else ["--subdir"]
    if not succeeds(sys.executable, "-m", "dvc", "init", *options):
        print("`dvc init` failed here. Snakemake works without it.")
