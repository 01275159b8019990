"""One invocation of Snakemake: what happens before its first job and after its last."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.logging import logger

from secondsight.runtime import code
from secondsight.runtime.files import CACHE, file_digest
from secondsight.settings import params
from secondsight.workflow import plan
from secondsight.workflow.call import DISK_FULL, RUNNER
from secondsight.workflow.closing import closing_words
from secondsight.workflow.console import Console
from secondsight.workflow.machine import Machine, slow_start_warning
from secondsight.workflow.spares import keep_spares, put_back
from secondsight.workflow.step import STEPS, File, Run, jobs_behind
from secondsight.workflow.wiring import Freshness, Wiring, stop, stopping_on_user_errors

_PARAMS = Path("params.yaml")
_CODE = Path(".snakemake/code")


class Session:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self._is_overridden = workflow, bool(config)
        with stopping_on_user_errors():
            self.run = Run(params.load(_PARAMS, config))
            plan.check(self.run)
        self._params_digest = file_digest(_PARAMS)
        self._targets: list[File] = []
        self._spares = CACHE / "spares" / self.run.settings.preset
        self.machine = Machine(workflow, use_gpus=self.run.settings.device == "auto")
        self.freshness = Freshness(workflow)
        self.runner = _runner(workflow)
        self.console = None
        if workflow.is_main_process and not _wants_snakemakes_account(workflow.output_settings):
            self.console = Console(self.freshness.due, Path("logs", self.run.settings.preset))

    def steps(self) -> SimpleNamespace:
        """Each step that has been declared so far, ready for its rule."""
        wired = {
            name: Wiring(step, self.run, self.freshness, self.machine)
            for name, step in STEPS.items()
        }
        return SimpleNamespace(**wired)

    def target(self, files: Callable[..., list[File]], *arguments: Any) -> Callable:
        """An input function for a rule that only names what to build."""

        def listed(_: Any) -> list[str]:
            self.run.is_fetching |= files is plan.downloads
            with stopping_on_user_errors():
                wanted = files(self.run, *arguments)
            self._targets += [file for file in wanted if file not in self._targets]
            return list(map(str, wanted))

        return listed

    def start(self) -> None:
        """Take the preset's folder. Unlike Snakemake's lock, this one ends with its process."""
        (CACHE / "locks").mkdir(parents=True, exist_ok=True)
        name = f"run-{self.run.settings.preset}"
        lock = os.open(CACHE / "locks" / name, os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stop(f"Another run is using {self.run.tree}. Wait for it to end, or stop it.")
        # Snakemake copies a job's old outputs aside, and would fail with a traceback.
        free = shutil.disk_usage(".").free
        for job in self.freshness.due:
            if sum(path.stat().st_size for path in job.call.files if path.exists()) > free:
                stop(DISK_FULL)
        if self.machine.is_cluster:
            replaced = [path for job in self.freshness.due for path in job.call.files]
            keep_spares(replaced, self._spares)
        if self.console:
            self.console.start()
        if warning := slow_start_warning(self.freshness.due, self.machine):
            print(warning, file=sys.stderr)

    def finish(self) -> None:
        """After the last job, however the run went."""
        put_back(self._spares)
        if self.console:
            self.console.stop()

    def succeeded(self) -> None:
        self.finish()
        asked = self.workflow.dag_settings
        if (
            asked.until
            or asked.omit_from
            or asked.allowed_rules
            or asked.batch
            or self.workflow.touch
        ):
            return  # the targets were not meant to be reached
        if set(self._targets) >= set(plan.everything(self.run)):
            self._commit()
        for paragraph in closing_words(self.run, self._targets):
            print(paragraph, flush=True)

    def _commit(self) -> None:
        """If the whole default run now holds, tell DVC, so that `dvc status` agrees."""
        code.forget()
        jobs = jobs_behind(plan.everything(self.run))
        if file_digest(_PARAMS) != self._params_digest or any(job.call.outdated() for job in jobs):
            stop("The code, settings or data changed during the run. Run the same command again.")
        dvc = shutil.which("dvc", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        is_ours_to_record = not os.environ.get("DVC_STAGE") and not self._is_overridden
        if dvc and Path(".dvc").is_dir() and is_ours_to_record:
            Path("data/raw").mkdir(parents=True, exist_ok=True)
            stages = "download", f"experiment@{self.run.settings.preset}"
            if subprocess.run([dvc, "commit", "--force", "--quiet", *stages]).returncode:
                logger.warning("The results are complete, but `dvc commit` could not record them.")


def _wants_snakemakes_account(asked: Any) -> bool:
    return bool(asked.dryrun or asked.printshellcmds or asked.verbose or asked.quiet)


def _runner(workflow: Any) -> str:
    uses_conda = "conda" in map(str, workflow.deployment_settings.deployment_method)
    if uses_conda and not (shutil.which("conda") or os.environ.get("CONDA_EXE")):
        stop(
            "--use-conda needs conda 24.7.1 or newer. Install Miniforge "
            "(https://conda-forge.org/download), or leave the option out."
        )
    # A link to the package alone: its neighbours in site-packages must not leak into conda.
    link = _CODE / "secondsight"
    if workflow.is_main_process and link.resolve() != code.PACKAGE.resolve():
        _CODE.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(code.PACKAGE.resolve())
    python = "python" if uses_conda else shlex.quote(sys.executable)
    return f"PYTHONPATH={_CODE} {python} -uP -m {RUNNER}"
