"""Who teaches whom, and which frames each job may read."""


def stores(parts):
    return [f"{TREE}/prepared/segmentation/{part}.h5" for part in parts]


def features(parts):
    return [f"{TREE}/features/segmentation/{part}.json" for part in parts if frozen]


def training_data():
    """No training job is given the test frames."""
    parts = experiment.training_parts
    return {"stores": stores(parts), "features": features(parts), "split": f"{SEED}/split.json"}


def setup(wildcards):
    is_smoothed = segmenting.network.kind == "light" and wildcards.get("arm", "rgb") != "rgb"
    return {
        "network": segmenting.network,
        "modality": segmenting.data.modality,
        "intrinsics": segmenting.data.intrinsics,
        "metres_per_unit": segmenting.data.metres_per_unit,
        "smoothing": segmenting.prediction_smoothing if is_smoothed else 0,
        "seed": int(wildcards.seed),
        "round": int(wildcards.get("round", 0)),
    }


def teacher(wildcards):
    """The RGB teacher starts both arms. After that, an arm's student is its next teacher."""
    earlier = int(wildcards.round) - 1
    return f"{SEED}/{wildcards.arm if earlier else 'rgb'}/round{earlier}.safetensors"


def earlier_labels(wildcards):
    if wildcards.round == "1" or not segmenting.pseudo_labels.memory:
        return {}
    return {"earlier": f"{SEED}/{wildcards.arm}/round{int(wildcards.round) - 1}.labels.h5"}


def unimodal(round):
    """The networks that SSMA starts from."""
    if segmenting.network.kind != "adapnet":
        return []
    return [f"{SEED}/depth/round{round}.safetensors", f"{SEED}/rgb/round0.safetensors"]


def student_inputs(wildcards):
    own, arm, round = experiment.segmentation(wildcards.arm), wildcards.arm, wildcards.round
    files = {"start_from": []}
    if own.student.warm_start and arm != "depth":
        fused = unimodal(1) if arm != "rgb" and round == "1" else []
        files["start_from"] = fused or [teacher(wildcards)]
    labelled_by = "rgbd" if arm != "rgb" and own.pseudo_labels == segmenting.pseudo_labels else arm
    files["pseudo_labels"] = f"{SEED}/{labelled_by}/round{round}.labels.h5"
    if arm != "rgb" and own.student.labelled_depth == "estimated":
        files["pseudo_depth"] = f"{SEED}/pseudo_depth.h5"
    return files


def selection(wildcards):
    """The RGB arm is the baseline without the sensor, so depth never touches its labels."""
    chosen = experiment.segmentation(wildcards.arm).pseudo_labels
    return chosen.model_copy(update={"depth_smoothing": 0}) if wildcards.arm == "rgb" else chosen
