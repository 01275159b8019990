"""Who teaches whom, and which frames each job may read.

An arm is a line of networks, each the next one's teacher: `rgb`, `rgbd`, `paper` (the sensor by
the paper's recipe), a study's row, or `depth` (the sensor alone, which only starts AdapNet++).
"""

import math
from functools import cache
from typing import Any

from secondsight.runtime.errors import UserError
from secondsight.settings.segmentation import Segmentation
from secondsight.workflow.plan import ingest, splits
from secondsight.workflow.plan.studies import study_rows
from secondsight.workflow.step import Arguments, File, Job, Run, step

SEED = "{tree}/segmentation/seed{seed}"
ROUND = SEED + "/{arm}/round{round}"
_PATCH = 14
_STUDIED = {"recipe", "pseudo_labels", "student", "noise", "loss"}


def check(run: Run) -> None:
    segmentation = run.settings.segmentation
    if segmentation.network.kind == "light" and any(side % _PATCH for side in segmentation.size):
        raise UserError(f"segmentation.size: each side must be a multiple of {_PATCH}.")
    if segmentation.student.labelled_depth == "measured" and not ingest.has_sensor(run, "train"):
        raise UserError("student.labelled_depth: `measured` needs the sensor's files in train.")
    variants(run)


def networks(run: Run) -> list[str]:
    """The segmenters of the table, each as `<arm>/round<n>`. Round 0 is supervised."""
    rounds = range(1, run.settings.rounds + 1 if splits.has_pool(run) else 1)
    with_sensor = [0] * ingest.has_sensor(run, "train") + [*rounds] * learns_sensor(run)
    return [f"rgb/round{n}" for n in (0, *rounds)] + [f"rgbd/round{n}" for n in with_sensor]


def learns_sensor(run: Run) -> bool:
    """Whether there is a pool with the sensor."""
    return any(ingest.has_sensor(run, part) for part in _pool_parts(run))


def exports(run: Run) -> dict[str, str]:
    """A name under models/ → the network that it holds."""
    found = {name.partition("/")[0]: name for name in networks(run)}
    if splits.has_pool(run):
        found["rgb_teacher"] = "rgb/round0"
    return found | ({"depth_teacher": "depth_teacher"} if learns_sensor(run) else {})


def models(run: Run) -> list[File]:
    return [export_segmenter(run, name)["model"] for name in exports(run)]


def deliverables(run: Run) -> list[File]:
    return [export_segmenter(run, _best_arm(run))["model"]]


def fast(run: Run) -> list[File]:
    if "segmentation" not in run.settings.tasks or not splits.has_pool(run):
        raise UserError("The fast student needs segmentation data with an unlabelled pool.")
    scored = [score_segmenter(run, run.first_seed, "fast")["result"]]
    return [export_segmenter(run, "fast")["model"], *scored * bool(splits.scored_parts(run))]


@cache
def variants(run: Run) -> dict[str, tuple[str, Segmentation]]:
    rows = study_rows(run, "segmentation", run.settings.segmentation, _STUDIED)
    return {
        name: (label, varied)
        for name, (label, varied) in rows.items()
        if ingest.has_sensor(run, "train") or varied.student.labelled_depth != "measured"
    }


def training(run: Run, seed: int, network: str) -> Job:
    """The job that trains a network. Its outputs are `model` and `curve`."""
    if network in ("depth_teacher", "fast"):
        return (train_fast if network == "fast" else train_depth_teacher)(run, seed)
    arm, _, round = network.partition("/round")
    if round == "0":
        return train_supervised(run, seed, arm)
    return train_student(run, seed, arm, int(round))


@step("segmentation.features:extract", index="{tree}/features/segmentation/{part}{of}.json")
def segmentation_features(run: Run, part: str, of: str) -> Arguments:
    """`of` is empty for the images, `.sensor` for its pictures, or `.fast` for the fast student."""
    segmentation = run.settings.segmentation
    backbone, grid = segmentation.network.backbone, [side / _PATCH for side in segmentation.size]
    if of == ".fast":
        scale = min(1, math.sqrt(segmentation.fast.patches / math.prod(grid)))
        backbone, grid = segmentation.fast.backbone, [side * scale for side in grid]
    grid = [max(2, round(side)) for side in grid]
    is_mirrored = segmentation.network.mirrored and part != "test"
    recipe = {
        "taps": {"backbone": backbone, "size": [_PATCH * side for side in grid], "layers": [-1]},
        "views": ["upright", "mirrored"] if is_mirrored else ["upright"],
        "grid": grid,
    }
    return Arguments(
        inputs={"prepared": ingest.frames(run, part)},
        settings={"kind": "sensor" if of == ".sensor" else "rgb", "recipe": recipe},
    )


