"""Which images are scored, which are labelled, and which are removed as copies."""

from functools import cache

from secondsight.data.sources import catalogue
from secondsight.workflow.plan import ingest
from secondsight.workflow.step import Arguments, Run, step

_FEWEST_TO_HOLD_OUT = 5


def training_parts(run: Run) -> list[str]:
    return [part for part in ingest.parts(run) if part != "test"]


def scored_parts(run: Run) -> list[str]:
    """The part whose frames are scored, if any. Of `train`, those are the held-out ones."""
    if "test" in ingest.parts(run) and not run.settings.validation:
        return ["test"]
    return ["train"] if run.settings.validation or _holdout(run) else []


def scores_sensor(run: Run) -> bool:
    """Whether the scored frames have the sensor, without which only RGB models can be scored."""
    return any(ingest.has_sensor(run, part) for part in scored_parts(run))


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
            "holdout": _holdout(run),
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
    return Arguments(
        inputs={
            "prepared": ingest.images(run, dataset),
            "unlabelled": ingest.unlabelled_images(run, dataset),
        }
    )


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


@cache
def _holdout(run: Run) -> float:
    """The share of the labelled frames that stands in for a missing test part."""
    segmentation = run.settings.segmentation
    if not segmentation.data.folder or "test" in ingest.parts(run):
        return 0
    # Imported here, because they bring the file readers.
    from secondsight.data.sources.folders import SetReader
    from secondsight.data.sources.labelled import SegmentationSet

    dataset = SegmentationSet(segmentation.data, [])
    frames = len(dataset.parts.get("train", []))
    if frames < _FEWEST_TO_HOLD_OUT:  # a few large images may still be many tiles
        frames = SetReader(dataset, segmentation.size).most_items("train")
    return segmentation.holdout if frames >= _FEWEST_TO_HOLD_OUT else 0
