"""Which steps there are, who teaches whom, and who may read what. Runs without Snakemake."""

from secondsight.runtime.errors import UserError
from secondsight.settings.run import Task
from secondsight.workflow.plan import classifiers, ingest, reporting, segmenters, weights
from secondsight.workflow.step import STEPS as STEPS
from secondsight.workflow.step import File, Run, jobs_behind


def check(run: Run) -> None:
    """Raise what can be known before any job starts."""
    ingest.check(run)
    if "segmentation" in run.settings.tasks:
        segmenters.check(run)
    if "classification" in run.settings.tasks:
        classifiers.check(run)


def everything(run: Run) -> list[File]:
    return [file for task in run.settings.tasks for file in paper(run, task)] + reporting.pages(run)


def paper(run: Run, task: Task) -> list[File]:
    """One paper's table, and the models of its rows."""
    if task not in run.settings.tasks:
        raise UserError(f"tasks: params.yaml leaves {task} out.")
    trained = segmenters.models(run) if task == "segmentation" else classifiers.models(run)
    return [reporting.main_table(run, task), *trained]


def models(run: Run) -> list[File]:
    """The models to put to use, without the baselines that they are compared with."""
    areas = {"segmentation": segmenters.deliverables, "classification": classifiers.deliverables}
    return [file for task in run.settings.tasks for file in areas[task](run)]


def downloads(run: Run) -> list[File]:
    """All that the default run fetches from the network: archives, raw frames and weights."""
    fetching = [job for job in jobs_behind(everything(run)) if job.step is weights.fetch_weights]
    return ingest.downloads(run) + sorted(job["record"] for job in fetching)