@step(
    "segmentation.train:train_supervised",
    model=SEED + "/{arm}/round0.safetensors",
    curve=SEED + "/{arm}/round0.curve.csv",
)
def train_supervised(run: Run, seed: int, arm: str) -> Arguments:
    own = _settings_of(run, arm)
    inputs = _frames(run, ["train"], arm) | {"split": splits.draw_labelled(run, seed)["split"]}
    return Arguments(
        inputs=inputs | {"start_from": _unimodal(run, seed, 0) if arm == "rgbd" else []},
        settings={"arm": arm, "schedule": own.supervised} | _learning(own, seed),
    )


@step(
    "segmentation.train:train_depth_teacher",
    model=SEED + "/depth_teacher.safetensors",
    curve=SEED + "/depth_teacher.curve.csv",
)
def train_depth_teacher(run: Run, seed: int) -> Arguments:
    own = run.settings.segmentation
    return Arguments(
        inputs=_training_data(run, seed, "rgb") | {"sensor_features": None},
        settings={
            "setup": _learning(own, seed)["setup"],
            "schedule": own.depth_teacher,
            "colour_jitter": own.noise.colour,
        },
    )


@step("segmentation.pseudo:estimate_depth", estimates=SEED + "/pseudo_depth.h5")
def pseudo_depth(run: Run, seed: int) -> Arguments:
    teacher = train_depth_teacher(run, seed)["model"]
    return Arguments(
        inputs=_training_data(run, seed, "rgb") | {"sensor_features": None, "teacher": teacher}
    )


@step("segmentation.pseudo:label_pool", labels=ROUND + ".labels.h5", views=ROUND + ".views.json")
def pseudo_labels(run: Run, seed: int, arm: str, round: int) -> Arguments:
    selection = _settings_of(run, arm).pseudo_labels
    inputs = _training_data(run, seed, arm) | {"teacher": _teacher(run, seed, arm, round)}
    if round > 1:
        inputs["earlier"] = pseudo_labels(run, seed, arm, round - 1)["labels"]
    intrinsics = run.settings.segmentation.data.intrinsics
    return Arguments(
        inputs=inputs,
        settings={"selection": selection, "seed": seed, "round": round, "intrinsics": intrinsics},
    )


@step("segmentation.train:train_student", model=ROUND + ".safetensors", curve=ROUND + ".curve.csv")
def train_student(run: Run, seed: int, arm: str, round: int) -> Arguments:
    own = _settings_of(run, arm)
    inputs = _training_data(run, seed, arm) | {"start_from": []}
    if own.student.warm_start and arm != "depth":
        fused = _unimodal(run, seed, 1) if arm != "rgb" and round == 1 else []
        inputs["start_from"] = fused or [_teacher(run, seed, arm, round)]
    shares_labels = arm == "depth" or (
        arm != "rgb"
        and round == 1
        and pseudo_labels(run, seed, arm, 1).arguments
        == pseudo_labels(run, seed, "rgbd", 1).arguments
    )
    inputs["pseudo_labels"] = pseudo_labels(run, seed, "rgbd" if shares_labels else arm, round)[
        "labels"
    ]
    if own.student.labelled_depth == "estimated":
        inputs["pseudo_depth"] = pseudo_depth(run, seed)["estimates"]
    reads = arm if arm in ("rgb", "depth") else "rgbd"
    return Arguments(
        inputs=inputs,
        settings={"arm": reads, "schedule": own.student} | _learning(own, seed, round),
    )


