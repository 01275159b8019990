"""Run the real workflow in a scratch folder, and tell which jobs it ran."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import yaml

from secondsight.settings.params import load, merge
from secondsight.workflow import plan, runner
from secondsight.workflow.step import Run

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "CUDA_VISIBLE_DEVICES": "",  # byte-identical results are promised on a CPU
    "DVC_NO_ANALYTICS": "1",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.org" for who in ("AUTHOR", "COMMITTER")},
}
SCHEDULE = {"steps": 4, "batch_size": 4}
TINY = {
    "synthetic": {"rooms": 18, "videos": 3, "images_per_class": 4},
    "segmentation": {
        "size": [42, 56],
        "network": {"backbone": "vit_small_patch14_dinov2.lvd142m", "width": 16},
        "supervised": SCHEDULE,
        "depth_teacher": SCHEDULE,
        "student": SCHEDULE,
    },
    "classification": {
        "size": 48,
        "features": {"backbone": "resnet18.a1_in1k", "layers": [1, 2], "grid": 4},
        "head": {"channels": 8, "hidden": 16},
        "members": {"count": 2},
        "training": {"epochs": 2, "batch_size": 4},
    },
}


class Project:
    def __init__(self, path):
        self.path = path

    @classmethod
    def checkout(cls, path):
        """A copy of this repository's workflow and code, with no git or DVC repository."""
        path.mkdir(parents=True, exist_ok=True)
        for name in "src", "workflow", "profiles":
            shutil.copytree(ROOT / name, path / name)
        for name in "Snakefile", "params.yaml", "dvc.yaml", ".dvcignore", ".gitignore":
            shutil.copy(ROOT / name, path)
        return cls(path)

    def copy(self, path):
        shutil.copytree(self.path, path, symlinks=True)
        return Project(path)

    def set(self, **changes):
        file = self.path / "params.yaml"
        file.write_text(yaml.safe_dump(merge(yaml.safe_load(file.read_bytes()), changes)))
        return self

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new, 1))

    def run(self, *command, succeeds=True, **variables):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.path,
            env=ENVIRONMENT | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
        return done.stdout

    def snakemake(self, *arguments, **options):
        return self.run("snakemake", *arguments, "--cores", "2", **options)

    @contextmanager
    def planning(self):
        with chdir(self.path):
            yield Run(load(Path("params.yaml")))

    def build(self, target=plan.everything, *arguments):
        """The jobs that ran. This imports torch once, where Snakemake does so for each job."""
        with self.planning() as run:
            return runner.build(target(run, *arguments))

    @contextmanager
    def running(self, *arguments):
        """Snakemake in the background, in a process group that is killed when the block ends."""
        process = subprocess.Popen(
            ["snakemake", *arguments, "--cores", "2"],
            cwd=self.path,
            env=ENVIRONMENT | {"SECONDSIGHT_CHECKPOINT_SECONDS": "0"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            # A shell's background jobs ignore Ctrl-C, and would hand that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def wait_for(self, pattern):
        deadline = time.monotonic() + 300
        while not list(self.path.glob(pattern)):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def jobs(self, *arguments, tool=None):
        """The jobs that computed something, by their logs' names, such as `table/ablation`."""
        shutil.rmtree(self.path / "logs", ignore_errors=True)
        self.run(tool, *arguments) if tool else self.snakemake(*arguments)
        return {
            "/".join(log.relative_to(self.path / "logs").with_suffix("").parts[1:])
            for log in self.path.glob("logs/**/*.log")
            if "still holds" not in log.read_text()
        }

    def planned(self, *arguments):
        """Rule → how many of its jobs a dry run would start."""
        counts = re.findall(r"^(\w+) +(\d+)$", self.snakemake("-n", *arguments), re.MULTILINE)
        return {rule: int(count) for rule, count in counts if rule not in ("all", "total")}

    def contents(self, pattern):
        found = {
            str(path.relative_to(self.path)): path.read_bytes() for path in self.path.glob(pattern)
        }
        assert found
        return found

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "results")


def trainings(jobs):
    return {job for job in jobs if job.startswith("train_")}


def compiles(tables, folder):
    inputs = "".join(rf"\input{{{path}}}" for path in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "page.tex").write_text(rf"{preamble}{inputs}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
