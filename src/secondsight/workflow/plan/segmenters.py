"""Who teaches whom, and which frames each job may read (Burnel et al.)."""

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
_STUDIED = {"pseudo_labels", "student", "noise", "loss"}


def check(run: Run) -> None:
    segmentation = run.settings.segmentation
    if segmentation.network.kind == "light" and any(side % _PATCH for side in segmentation.size):
        raise UserError(f"segmentation.size: each side must be a multiple of {_PATCH}.")
    variants(run)


def networks(run: Run) -> list[str]:
    """The segmenters of the table, each as `<arm>/round<n>`. Round 0 is supervised."""
    rounds = range(run.settings.rounds + 1 if splits.has_pool(run) else 1)
    names = [f"{arm}/round{number}" for arm in ("rgb", "rgbd") for number in rounds]
    return [name for name in names if name != "rgbd/round0" or ingest.has_train_sensor(run)]


def exports(run: Run) -> dict[str, str]:
    """A name under models/ → the network that it holds."""
    if not splits.has_pool(run):
        return {name.partition("/")[0]: name for name in networks(run)}
    last = {arm: f"{arm}/round{run.settings.rounds}" for arm in ("rgb", "rgbd")}
    return last | {"rgb_teacher": "rgb/round0", "depth_teacher": "depth_teacher"}


def models(run: Run) -> list[File]:
    return [export_segmenter(run, name)["models"] for name in exports(run)]


def deliverables(run: Run) -> list[File]:
    return [export_segmenter(run, "rgbd" if "rgbd" in exports(run) else "rgb")["models"]]


@cache
def variants(run: Run) -> dict[str, tuple[str, Segmentation]]:
    rows = study_rows(run, "segmentation", run.settings.segmentation, _STUDIED)
    return {
        name: (label, varied)
        for name, (label, varied) in rows.items()
        if ingest.has_train_sensor(run) or varied.student.labelled_depth != "measured"
    }


def training(run: Run, seed: int, network: str) -> Job:
    """The job that trains a network. Its outputs are `model` and `curve`."""
    if network == "depth_teacher":
        return train_depth_teacher(run, seed)
    arm, _, round = network.partition("/round")
    if round == "0":
        return train_supervised(run, seed, arm)
    return train_student(run, seed, arm, int(round))


def frames(run: Run, parts: list[str]) -> dict[str, Any]:
    """The stores of these parts, with their features if the backbone is frozen."""
    frozen = run.settings.segmentation.network.frozen
    return {
        "stores": [ingest.frames(run, part) for part in parts],
        "features": [segmentation_features(run, part)["index"] for part in parts if frozen],
    }