@step(
    "segmentation.train:train_student",
    model=SEED + "/fast.safetensors",
    curve=SEED + "/fast.curve.csv",
)
def train_fast(run: Run, seed: int) -> Arguments:
    """The last student labels the pool once more, for a head on a small backbone."""
    arm, round = "rgbd" if learns_sensor(run) else "rgb", run.settings.rounds + 1
    own = _settings_of(run, arm)
    network = {"backbone": own.fast.backbone, "width": own.network.width}
    changes = {"steps": own.fast.steps, "labelled_depth": "blank"}
    learning = _learning(own, seed, round)
    learning["setup"]["network"] = network
    return Arguments(
        inputs=_training_data(run, seed, "fast")
        | {"pseudo_labels": pseudo_labels(run, seed, arm, round)["labels"], "start_from": []},
        settings={"arm": arm, "schedule": own.student.model_copy(update=changes)} | learning,
    )


@step("segmentation.evaluate:score", result=SEED + "/{network}.score.json")
def score_segmenter(run: Run, seed: int, network: str) -> Arguments:
    arm = "rgb" if network == "depth_teacher" else network.partition("/")[0]
    return Arguments(
        inputs=_frames(run, splits.scored_parts(run), arm)
        | {
            "roles": splits.remove_duplicates(run)["roles"],
            "model": training(run, seed, network)["model"],
        },
        settings={"smoothing": run.settings.segmentation.prediction_smoothing},
    )


@step(
    "segmentation.review:review",
    samples="{tree}/segmentation/samples.npz",
    to_label="{tree}/segmentation/to_label.csv",
)
def review_frames(run: Run) -> Arguments:
    seed, last = run.first_seed, exports(run)
    inputs = _frames(run, ingest.parts(run), _best_arm(run)) | {
        "roles": splits.remove_duplicates(run)["roles"],
        "split": splits.draw_labelled(run, seed)["split"],
        "models": [
            training(run, seed, last[arm])["model"] for arm in ("rgb", "rgbd") if arm in last
        ],
    }
    if splits.has_pool(run):
        arm = "rgbd" if learns_sensor(run) else "rgb"
        inputs["pseudo_labels"] = pseudo_labels(run, seed, arm, run.settings.rounds)["labels"]
    return Arguments(
        inputs=inputs, settings={"smoothing": run.settings.segmentation.prediction_smoothing}
    )


@step("segmentation.export:export", model="{tree}/models/segmentation/{name}.safetensors")
def export_segmenter(run: Run, name: str) -> Arguments:
    trained = training(run, run.first_seed, exports(run).get(name, name))["model"]
    smoothing = run.settings.segmentation.prediction_smoothing
    return Arguments(inputs={"trained": trained}, settings={"smoothing": smoothing})


@cache
def _settings_of(run: Run, arm: str) -> Segmentation:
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


def _frames(
    run: Run, parts: list[str], arm: str, measured: list[str] | None = None
) -> dict[str, Any]:
    """The stores of these parts with their features, and the sensor's for the `measured` ones."""
    own, of = _settings_of(run, arm), ".fast" if arm == "fast" else ""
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


def _training_data(run: Run, seed: int, arm: str) -> dict[str, Any]:
    """No training job is given the test frames."""
    parts = splits.training_parts(run)
    is_measured = _settings_of(run, arm).student.labelled_depth == "measured"
    split = splits.draw_labelled(run, seed)["split"]
    return _frames(run, parts, arm, parts if is_measured else _pool_parts(run)) | {"split": split}


def _pool_parts(run: Run) -> list[str]:
    hides_labels = run.settings.segmentation.data.labelled_fraction < 1
    return [part for part in splits.training_parts(run) if part != "train" or hides_labels]


def _best_arm(run: Run) -> str:
    return "rgbd" if "rgbd" in exports(run) else "rgb"


def _teacher(run: Run, seed: int, arm: str, round: int) -> File:
    """The RGB teacher starts every arm. After that, an arm's student is its next teacher."""
    return training(run, seed, f"{arm if round > 1 else 'rgb'}/round{round - 1}")["model"]


def _unimodal(run: Run, seed: int, round: int) -> list[File]:
    """The networks that SSMA starts from."""
    if run.settings.segmentation.network.kind != "adapnet":
        return []
    return [training(run, seed, name)["model"] for name in (f"depth/round{round}", "rgb/round0")]


def _learning(own: Segmentation, seed: int, round: int = 0) -> dict[str, Any]:
    setup = {
        "network": own.network,
        "intrinsics": own.data.intrinsics,
        "seed": seed,
        "round": round,
    }
    return {"setup": setup, "noise": own.noise, "loss": own.loss}
