"""Frozen features, and the rows of the ablation (Akodad et al.), solved or trained."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest
from secondsight.settings.classification import Classification, Extractor, Row
from secondsight.settings.params import validate, vary
from secondsight.workflow.plan import ingest, splits
from secondsight.workflow.plan.studies import study_rows
from secondsight.workflow.step import Arguments, File, Pattern, Run, step

ROWS: tuple[Row, ...] = ("plain", "multilayer", "covariance", "multilayer_covariance", "ensemble")
_STUDIED = {"solver", "features", "closed_form", "head", "members", "training", "learning_rates"}
_SEED = "{tree}/classification/{dataset}/seed{seed}"
_FIRST_SEED = "{tree}/classification/{dataset}/seed{first_seed}"
_MODELS = "{tree}/models/classification/{dataset}"


def check(run: Run) -> None:
    variants(run)
    for each in run.settings.classification.datasets:
        if each.unlabelled and not is_solved(run):
            raise UserError(
                f"classification.datasets: `{each.name}` has `unlabelled` images, which trained "
                "heads cannot use. Set `solver: closed_form`, or leave them out."
            )


def is_solved(run: Run, row: str = "ensemble") -> bool:
    return _settings_of(run, row).solver == "closed_form"


def rows(run: Run, dataset: str) -> tuple[str, ...]:
    """Of the ablation's table."""
    return (*ROWS, "self_trained") if ingest.unlabelled_images(run, dataset) else ROWS


def models(run: Run) -> list[File]:
    pairs = [(name, row) for name in ingest.datasets(run) for row in rows(run, name)]
    kept = [training(run, name, run.first_seed, row)["model"] for name, row in pairs]
    return list(dict.fromkeys(kept + deliverables(run)))


def deliverables(run: Run) -> list[File]:
    names = ingest.datasets(run)
    if is_solved(run):
        return [solve_final(run, name)["model"] for name in names]
    return [train_and_keep_classifier(run, name, "ensemble")["model"] for name in names]


@cache
def variants(run: Run) -> dict[str, tuple[str, Classification]]:
    """A study's rows for the other solver say so, and follow a baseline of their own."""
    own, same, other = run.settings.classification, {}, {}
    neutral = Classification(features=Extractor(backbone=own.features.backbone))
    for row, (label, alone) in study_rows(run, "classification", neutral, _STUDIED).items():
        changes, where = (
            run.settings.studies.classification[label],
            f"studies.classification.{label}",
        )
        names_solver = alone.solver == "trained" or changes.keys() & {"solver", "closed_form"}
        if not names_solver or alone.solver == own.solver:
            same[row] = label, vary(own, changes, where)
            continue
        name, baseline = alone.solver.replace("_", " ").capitalize(), _switched(own, alone.solver)
        other[f"study-{digest({'solver': alone.solver})[:8]}"] = name, baseline
        other[row] = f"{name}: {label}", vary(baseline, changes, where)
    return same | other


def training(run: Run, dataset: str, seed: int, row: str) -> dict[str, File]:
    """A row's `score` and `curve`, and its `model` if that is kept."""
    is_kept = seed == run.first_seed and row not in variants(run)
    names = ["score", "curve", *["model"] * is_kept]
    if not is_solved(run, row):
        kept, dropped = train_and_keep_classifier, train_classifier
        job = kept(run, dataset, row) if is_kept else dropped(run, dataset, seed, row)
        return {name: job[name] for name in names}
    if row in ROWS:
        job = (
            solve_and_keep_ablation(run, dataset) if is_kept else solve_ablation(run, dataset, seed)
        )
        return {name: job.files(f"{name}s")[ROWS.index(row)] for name in names}
    job = (
        solve_and_keep_self_trained(run, dataset) if is_kept else solve_row(run, dataset, seed, row)
    )
    return {name: job[f"{name}s"] for name in names}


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
    return _extraction(ingest.images(run, dataset), run.settings.classification)


@step("training.cache:extract", index="{tree}/features/classification/{dataset}/{kind}.json")
def other_classification_features(run: Run, dataset: str, kind: str) -> Arguments:
    """Of the `unlabelled` images, or by a study's recipe, which `kind` then names."""
    if kind == "unlabelled":
        return _extraction(ingest.unlabelled_images(run, dataset), run.settings.classification)
    by_recipe = {digest(_recipe(each)): each for _, each in variants(run).values()}
    return _extraction(ingest.images(run, dataset), by_recipe[kind])


def _files(folder: str, rows: Sequence[str], keep: bool = False) -> dict[str, Pattern]:
    files: dict[str, Pattern] = {
        "scores": lambda run: [f"{folder}/{row}.score.json" for row in rows],
        "curves": lambda run: [f"{folder}/{row}.curve.csv" for row in rows],
        "models": lambda run: [f"{_MODELS}/{row}.safetensors" for row in rows],
    }
    return {name: pattern for name, pattern in files.items() if keep or name != "models"}


