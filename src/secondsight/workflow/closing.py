"""What a run says when it has succeeded: the tables, and the models to use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from secondsight.runtime.errors import UserError
from secondsight.workflow import plan
from secondsight.workflow.step import File, Run, jobs_behind

_REAL_DATA = [
    "snakemake --cores 8 --config preset=cpu    # NYU and UC Merced, on a laptop",
    "snakemake --cores 8 --config preset=paper  # the papers' systems, on a GPU",
    "secondsight init DIR --segmentation FOLDER --classification FOLDER  # your own images",
]


def closing_words(run: Run, targets: Sequence[File]) -> Iterator[str]:
    # The table of each class's IoU has the main one's rows again.
    tables = [file for file in targets if file.endswith(".tex") and not file.endswith("_iou.tex")]
    for table in tables:
        yield f"\n{table}\n{Path(table.job['text']).read_text('utf-8').rstrip()}"
    yield from _listed("To use:", [file for file in plan.models(run) if file in targets])
    yield from _listed("To look at:", [file for file in targets if file.endswith(".html")])
    if set(targets) >= set(plan.everything(run)):
        yield from _listed("From earlier settings or code, and not of this run:", _leftovers(run))
    if tables and "segmentation" in run.settings.tasks and run.settings.segmentation.data.synthetic:
        yield from _listed("These come from synthetic data. For real data:", _REAL_DATA)


def _leftovers(run: Run) -> list[Path]:
    """Tables and models that this run did not make, but for other targets' that still hold."""
    files = plan.everything(run)
    for target in plan.reporting.study_tables, plan.reporting.evidence:
        with suppress(UserError):  # the data does not allow this target
            files += [file for file in target(run) if _holds(file)]
    current = {path for job in jobs_behind(files) for path in job.call.files}
    tree = Path(run.tree)
    return sorted({*tree.glob("tables/*.tex"), *tree.glob("models/**/*.safetensors")} - current)


def _holds(file: File) -> bool:
    return not any(job.call.outdated() for job in jobs_behind([file]))


def _listed(heading: str, lines: Sequence[object]) -> Iterator[str]:
    if lines:
        yield "\n  ".join([f"\n{heading}", *map(str, lines)])
