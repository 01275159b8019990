"""The runs behind each table, and the figures. No job here runs a network."""

from pathlib import Path
from typing import Any

from secondsight import __version__
from secondsight.runtime.code import PACKAGE, package_digest
from secondsight.runtime.errors import UserError
from secondsight.runtime.serialisation import as_json
from secondsight.settings.run import Task
from secondsight.workflow.plan import arms, classifiers, ingest, segmenters, splits
from secondsight.workflow.step import Arguments, File, Job, Run, step

SUMMARY = "{tree}/summaries/{name}.json"
SCORES = "{tree}/scores/{name}.csv"
_TABLES = {"segmentation": "segmentation", "classification": "ablation"}


def main_table(run: Run, task: Task) -> File:
    return table(run, _TABLES[task])["tex"]


def study_tables(run: Run) -> list[File]:
    tasks = [task for task in run.settings.tasks if task == "classification" or _can_compare(run)]
    return [table(run, f"{task}_study")["tex"] for task in tasks]


def evidence(run: Run) -> list[File]:
    if "segmentation" not in run.settings.tasks or not _can_compare(run):
        raise UserError(
            "evidence needs segmentation data with an unlabelled pool and scored frames, both "
            "with the sensor."
        )
    return [table(run, "evidence")["tex"]]


def pages(run: Run) -> list[File]:
    """What the default target makes besides each paper's table and models."""
    is_scored = "segmentation" in run.settings.tasks and splits.scored_parts(run)
    by_iou = [table(run, "segmentation_iou")["tex"]] if is_scored else []
    return [*by_iou, metrics(run)["metrics"], report(run)["page"]]


@step("reporting.gather:segmentation", summary=SUMMARY, scores=SCORES)
def summarise_segmentation(run: Run, name: str) -> Arguments:
    networks = _networks(run, name)
    records = [_score(run, seed, network) for network in networks for seed in run.settings.seeds]
    seeds = run.settings.seeds if segmenters.learns_sensor(run) else []
    return Arguments(
        inputs={
            "records": [file for file in records if file],
            "curves": [
                segmenters.training(run, run.first_seed, each)["curve"] for each in networks
            ],
            "views": [segmenters.pseudo_labels(run, seed, "rgbd", 1)["views"] for seed in seeds],
            "split": splits.draw_labelled(run, run.first_seed)["split"],
            "roles": splits.remove_duplicates(run)["roles"],
        },
        settings={"runs": networks, "context": _context(run, "segmentation", name)},
    )


@step("reporting.gather:classification", summary=SUMMARY, scores=SCORES)
def summarise_classification(run: Run, name: str) -> Arguments:
    records, curves = [], []
    for dataset in ingest.datasets(run):
        studied = ("ensemble", *classifiers.variants(run))
        for row in classifiers.rows(run, dataset) if name == "ablation" else studied:
            jobs = [classifiers.training(run, dataset, seed, row) for seed in run.settings.seeds]
            records += [job["score"] for job in jobs]
            curves.append(jobs[0]["curve"])
        if name == "ablation" and classifiers.is_solved(run):
            records.append(classifiers.solve_final(run, dataset)["score"])
    return Arguments(
        inputs={"records": records, "curves": curves},
        settings={
            "datasets": {folder: each.name for folder, each in ingest.datasets(run).items()},
            "context": _context(run, "classification", name),
        },
    )


@step(
    "reporting.tables:write",
    tex="{tree}/tables/{name}.tex",
    csv="{tree}/tables/{name}.csv",
    text="{tree}/tables/{name}.txt",
)
def table(run: Run, name: str) -> Arguments:
    return Arguments(
        inputs=_summary(run, name.removesuffix("_iou")),
        settings={"name": name, "options": run.settings.tables},
    )


@step("reporting.metrics:write", metrics="{tree}/metrics.json", rounds="{tree}/plots/rounds.csv")
def metrics(run: Run) -> Arguments:
    return Arguments(inputs=_summaries(run))


@step(
    "reporting.segmentation_figures:draw",
    figures=lambda run: _figures("segmentation", _segmentation_figures(run)),
)
def segmentation_figures(run: Run) -> Arguments:
    return Arguments(
        inputs=_summary(run, "segmentation")
        | {
            "samples": segmenters.review_frames(run)["samples"],
            "stores": [ingest.frames(run, part) for part in ingest.parts(run)],
            "roles": splits.remove_duplicates(run)["roles"],
        },
        settings={"names": _segmentation_figures(run)},
    )


