"""Which images are scored, which are labelled, and which are removed as copies."""

from secondsight.data.sources import catalogue
from secondsight.workflow.plan import ingest
from secondsight.workflow.step import Arguments, Run, step


def training_parts(run: Run) -> list[str]:
    return [part for part in ingest.parts(run) if part != "test"]


def scored_parts(run: Run) -> list[str]:
    """The part whose frames are scored, if any. Of `train`, those are the held-out ones."""
    if "test" in ingest.parts(run) and not run.settings.validation:
        return ["test"]
    return ["train"] if run.settings.validation else []


def has_pool(run: Run) -> bool:
    """Whether there are frames to pseudo-label."""
    hides_labels = run.settings.segmentation.data.labelled_fraction < 1
    return hides_labels or "unlabelled" in ingest.parts(run)


@step(
    "segmentation.duplicates:assign_roles",
    roles="{tree}/segmentation/roles.json",
    removed="{tree}/segmentation/duplicates.csv",
)
def remove_duplicates(run: Run) -> Arguments:
    segmentation = run.settings.segmentation
    return Arguments(
        inputs={"stores": [ingest.frames(run, part) for part in ingest.parts(run)]},
        settings={
            "duplicates": segmentation.duplicates,
            "validation": run.settings.validation,
            "holdout": 0,
            "pool_from_train": segmentation.data.labelled_fraction < 1,
        },
    )


@step("segmentation.roles:draw_labelled", split="{tree}/segmentation/seed{seed}/split.json")
def draw_labelled(run: Run, seed: int) -> Arguments:
    fraction = run.settings.segmentation.data.labelled_fraction
    return Arguments(
        inputs={
            "stores": [ingest.frames(run, part) for part in training_parts(run)],
            "roles": remove_duplicates(run)["roles"],
        },
        settings={"labelled_fraction": fraction, "seed": seed},
    )


@step("classification.groups:find_groups", groups="{tree}/classification/{dataset}/groups.json")
def group_duplicates(run: Run, dataset: str) -> Arguments:
    return Arguments(inputs={"prepared": ingest.images(run, dataset)})


@step("classification.split:split", rows="{tree}/classification/{dataset}/seed{seed}/split.json")
def split_classes(run: Run, dataset: str, seed: int) -> Arguments:
    chosen = ingest.datasets(run)[dataset]
    usual = 0.8 if chosen.folder else catalogue.IMAGE_SETS[chosen.name].train_fraction
    return Arguments(
        inputs={
            "prepared": ingest.images(run, dataset),
            "groups": group_duplicates(run, dataset)["groups"],
        },
        settings={
            "train_fraction": chosen.train_fraction or usual,
            "validation": run.settings.validation,
            "seed": seed,
        },
    )