@step("training.cache:extract", index="{tree}/features/segmentation/{part}.json")
def segmentation_features(run: Run, part: str) -> Arguments:
    size, network = run.settings.segmentation.size, run.settings.segmentation.network
    recipe = {
        "taps": {"backbone": network.backbone, "size": size, "layers": [-1]},
        "views": ["upright"] if part == "test" else ["upright", "mirrored"],
        "grid": [side // _PATCH for side in size],
    }
    return Arguments(inputs={"prepared": ingest.frames(run, part)}, settings={"recipe": recipe})


@step(
    "segmentation.train:train_supervised",
    model=SEED + "/{arm}/round0.safetensors",
    curve=SEED + "/{arm}/round0.curve.csv",
)
def train_supervised(run: Run, seed: int, arm: str) -> Arguments:
    segmentation = run.settings.segmentation
    return Arguments(
        inputs=_training_data(run, seed)
        | {"start_from": _unimodal(run, seed, 0) if arm == "rgbd" else []},
        settings={
            "arm": arm,
            "setup": _setup(run, seed, arm),
            "schedule": segmentation.supervised,
            "noise": segmentation.noise,
            "loss": segmentation.loss,
        },
    )


@step(
    "segmentation.train:train_depth_teacher",
    model=SEED + "/depth_teacher.safetensors",
    curve=SEED + "/depth_teacher.curve.csv",
)
def train_depth_teacher(run: Run, seed: int) -> Arguments:
    segmentation = run.settings.segmentation
    return Arguments(
        inputs=_training_data(run, seed),
        settings={
            "setup": _setup(run, seed, "rgb"),
            "schedule": segmentation.depth_teacher,
            "colour_jitter": segmentation.noise.colour,
        },
    )


@step("segmentation.pseudo:estimate_depth", estimates=SEED + "/pseudo_depth.h5")
def pseudo_depth(run: Run, seed: int) -> Arguments:
    teacher = train_depth_teacher(run, seed)["model"]
    return Arguments(inputs=_training_data(run, seed) | {"teacher": teacher})


@step("segmentation.pseudo:label_pool", labels=ROUND + ".labels.h5")
def pseudo_labels(run: Run, seed: int, arm: str, round: int) -> Arguments:
    segmentation = _settings_of(run, arm)
    selection = segmentation.pseudo_labels
    if arm == "rgb":  # the baseline without the sensor, which must never touch its labels
        selection = selection.model_copy(update={"depth_smoothing": 0})
    inputs = _training_data(run, seed) | {"teacher": _teacher(run, seed, arm, round)}
    if round > 1 and selection.memory:
        inputs["earlier"] = pseudo_labels(run, seed, arm, round - 1)["labels"]
    return Arguments(
        inputs=inputs,
        settings={
            "selection": selection,
            "round": round,
            "modality": segmentation.data.modality,
            "intrinsics": segmentation.data.intrinsics,
        },
    )


@step("segmentation.train:train_student", model=ROUND + ".safetensors", curve=ROUND + ".curve.csv")
def train_student(run: Run, seed: int, arm: str, round: int) -> Arguments:
    own = _settings_of(run, arm)
    inputs = _training_data(run, seed) | {"start_from": []}
    if own.student.warm_start and arm != "depth":
        fused = _unimodal(run, seed, 1) if arm != "rgb" and round == 1 else []
        inputs["start_from"] = fused or [_teacher(run, seed, arm, round)]
    shares_labels = arm != "rgb" and own.pseudo_labels == run.settings.segmentation.pseudo_labels
    labelled_by = "rgbd" if shares_labels else arm
    inputs["pseudo_labels"] = pseudo_labels(run, seed, labelled_by, round)["labels"]
    if arm != "rgb" and own.student.labelled_depth == "estimated":
        inputs["pseudo_depth"] = pseudo_depth(run, seed)["estimates"]
    return Arguments(
        inputs=inputs,
        settings={
            "arm": "rgbd" if arm in variants(run) else arm,
            "setup": _setup(run, seed, arm, round),
            "schedule": own.student,
            "noise": own.noise,
            "loss": own.loss,
        },
    )


@step("segmentation.evaluate:score", result=SEED + "/{network}.score.json")
def score_segmenter(run: Run, seed: int, network: str) -> Arguments:
    return Arguments(
        inputs=frames(run, splits.scored_parts(run))
        | {
            "roles": splits.remove_duplicates(run)["roles"],
            "model": training(run, seed, network)["model"],
        }
    )


@step(
    "segmentation.export:export",
    models=lambda run: ["{tree}/models/segmentation/{name}.safetensors"],
)
def export_segmenter(run: Run, name: str) -> Arguments:
    trained = training(run, run.first_seed, exports(run)[name])["model"]
    return Arguments(inputs={"trained": [trained]})


def _settings_of(run: Run, arm: str) -> Segmentation:
    return variants(run)[arm][1] if arm in variants(run) else run.settings.segmentation


def _training_data(run: Run, seed: int) -> dict[str, Any]:
    """No training job is given the test frames."""
    split = splits.draw_labelled(run, seed)["split"]
    return frames(run, splits.training_parts(run)) | {"split": split}


def _teacher(run: Run, seed: int, arm: str, round: int) -> File:
    """The RGB teacher starts both arms. After that, an arm's student is its next teacher."""
    return training(run, seed, f"{arm if round > 1 else 'rgb'}/round{round - 1}")["model"]


def _unimodal(run: Run, seed: int, round: int) -> list[File]:
    """The networks that SSMA starts from."""
    if run.settings.segmentation.network.kind != "adapnet":
        return []
    return [training(run, seed, name)["model"] for name in (f"depth/round{round}", "rgb/round0")]


def _setup(run: Run, seed: int, arm: str, round: int = 0) -> dict[str, Any]:
    segmentation = run.settings.segmentation
    is_smoothed = segmentation.network.kind == "light" and arm != "rgb"
    return {
        "network": segmentation.network,
        "modality": segmentation.data.modality,
        "intrinsics": segmentation.data.intrinsics,
        "metres_per_unit": segmentation.data.metres_per_unit,
        "smoothing": segmentation.prediction_smoothing if is_smoothed else 0,
        "seed": seed,
        "round": round,
    }
