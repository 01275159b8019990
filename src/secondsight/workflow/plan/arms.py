"""What each line of segmenters may use: its settings, and the frames and features that it reads.

An arm is a line of networks, each the next one's teacher: `rgb`, `rgbd`, `paper` (the sensor by
the paper's recipe), a study's row, or `depth` (the sensor alone, which only starts AdapNet++).
"""

import math
from functools import cache
from typing import Any

from secondsight.settings.segmentation import Segmentation
from secondsight.workflow.plan import ingest, splits
from secondsight.workflow.plan.studies import study_rows
from secondsight.workflow.step import Arguments, Run, step

PATCH = 14
_STUDIED = {"recipe", "pseudo_labels", "student", "noise", "loss"}


@cache
def variants(run: Run) -> dict[str, tuple[str, Segmentation]]:
    rows = study_rows(run, "segmentation", run.settings.segmentation, _STUDIED)
    return {
        name: (label, varied)
        for name, (label, varied) in rows.items()
        if ingest.has_sensor(run, "train") or varied.student.labelled_depth != "measured"
    }


@cache
def settings_of(run: Run, arm: str) -> Segmentation:
    """With the recipe spelt out, and without whatever this arm must not use."""
    own = variants(run)[arm][1] if arm in variants(run) else run.settings.segmentation
    is_papers = arm == "paper" or own.recipe == "paper" or not own.network.frozen
    changes: dict[str, dict[str, Any]] = {
        "student": {
            "labelled_depth": own.student.labelled_depth or ("estimated" if is_papers else "blank")
        },
        "pseudo_labels": {},
        "noise": {},
    }
    # Depth is geometry. A backbone that knows photographs finds little in a picture of it.
    if is_papers or arm == "rgb" or own.data.modality == "depth":
        changes["student"]["sensor_features"] = False
    if is_papers or arm == "rgb":
        changes["pseudo_labels"]["views"], changes["noise"]["colour_dropout"] = [], 0
    if is_papers:
        changes["pseudo_labels"]["keep_shares"] = False
    if arm == "rgb":  # the baseline without the sensor
        changes["student"]["labelled_depth"] = "blank"
        changes["pseudo_labels"]["depth_smoothing"] = 0
    varied = {key: getattr(own, key).model_copy(update=each) for key, each in changes.items()}
    return own.model_copy(update=varied)


@step("segmentation.features:extract", index="{tree}/features/segmentation/{part}{of}.json")
def segmentation_features(run: Run, part: str, of: str) -> Arguments:
    """`of` is empty for the images, `.sensor` for its pictures, or `.fast` for the fast student."""
    segmentation = run.settings.segmentation
    backbone, grid = segmentation.network.backbone, [side / PATCH for side in segmentation.size]
    if of == ".fast":
        scale = min(1, math.sqrt(segmentation.fast.patches / math.prod(grid)))
        backbone, grid = segmentation.fast.backbone, [side * scale for side in grid]
    grid = [max(2, round(side)) for side in grid]
    is_mirrored = segmentation.network.mirrored and part != "test"
    recipe = {
        "taps": {"backbone": backbone, "size": [PATCH * side for side in grid], "layers": [-1]},
        "views": ["upright", "mirrored"] if is_mirrored else ["upright"],
        "grid": grid,
    }
    return Arguments(
        inputs={"prepared": ingest.frames(run, part)},
        settings={"kind": "sensor" if of == ".sensor" else "rgb", "recipe": recipe},
    )


def frames(
    run: Run, parts: list[str], arm: str, measured: list[str] | None = None
) -> dict[str, Any]:
    """The stores of these parts with their features, and the sensor's for the `measured` ones."""
    own, of = settings_of(run, arm), ".fast" if arm == "fast" else ""
    pictured = parts if measured is None else measured
    if of or not own.student.sensor_features:
        pictured = []
    return {
        "stores": [ingest.frames(run, part) for part in parts],
        "features": [
            segmentation_features(run, part, of)["index"]
            for part in parts
            if of or own.network.frozen
        ],
        "sensor_features": [
            segmentation_features(run, part, ".sensor")["index"]
            for part in pictured
            if ingest.has_sensor(run, part)
        ],
    }


def training_data(run: Run, seed: int, arm: str) -> dict[str, Any]:
    """No training job is given the test frames."""
    parts = splits.training_parts(run)
    is_measured = settings_of(run, arm).student.labelled_depth == "measured"
    split = splits.draw_labelled(run, seed)["split"]
    return frames(run, parts, arm, parts if is_measured else pool_parts(run)) | {"split": split}


def pool_parts(run: Run) -> list[str]:
    hides_labels = run.settings.segmentation.data.labelled_fraction < 1
    return [part for part in splits.training_parts(run) if part != "train" or hides_labels]