@step(
    "reporting.classification_figures:draw",
    figures=lambda run: _figures("classification/{dataset}", _classification_figures(run)),
    lists=lambda run: [f"{{tree}}/classification/{{dataset}}/{name}.csv" for name in _lists(run)],
)
def classification_figures(run: Run, dataset: str) -> Arguments:
    heats = classifiers.explain_classifiers(run, dataset)["heats"]
    pictures = {"prepared": ingest.images(run, dataset), "gradcam": heats}
    return Arguments(
        inputs=_summary(run, "ablation") | pictures,
        settings={
            "dataset": ingest.datasets(run)[dataset].name,
            "names": _classification_figures(run),
        },
    )


@step("reporting.page:write", page="{tree}/report.html")
def report(run: Run) -> Arguments:
    jobs: list[Job] = []
    for task in run.settings.tasks:
        if task == "segmentation":
            jobs.append(segmentation_figures(run))
        else:
            jobs += [classification_figures(run, name) for name in ingest.datasets(run)]
    pictures = [file for job in jobs for file in job.files("figures") if file.endswith(".png")]
    has_pool = "segmentation" in run.settings.tasks and splits.has_pool(run)
    to_label = segmenters.review_frames(run)["to_label"] if has_pool else None
    return Arguments(
        inputs=_summaries(run) | {"figures": pictures, "to_label": to_label},
        settings={"options": run.settings.tables},
        watch=[PACKAGE / "reporting" / "page.html"],
    )


def _score(run: Run, seed: int, network: str) -> File | None:
    is_scored = (
        splits.scored_parts(run) if network.startswith("rgb/") else splits.scores_sensor(run)
    )
    return segmenters.score_segmenter(run, seed, network)["result"] if is_scored else None


def _lists(run: Run) -> list[str]:
    return ["wrong", "doubtful"] if classifiers.is_solved(run) else ["wrong"]


def _networks(run: Run, name: str) -> list[str]:
    last = f"round{run.settings.rounds}"
    if name == "evidence":
        supervised = [each for each in segmenters.networks(run) if each.endswith("round0")]
        return [*supervised, f"rgb/{last}", f"paper/{last}", f"rgbd/{last}"]
    if name == "segmentation":
        return segmenters.networks(run) + ["depth_teacher"] * segmenters.learns_sensor(run)
    variants = [f"{arm}/round1" for arm in arms.variants(run)]
    return ["rgb/round0", "rgbd/round1", *variants, "depth_teacher"]


def _can_compare(run: Run) -> bool:
    """Whether a student with the sensor is trained and scored."""
    return segmenters.learns_sensor(run) and splits.scores_sensor(run)


def _summary(run: Run, name: str) -> dict[str, Any]:
    is_classification = name in ("ablation", "classification_study")
    job = (summarise_classification if is_classification else summarise_segmentation)(run, name)
    return {"summary": job["summary"], "scores": job["scores"]}


def _summaries(run: Run) -> dict[str, Any]:
    found = [_summary(run, _TABLES[task]) for task in run.settings.tasks]
    return {
        "summaries": [each["summary"] for each in found],
        "scores": [each["scores"] for each in found],
    }


def _segmentation_figures(run: Run) -> list[str]:
    is_scored = bool(splits.scored_parts(run))
    has_both = any(name.startswith("rgbd") for name in segmenters.networks(run))
    wanted = {
        "rounds": is_scored,
        "confusion": is_scored,
        "examples": True,
        "disputed": has_both,
        "duplicates": is_scored,
        "curves": True,
    }
    return [name for name in wanted if wanted[name]]


def _classification_figures(run: Run) -> list[str]:
    return ["confusion", *_lists(run), "gradcam", "curves"]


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
    variants = arms.variants(run) if task == "segmentation" else classifiers.variants(run)
    if is_study:
        settings["studies"] = getattr(run.settings.studies, task)
    return {
        "code": f"{__version__}+{package_digest()[:12]}",
        "settings": settings,
        "labels": {name: label for name, (label, _) in variants.items() if is_study},
    }
