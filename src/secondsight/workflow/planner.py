"""Let receipts, in place of file times, tell Snakemake which jobs to run.

Snakemake has no public way to declare a result out of date, so this module reaches into its
planning. That is why Snakemake is pinned; tests/workflow covers the behaviour.
"""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from snakemake.dag import DAG
from snakemake.io import _IOFile
from snakemake.logging import logger

from secondsight.runtime import code
from secondsight.runtime.files import CACHE, file_digest, write_json
from secondsight.runtime.serialisation import as_json
from secondsight.workflow.job import Files, Job
from secondsight.workflow.machine import Machine

_CODE = Path(".snakemake/code")


class Planner:
    def __init__(self, workflow: Any, machine: Machine, preset: str, params: Path) -> None:
        self.workflow, self.machine, self.preset, self.params = workflow, machine, preset, params
        self._params_digest = file_digest(params)
        self._asked_for: set[Any] | None = None
        uses_conda = "conda" in map(str, workflow.deployment_settings.deployment_method)
        if uses_conda and not (shutil.which("conda") or os.environ.get("CONDA_EXE")):
            stop(
                "--use-conda needs conda 24.7.1 or newer. Install Miniforge "
                "(https://conda-forge.org/download), or leave the option out."
            )
        python = "python" if uses_conda else shlex.quote(sys.executable)
        runner = f"PYTHONPATH={_CODE} {python} -uP -m secondsight.workflow.runner"
        self.command = runner + " {log:q} | tee {log:q}"
        if workflow.is_main_process:
            self._hook_into_planning()

    def start(self) -> None:
        """Take the preset's folder for this run, and write each job's order beside its log."""
        (CACHE / "locks").mkdir(parents=True, exist_ok=True)
        lock = os.open(CACHE / "locks" / f"run-{self.preset}", os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until this process ends
        except BlockingIOError:
            stop(f"Another run is using results/{self.preset}. Wait for it to end, or stop it.")
        # A link to the package alone: its neighbours in site-packages must not leak into conda.
        link = _CODE / "secondsight"
        if link.resolve() != code.PACKAGE.resolve():
            _CODE.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(code.PACKAGE.resolve())
        for planned in filter(_is_step, self.workflow.dag.needrun_jobs()):
            job, log = _describe(planned), Path(planned.log[0])
            if planned in (self._asked_for or ()):
                job.release()
            else:
                job.hold()
            cards = self.machine.cards if planned.resources.get("gpu") else []
            write_json(log.with_suffix(".json"), {"job": asdict(job), "cards": cards})
            log.with_suffix(".error").unlink(missing_ok=True)

    def failed(self) -> None:
        planned = filter(_is_step, self.workflow.dag.needrun_jobs())
        errors = (Path(job.log[0]).with_suffix(".error") for job in planned)
        for message in sorted({path.read_text("utf-8") for path in errors if path.exists()}):
            print(f"\nError: {message}", file=sys.stderr)

    def succeeded(self) -> None:
        """If the whole default run now holds, tell DVC, so that `dvc status` agrees."""
        dag, stage = self.workflow.dag, os.environ.get("DVC_STAGE")
        if "all" not in {job.rule.name for job in dag.jobs}:
            return
        code.forget()
        edited = file_digest(self.params) != self._params_digest or any(
            _describe(job).outdated() for job in filter(_is_step, dag.jobs)
        )
        if edited:
            stop("The code, settings or data changed during the run. Run the same command again.")
        dvc = shutil.which("dvc", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        if (
            dvc
            and Path(".dvc").is_dir()
            and not stage
            and not self.workflow.config_settings.overwrite_config
        ):
            Path("data/raw").mkdir(parents=True, exist_ok=True)
            stages = "download", f"experiment@{self.preset}"
            if subprocess.run([dvc, "commit", "--force", "--quiet", *stages]).returncode:
                logger.warning("The results are complete, but `dvc commit` could not record them.")

    def _hook_into_planning(self) -> None:
        plan = DAG.update_needrun

        async def update_needrun(dag: DAG, *arguments: Any, **options: Any) -> None:
            if self._asked_for is None:
                self._asked_for = _forced_by_the_user(dag)
                for job in filter(_is_step, dag.jobs):
                    written = all(Path(path).exists() for path in job.output)
                    if reason := _describe(job).outdated() if written else "it is missing":
                        dag.forcefiles.update(job.output)
                        if written:
                            logger.info(f"{job.output[0]} is out of date: {reason}.")
            await plan(dag, *arguments, **options)

        async def is_newer(_file: Any, _time: float) -> bool:
            return False

        DAG.update_needrun = update_needrun
        _IOFile.is_newer = is_newer


def stop(message: object) -> NoReturn:
    """End with the message alone; Snakemake would wrap an exception in a traceback."""
    print(f"Error: {message}", file=sys.stderr, flush=True)
    os._exit(1)


def _forced_by_the_user(dag: DAG) -> set[Any]:
    """The jobs that -f, -F or -R name, and all that follow from them."""
    named = [
        job for job in dag.jobs if job.rule in dag.forcerules or dag.forcefiles & set(job.output)
    ]
    return set(dag.bfs(dag.depending, *named))


def _is_step(job: Any) -> bool:
    return job.is_shell


def _describe(job: Any) -> Job:
    settings = as_json(dict(job.params.items()))
    step, hints, watch = settings.pop("step"), settings.pop("hints", {}), settings.pop("watch", [])
    return Job(step, _files(job.input), _files(job.output), settings, hints, watch)


def _files(named: Any) -> Files:
    return {
        name: str(files) if isinstance(files, str) else list(map(str, files))
        for name, files in named.items()
    }
