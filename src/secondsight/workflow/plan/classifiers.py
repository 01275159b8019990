"""Frozen maps, and the five rows of the ablation (Akodad et al.)."""

from functools import cache
from typing import cast

from secondsight.settings.classification import Classification, Row
from secondsight.workflow.plan import ingest, splits
from secondsight.workflow.plan.studies import study_rows
from secondsight.workflow.step import Arguments, File, Job, Run, step

ROWS: tuple[Row, ...] = ("plain", "multilayer", "covariance", "multilayer_covariance", "ensemble")
_STUDIED = {"head", "members", "training", "learning_rates"}


def check(run: Run) -> None:
    variants(run)


def models(run: Run, rows: tuple[Row, ...] = ROWS) -> list[File]:
    names = ingest.datasets(run)
    return [train_and_keep_classifier(run, name, row)["model"] for name in names for row in rows]


def deliverables(run: Run) -> list[File]:
    return models(run, ("ensemble",))


@cache
def variants(run: Run) -> dict[str, tuple[str, Classification]]:
    return study_rows(run, "classification", run.settings.classification, _STUDIED)


def training(run: Run, dataset: str, seed: int, row: str) -> Job:
    """The job that trains and scores a row. Its outputs are `score` and `curve`."""
    if seed == run.first_seed and row in ROWS:
        return train_and_keep_classifier(run, dataset, row)
    return train_classifier(run, dataset, seed, row)


def memory_mb(run: Run, row: str) -> int:
    settings = _settings_of(run, row)
    head = settings.head
    inputs = head.channels * (head.channels + 1) // 2
    if row in ("plain", "multilayer"):
        inputs = 1280 * (settings.features.grid // 2) ** 2 + head.hidden
    weights = inputs * head.hidden * (settings.members.count if _kind(row) == "ensemble" else 1)
    return 2000 + 6 * weights // 10**6


@step("training.cache:extract", index="{tree}/features/classification/{dataset}.json")
def classification_features(run: Run, dataset: str) -> Arguments:
    size, chosen = run.settings.classification.size, run.settings.classification.features
    recipe = {
        "taps": {"backbone": chosen.backbone, "size": [size, size], "layers": chosen.layers},
        "views": chosen.views,
        "grid": [chosen.grid] * 2,
    }
    return Arguments(inputs={"prepared": ingest.images(run, dataset)}, settings={"recipe": recipe})


@step(
    "classification.train:train",
    score="{tree}/classification/{dataset}/seed{seed}/{row}.score.json",
    curve="{tree}/classification/{dataset}/seed{seed}/{row}.curve.csv",
)
def train_classifier(run: Run, dataset: str, seed: int, row: str) -> Arguments:
    own, kind = _settings_of(run, row), _kind(row)
    return Arguments(
        inputs={
            "prepared": ingest.images(run, dataset),
            "features": classification_features(run, dataset)["index"],
            "rows": splits.split_classes(run, dataset, seed)["rows"],
        },
        settings={
            "row": kind,
            "head": own.head,
            # Only an ensemble has members, so changing them retrains no other row.
            "members": own.members if kind == "ensemble" else None,
            "training": own.training,
            "learning_rate": getattr(own.learning_rates, kind),
            "seed": seed,
        },
    )


@step(
    "classification.train:train",
    score="{tree}/classification/{dataset}/seed{first_seed}/{row}.score.json",
    curve="{tree}/classification/{dataset}/seed{first_seed}/{row}.curve.csv",
    model="{tree}/models/classification/{dataset}/{row}.safetensors",
)
def train_and_keep_classifier(run: Run, dataset: str, row: str) -> Arguments:
    return train_classifier.plan(run, dataset, run.first_seed, row)


def _settings_of(run: Run, row: str) -> Classification:
    return variants(run)[row][1] if row in variants(run) else run.settings.classification


def _kind(row: str) -> Row:
    return cast(Row, row) if row in ROWS else "ensemble"
