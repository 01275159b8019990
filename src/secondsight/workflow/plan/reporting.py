"""The runs behind each table, and the figures."""

from pathlib import Path
from typing import Any

from secondsight import __version__
from secondsight.runtime.code import PACKAGE, package_digest
from secondsight.runtime.serialisation import as_json
from secondsight.settings.run import Task
from secondsight.workflow.plan import classifiers, ingest, segmenters, splits
from secondsight.workflow.step import Arguments, File, Run, step

SUMMARY = "{tree}/summaries/{name}.json"
_TABLES = {"segmentation": "segmentation", "classification": "ablation"}
_CLASSIFICATION_FIGURES = ["confusion", "gradcam", "curves"]


def main_table(run: Run, task: Task) -> File:
    return table(run, _TABLES[task])["tex"]


def study_tables(run: Run) -> list[File]:
    can_study = {
        "segmentation": splits.has_pool(run) and splits.scored_parts(run),
        "classification": True,
    }
    return [table(run, f"{task}_study")["tex"] for task in run.settings.tasks if can_study[task]]


def pages(run: Run) -> list[File]:
    """What the default target makes besides each paper's table and models."""
    return [metrics(run)["metrics"], report(run)["page"]]


@step("reporting.summary:of_segmentation", summary=SUMMARY)
def summarise_segmentation(run: Run, name: str) -> Arguments:
    if name == "segmentation":
        networks = segmenters.networks(run) + ["depth_teacher"] * splits.has_pool(run)
    else:
        variants = [f"{arm}/round1" for arm in segmenters.variants(run)]
        networks = ["rgb/round0", "rgbd/round1", *variants, "depth_teacher"]
    runs = [(seed, network) for network in networks for seed in run.settings.seeds]
    scored = runs if splits.scored_parts(run) else []
    return Arguments(
        inputs={
            "scores": [segmenters.score_segmenter(run, *each)["result"] for each in scored],
            "curves": [segmenters.training(run, *each)["curve"] for each in runs],
            "splits": [splits.draw_labelled(run, seed)["split"] for seed in run.settings.seeds],
            "roles": splits.remove_duplicates(run)["roles"],
        },
        settings={"runs": networks, "context": _context(run, "segmentation", name)},
    )


@step("reporting.summary:of_classification", summary=SUMMARY)
def summarise_classification(run: Run, name: str) -> Arguments:
    rows = classifiers.ROWS if name == "ablation" else ("ensemble", *classifiers.variants(run))
    jobs = [
        classifiers.training(run, dataset, seed, row)
        for dataset in ingest.datasets(run)
        for row in rows
        for seed in run.settings.seeds
    ]
    return Arguments(
        inputs={"scores": [job["score"] for job in jobs], "curves": [job["curve"] for job in jobs]},
        settings={"rows": rows, "context": _context(run, "classification", name)},
    )


@step("reporting.tables:write", tex="{tree}/tables/{name}.tex", csv="{tree}/tables/{name}.csv")
def table(run: Run, name: str) -> Arguments:
    return Arguments(
        inputs={"summary": _summary(run, name)},
        settings={"name": name, "options": run.settings.tables},
    )


@step("reporting.metrics:write", metrics="{tree}/metrics.json", rounds="{tree}/plots/rounds.csv")
def metrics(run: Run) -> Arguments:
    return Arguments(inputs={"summaries": _summaries(run)})


@step(
    "reporting.segmentation_figures:draw",
    figures=lambda run: _figures("segmentation", _segmentation_figures(run)),
)
def segmentation_figures(run: Run) -> Arguments:
    seed, exports = run.first_seed, segmenters.exports(run)
    inputs = segmenters.frames(run, ingest.parts(run)) | {
        "student": segmenters.training(run, seed, exports.get("rgbd", exports["rgb"]))["model"],
        "summary": _summary(run, "segmentation"),
        "roles": splits.remove_duplicates(run)["roles"],
        "split": splits.draw_labelled(run, seed)["split"],
    }
    if splits.has_pool(run):
        inputs["depth_teacher"] = segmenters.train_depth_teacher(run, seed)["model"]
        last = segmenters.pseudo_labels(run, seed, "rgbd", run.settings.rounds)
        inputs["pseudo_labels"] = last["labels"]
    return Arguments(inputs=inputs, settings={"names": _segmentation_figures(run)})


@step(
    "reporting.classification_figures:draw",
    figures=lambda run: _figures("classification/{dataset}", _CLASSIFICATION_FIGURES),
)
def classification_figures(run: Run, dataset: str) -> Arguments:
    kept = [classifiers.train_and_keep_classifier(run, dataset, row) for row in classifiers.ROWS]
    return Arguments(
        inputs={
            "summary": _summary(run, "ablation"),
            "prepared": ingest.images(run, dataset),
            "rows": splits.split_classes(run, dataset, run.first_seed)["rows"],
            "models": [job["model"] for job in kept],
        },
        settings={"dataset": ingest.datasets(run)[dataset].name, "names": _CLASSIFICATION_FIGURES},
    )


@step("reporting.page:write", page="{tree}/report.html")
def report(run: Run) -> Arguments:
    drawn = {
        "segmentation": [segmentation_figures(run)],
        "classification": [classification_figures(run, name) for name in ingest.datasets(run)],
    }
    jobs = [job for task in run.settings.tasks for job in drawn[task]]
    pictures = [file for job in jobs for file in job.files("figures") if file.endswith(".png")]
    return Arguments(
        inputs={"summaries": _summaries(run), "figures": pictures},
        settings={"options": run.settings.tables},
        watch=[PACKAGE / "reporting" / "page.html"],
    )


def _summary(run: Run, name: str) -> File:
    is_segmentation = name.startswith("segmentation")
    summarise = summarise_segmentation if is_segmentation else summarise_classification
    return summarise(run, name)["summary"]


def _summaries(run: Run) -> list[File]:
    return [_summary(run, _TABLES[task]) for task in run.settings.tasks]


def _segmentation_figures(run: Run) -> list[str]:
    if splits.scored_parts(run):
        return ["rounds", "confusion", "examples", "duplicates", "curves"]
    return ["examples", "curves"]


def _figures(folder: str, names: list[str]) -> list[str]:
    return [f"{{tree}}/figures/{folder}/{name}.{kind}" for name in names for kind in ("png", "pdf")]


def _context(run: Run, task: Task, name: str) -> dict[str, Any]:
    """What a table records of its run. Nothing of the other task is in it."""
    is_study = name.endswith("_study")
    recorded = {"preset", "seeds", "validation", task}
    if task == "segmentation" and not is_study:
        recorded.add("rounds")
    settings = {key: value for key, value in as_json(run.settings).items() if key in recorded}
    # A table is shared with others, so it names a folder but not where that lies.
    for data in settings[task].get("datasets") or [settings[task]["data"]]:
        data["folder"] = data["folder"] and Path(data["folder"]).name
    variants = segmenters.variants(run) if task == "segmentation" else classifiers.variants(run)
    if is_study:
        settings["studies"] = getattr(run.settings.studies, task)
    return {
        "code": f"{__version__}+{package_digest()[:12]}",
        "settings": settings,
        "labels": {name: label for name, (label, _) in variants.items() if is_study},
    }
