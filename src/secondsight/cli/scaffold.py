"""`secondsight init`: a folder in which Snakemake and DVC run the installed workflow."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from secondsight.cli import contact_sheet
from secondsight.cli.survey import Survey
from secondsight.data.sources.layout import image_set_paths, parts_of, recordings_in
from secondsight.data.store import Item
from secondsight.project import template
from secondsight.runtime.errors import UserError, listing, reading, refuse_if_any
from secondsight.runtime.files import readable
from secondsight.settings import params
from secondsight.settings.data import ColourSettings
from secondsight.settings.run import Settings
from secondsight.workflow import plan
from secondsight.workflow.step import Run

_SHEET = "contact_sheet.jpg"
_SNAKEFILE = '''"""Runs the workflow of the installed secondsight. Settings are in params.yaml."""

from secondsight.project import template


include: template() / "Snakefile"


workflow.default_target = "all"
'''
_GITIGNORE = "/.snakemake/\n/cache/\n/logs/\n/data/raw\n/results/*\n"
_COPIED = (".dvcignore", "profiles/default/config.yaml", "profiles/slurm/config.yaml")


def create(
    directory: Path,
    segmentation: Path | None,
    data: dict[str, Any],
    classification: list[Path],
    unlabelled: list[Path],
) -> None:
    own = _own_settings(segmentation, data, classification, unlabelled)
    names = [*_files(own).keys() - {".gitignore"}, _SHEET]
    taken = sorted(str(directory / name) for name in names if (directory / name).exists())
    refuse_if_any("Nothing was written, because these files exist already:", taken)
    own, examples = _check(own, directory)
    for name, text in _files(_relative_where_inside(own, directory.resolve())).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("a", encoding="utf-8") as file:
            file.write("\n" * bool(file.tell()) + text)
    if examples:
        contact_sheet.save(examples, directory / _SHEET)
        print(f"\n{directory / _SHEET} shows what the networks will see.")
    _start_versioning(directory)
    print(
        f"\nThe project is ready. Next:\n  cd {shlex.quote(str(directory))}\n  snakemake --cores 8"
    )


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """From `KEY=VALUE`, where the value is YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as tiles=false, and not `{assignment}`.")
        with reading(f"--set {assignment}", yaml.YAMLError):
            settings[key.strip().removeprefix("segmentation.data.")] = yaml.safe_load(value)
    return settings


def _own_settings(
    segmentation: Path | None,
    data: dict[str, Any],
    classification: list[Path],
    unlabelled: list[Path],
) -> dict[str, Any]:
    own: dict[str, Any] = {}
    pools = [_absolute(path) for path in unlabelled]
    colour = {key: value for key, value in data.items() if key in ColourSettings.model_fields}
    if segmentation:
        given = {"folder": _absolute(segmentation)} | data
        if "test" in given:
            given["test"] = _absolute(Path(str(given["test"])))
        own["segmentation"] = {"data": given}
        for pool in [each for each in pools if not classification or recordings_in(Path(each))][:1]:
            given["unlabelled"] = pools.pop(pools.index(pool))
    elif others := data.keys() - (colour if classification else ()):
        raise UserError(f"{', '.join(sorted(others))}: this needs --segmentation.")
    if len(pools) not in (0, len(classification)):
        raise UserError("Give --unlabelled once for --segmentation, or for each --classification.")
    if classification:
        datasets = [{"folder": _absolute(path)} | colour for path in classification]
        for dataset, pool in zip(datasets, pools, strict=False):
            dataset["unlabelled"] = pool
        own["classification"] = {"datasets": datasets}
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


def _check(own: dict[str, Any], directory: Path) -> tuple[dict[str, Any], dict[str, list[Item]]]:
    """Read all the data. Return the settings with what it suggests, and some examples."""
    settings, survey = params.load(template() / "params.yaml", own), Survey()
    _require_outside(directory, settings)
    if "segmentation" in own:
        own = params.merge(own, {"segmentation": survey.segmentation(settings.segmentation.data)})
    for dataset in settings.classification.datasets if "classification" in own else []:
        survey.classification(dataset)
    for line in survey.lines:
        print(readable(line))
    if problems := list(dict.fromkeys(survey.problems)):
        message = listing("Nothing was written, because the data needs these changes:", problems)
        if "segmentation.data." in message:
            message += "\nGive `init` a setting as --set KEY=VALUE."
        raise UserError(message)
    plan.check(Run(params.load(template() / "params.yaml", own)))
    return own, survey.examples


def _require_outside(directory: Path, settings: Settings) -> None:
    """A run would take the project's own results for data."""
    read = [path for each in settings.classification.datasets for path in image_set_paths(each)]
    if settings.segmentation.data.folder:
        read += [
            path for part in parts_of(settings.segmentation.data).values() for path in part.paths
        ]
    for folder in read:
        if directory.resolve().is_relative_to(folder.resolve()):
            raise UserError(
                f"Nothing was written, because the project would lie inside its own data, "
                f"{folder}. Put it beside that, as in {folder}-project."
            )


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
