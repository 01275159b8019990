"""The words that the plan is written in: a run, its steps, and their jobs."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec
from urllib.parse import quote

from secondsight.runtime.serialisation import as_json, parse
from secondsight.settings.run import Settings
from secondsight.workflow.call import Call

Wildcards = ParamSpec("Wildcards")
Pattern = str | Callable[["Run"], Sequence[str]]
STEPS: dict[str, "Step"] = {}
"""Every step of the plan, by the name of its rule."""


@dataclass(eq=False)
class Run:
    """One preset's settings, and the jobs that have been planned from them so far."""

    settings: Settings
    is_fetching: bool = False
    """Whether the run is asked to fetch all that later runs will need."""
    jobs: dict[tuple, "Job"] = field(default_factory=dict)

    @property
    def tree(self) -> str:
        return f"results/{self.settings.preset}"

    @property
    def first_seed(self) -> int:
        """Its models are the ones that are kept and drawn."""
        return self.settings.seeds[0]

    def fill(self, pattern: str, **wildcards: object) -> str:
        """Fill in {tree}, {preset}, {first_seed} and these wildcards, and leave the others."""
        known = {"tree": self.tree, "preset": self.settings.preset, "first_seed": self.first_seed}
        for name, value in (known | wildcards).items():
            pattern = pattern.replace(f"{{{name}}}", str(value))
        return pattern


class File(str):
    """The path of an output, which knows the job that writes it."""

    job: "Job"


@dataclass(frozen=True)
class Arguments:
    """What a step's function is called with, besides its outputs."""

    inputs: Mapping[str, File | Sequence[File] | None] = field(default_factory=dict)
    """Other jobs' outputs. One that is None is left out of the call."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """A change to any of these reruns the job, so give only what the function uses."""
    hints: Mapping[str, Any] = field(default_factory=dict)
    """Values that cannot change the result, such as which mirror serves a checked file."""
    watch: Sequence[Path | str] = ()
    """Files and folders, users' or other jobs', that count for the result but are not passed."""
    overdue: str | None = None
    """A reason to run that no receipt can see."""


@dataclass(frozen=True, eq=False)
class Step(Generic[Wildcards]):
    """Call it with a run and its wildcards to get one job."""

    function: str
    patterns: Mapping[str, Pattern]
    plan: Callable[Concatenate[Run, Wildcards], Arguments]

    @property
    def name(self) -> str:
        return self.plan.__name__

    def __call__(self, run: Run, *values: Wildcards.args, **named: Wildcards.kwargs) -> "Job":
        signature = inspect.signature(self.plan)
        _, *given = signature.bind(run, *values, **named).arguments.items()
        # Snakemake gives every wildcard as text.
        typed = {name: parse(signature.parameters[name].annotation, each) for name, each in given}
        return run.jobs.setdefault((self.name, *typed.values()), Job(self, run, typed))

    def outputs(self, run: Run, **wildcards: object) -> dict[str, str | list[str]]:
        return {
            name: run.fill(pattern, **wildcards)
            if isinstance(pattern, str)
            else [run.fill(each, **wildcards) for each in pattern(run)]
            for name, pattern in self.patterns.items()
        }


@dataclass(eq=False)
class Job:
    """`job["model"]` is one output, and `job.files("figures")` a list of them."""

    step: Step
    run: Run
    wildcards: dict[str, Any]

    def __getitem__(self, name: str) -> File:
        (file,) = self.files(name)
        return file

    def __str__(self) -> str:
        return " ".join([self.step.name, *(f"{k}={v}" for k, v in self.wildcards.items())])

    def files(self, name: str) -> list[File]:
        files = [File(path) for path in _flat(self.step.outputs(self.run, **self.wildcards)[name])]
        for file in files:
            file.job = self
        return files

    @cached_property
    def arguments(self) -> Arguments:
        arguments = self.step.plan(self.run, **self.wildcards)
        fetch = STEPS["fetch_weights"]
        names = set() if self.step is fetch else set(_backbones(as_json(arguments.settings)))
        weights = [fetch(self.run, quote(name, safe=""))["record"] for name in sorted(names)]
        return replace(arguments, watch=[*arguments.watch, *weights])

    @property
    def inputs(self) -> list[File]:
        passed = [file for each in self.arguments.inputs.values() for file in _flat(each)]
        return passed + [file for file in self.arguments.watch if isinstance(file, File)]

    def ancestors(self) -> set["Job"]:
        """Every job whose outputs this one reads, directly or not."""
        return jobs_behind(self.inputs)

    @cached_property
    def call(self) -> Call:
        arguments, settings = self.arguments, as_json(self.arguments.settings)
        runs_backbone = any(_backbones(settings)) and self.step is not STEPS["fetch_weights"]
        return Call(
            self.step.function,
            inputs={
                name: str(each) if isinstance(each, str) else list(map(str, each))
                for name, each in arguments.inputs.items()
                if each is not None
            },
            outputs=self.step.outputs(self.run, **self.wildcards),
            settings=settings,
            hints=as_json(arguments.hints),
            watch=list(map(str, arguments.watch)),
            exact=runs_backbone and os.environ.get("SECONDSIGHT_EXACT") == "1",
        )


def step(
    function: str, /, **outputs: Pattern
) -> Callable[[Callable[Concatenate[Run, Wildcards], Arguments]], Step[Wildcards]]:
    """Declare a step: `module:function` inside the package, and the path of each output.

    The decorated function has its rule's name, and takes the run and the paths' wildcards. An
    output that is a list of files is given as a function of the run.
    """

    def declare(plan: Callable[Concatenate[Run, Wildcards], Arguments]) -> Step[Wildcards]:
        STEPS[plan.__name__] = Step(function, outputs, plan)
        return STEPS[plan.__name__]

    return declare


def jobs_behind(files: Iterable[File]) -> set[Job]:
    """The jobs that write these files, and all that those follow from."""
    found, waiting = set[Job](), [file.job for file in files]
    while waiting:
        if (job := waiting.pop()) not in found:
            found.add(job)
            waiting += [file.job for file in job.inputs]
    return found


def _backbones(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if key == "backbone" and value:
            yield value
        elif isinstance(value, dict):
            yield from _backbones(value)


def _flat(files: Any) -> Iterator[Any]:
    return iter([files] if isinstance(files, str) else files or ())
