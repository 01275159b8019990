"""Who teaches whom (Burnel et al.)."""

from typing import Any

from secondsight.runtime.errors import UserError
from secondsight.settings.segmentation import Segmentation
from secondsight.workflow.plan import arms, ingest, splits
from secondsight.workflow.step import Arguments, File, Job, Run, step

SEED = "{tree}/segmentation/seed{seed}"
ROUND = SEED + "/{arm}/round{round}"


def check(run: Run) -> None:
    segmentation = run.settings.segmentation
    if segmentation.network.kind == "light" and any(
        side % arms.PATCH for side in segmentation.size
    ):
        raise UserError(f"segmentation.size: each side must be a multiple of {arms.PATCH}.")
    if segmentation.student.labelled_depth == "measured" and not ingest.has_sensor(run, "train"):
        raise UserError("student.labelled_depth: `measured` needs the sensor's files in train.")
    arms.variants(run)


def networks(run: Run) -> list[str]:
    """The segmenters of the table, each as `<arm>/round<n>`. Round 0 is supervised."""
    rounds = range(1, run.settings.rounds + 1 if splits.has_pool(run) else 1)
    with_sensor = [0] * ingest.has_sensor(run, "train") + [*rounds] * learns_sensor(run)
    return [f"rgb/round{n}" for n in (0, *rounds)] + [f"rgbd/round{n}" for n in with_sensor]


def learns_sensor(run: Run) -> bool:
    """Whether there is a pool with the sensor."""
    return any(ingest.has_sensor(run, part) for part in arms.pool_parts(run))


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


def training(run: Run, seed: int, network: str) -> Job:
    """The job that trains a network. Its outputs are `model` and `curve`."""
    if network in ("depth_teacher", "fast"):
        return (train_fast if network == "fast" else train_depth_teacher)(run, seed)
    arm, _, round = network.partition("/round")
    if round == "0":
        return train_supervised(run, seed, arm)
    return train_student(run, seed, arm, int(round))


@step(
    "segmentation.train:train_supervised",
    model=SEED + "/{arm}/round0.safetensors",
    curve=SEED + "/{arm}/round0.curve.csv",
)
def train_supervised(run: Run, seed: int, arm: str) -> Arguments:
    own = arms.settings_of(run, arm)
    inputs = arms.frames(run, ["train"], arm) | {"split": splits.draw_labelled(run, seed)["split"]}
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
        inputs=arms.training_data(run, seed, "rgb") | {"sensor_features": None},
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
        inputs=arms.training_data(run, seed, "rgb") | {"sensor_features": None, "teacher": teacher}
    )


@step("segmentation.pseudo:label_pool", labels=ROUND + ".labels.h5", views=ROUND + ".views.json")
def pseudo_labels(run: Run, seed: int, arm: str, round: int) -> Arguments:
    selection = arms.settings_of(run, arm).pseudo_labels
    inputs = arms.training_data(run, seed, arm) | {"teacher": _teacher(run, seed, arm, round)}
    if round > 1:
        inputs["earlier"] = pseudo_labels(run, seed, arm, round - 1)["labels"]
    intrinsics = run.settings.segmentation.data.intrinsics
    return Arguments(
        inputs=inputs,
        settings={"selection": selection, "seed": seed, "round": round, "intrinsics": intrinsics},
    )


@step("segmentation.train:train_student", model=ROUND + ".safetensors", curve=ROUND + ".curve.csv")
def train_student(run: Run, seed: int, arm: str, round: int) -> Arguments:
    own = arms.settings_of(run, arm)
    inputs = arms.training_data(run, seed, arm)
    inputs["start_from"] = []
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
    own = arms.settings_of(run, arm)
    network = {"backbone": own.fast.backbone, "width": own.network.width}
    changes = {"steps": own.fast.steps, "labelled_depth": "blank"}
    learning = _learning(own, seed, round)
    learning["setup"]["network"] = network
    return Arguments(
        inputs=arms.training_data(run, seed, "fast")
        | {"pseudo_labels": pseudo_labels(run, seed, arm, round)["labels"], "start_from": []},
        settings={"arm": arm, "schedule": own.student.model_copy(update=changes)} | learning,
    )


@step("segmentation.evaluate:score", result=SEED + "/{network}.score.json")
def score_segmenter(run: Run, seed: int, network: str) -> Arguments:
    arm = "rgb" if network == "depth_teacher" else network.partition("/")[0]
    return Arguments(
        inputs=arms.frames(run, splits.scored_parts(run), arm)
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
    inputs: dict[str, Any] = arms.frames(run, ingest.parts(run), _best_arm(run)) | {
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