@step("classification.solve:score_rows", **_files(_SEED, ROWS))
def solve_ablation(run: Run, dataset: str, seed: int) -> Arguments:
    inputs = _inputs(run, dataset, seed, run.settings.classification)
    return Arguments(inputs=inputs, settings={"names": ROWS})


@step("classification.solve:score_rows", **_files(_FIRST_SEED, ROWS, keep=True))
def solve_and_keep_ablation(run: Run, dataset: str) -> Arguments:
    return solve_ablation.plan(run, dataset, run.first_seed)


@step("classification.solve:score_rows", **_files(_SEED, ["{row}"]))
def solve_row(run: Run, dataset: str, seed: int, row: str) -> Arguments:
    inputs = _inputs(run, dataset, seed, _settings_of(run, row))
    if row == "self_trained":
        return _with_pool(run, dataset, inputs, {"names": [row]})
    return Arguments(inputs=inputs, settings={"names": ["ensemble"]})


@step("classification.solve:score_rows", **_files(_FIRST_SEED, ["self_trained"], keep=True))
def solve_and_keep_self_trained(run: Run, dataset: str) -> Arguments:
    return solve_row.plan(run, dataset, run.first_seed, "self_trained")


@step(
    "classification.solve:fit_final",
    score="{tree}/classification/{dataset}/final.score.json",
    model=f"{_MODELS}/final.safetensors",
)
def solve_final(run: Run, dataset: str) -> Arguments:
    inputs = _inputs(run, dataset, run.first_seed, run.settings.classification)
    return _with_pool(run, dataset, inputs, {})


@step(
    "classification.train:train",
    score="{tree}/classification/{dataset}/seed{seed}/{row}.score.json",
    curve="{tree}/classification/{dataset}/seed{seed}/{row}.curve.csv",
)
def train_classifier(run: Run, dataset: str, seed: int, row: str) -> Arguments:
    own, kind = _settings_of(run, row), _kind(row)
    return Arguments(
        inputs=_inputs(run, dataset, seed, own),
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


@step("classification.explain:gradcam", heats="{tree}/classification/{dataset}/gradcam.npz")
def explain_classifiers(run: Run, dataset: str) -> Arguments:
    return Arguments(
        inputs={
            "prepared": ingest.images(run, dataset),
            "rows": splits.split_classes(run, dataset, run.first_seed)["rows"],
            "models": [training(run, dataset, run.first_seed, row)["model"] for row in ROWS],
        }
    )


def _switched(own: Classification, solver: str) -> Classification:
    """With the other solver, and without what only the present one has."""
    shared: dict[str, Any] = {
        "datasets": True,
        "size": True,
        "features": {"backbone", "layers", "views"},
    }
    values = own.model_dump(mode="json", include=shared, exclude_unset=True)
    return validate(Classification, values | {"solver": solver})


def _recipe(own: Classification) -> dict[str, Any]:
    chosen = own.features
    recipe = {
        "taps": {"backbone": chosen.backbone, "size": [own.size] * 2, "layers": chosen.layers},
        "views": chosen.views,
    }
    if own.solver == "trained":
        return recipe | {"grid": [chosen.grid] * 2}
    pooling = own.closed_form.channels, own.closed_form.iterations
    return recipe | {"grid": [1, 1], "pooling": pooling}


def _extraction(store: File | None, own: Classification) -> Arguments:
    return Arguments(inputs={"prepared": store}, settings={"recipe": _recipe(own)})


def _inputs(run: Run, dataset: str, seed: int, own: Classification) -> dict[str, File]:
    features = classification_features(run, dataset)
    if _recipe(own) != _recipe(run.settings.classification):
        features = other_classification_features(run, dataset, digest(_recipe(own)))
    return {
        "prepared": ingest.images(run, dataset),
        "features": features["index"],
        "rows": splits.split_classes(run, dataset, seed)["rows"],
    }


def _with_pool(
    run: Run, dataset: str, inputs: dict[str, File], settings: dict[str, Any]
) -> Arguments:
    if not ingest.unlabelled_images(run, dataset):
        return Arguments(inputs=inputs, settings=settings)
    pool = other_classification_features(run, dataset, "unlabelled")["index"]
    rounds = run.settings.classification.closed_form.rounds
    return Arguments(inputs=inputs | {"unlabelled": pool}, settings=settings | {"rounds": rounds})


def _settings_of(run: Run, row: str) -> Classification:
    return variants(run)[row][1] if row in variants(run) else run.settings.classification


def _kind(row: str) -> Row:
    return cast(Row, row) if row in ROWS else "ensemble"
