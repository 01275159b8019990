"""Settings, paths and the input functions of the rules.

Every rule calls one function of the package, named by `params.step`. Its named inputs, outputs
and other params are that function's arguments; see secondsight.pipeline.job.
"""

from secondsight import params
from secondsight.datasets import catalogue
from secondsight.errors import UserError
from secondsight.pipeline.code import PACKAGE
from secondsight.pipeline.experiment import ROWS, Experiment
from secondsight.pipeline.machine import Machine, classifier_memory_mb
from secondsight.pipeline.planner import Planner, stop

try:
    settings = params.load(Path("params.yaml"), config)
    experiment = Experiment(settings)
    experiment.check()
except UserError as error:
    stop(error)

machine = Machine(workflow, use_gpus=settings.device == "auto")
planner = Planner(workflow, machine, settings.preset, Path("params.yaml"))

RUN = planner.command
ENVIRONMENT = "../envs/secondsight.yaml"
TREE = f"results/{settings.preset}"
LOGS = f"logs/{settings.preset}"
GENERATED = f"data/raw/synthetic/{settings.preset}"
SEED = f"{TREE}/segmentation/seed{{seed}}"
FIRST = settings.seeds[0]

segmenting = settings.segmentation
classifying = settings.classification
frozen = segmenting.network.frozen
# Features take all cores, and would wait for ever behind a stream of smaller jobs.
FIRST_IN_LINE = 1
TRAINING_THREADS = machine.threads(large=not frozen)
TRAINING_MB = 3000 if frozen else 12000
TRAINING_MINUTES = 60 if frozen else 1440


wildcard_constraints:
    file="[^/]+",
    part="train|unlabelled|test",
    seed="[0-9]+",
    round="[1-9][0-9]*",
    arm="rgb|rgbd|depth|study-[0-9a-f]+",
    row="|".join([*ROWS, "study-[0-9a-f]+"]),
    dataset="[A-Za-z0-9_-]+",


def verified(file, synthetic=False):
    return f"{GENERATED if synthetic else 'data/raw'}/{file}.verified"


def nyu(file):
    return verified(file, segmenting.data.synthetic)


def class_archive(name):
    return catalogue.IMAGE_SETS[experiment.datasets[name].name]


def class_downloads(name):
    archive = class_archive(name)
    return {
        "verified": verified(archive.file, archive.synthetic),
        "lists": [verified(file) for file in experiment.split_lists(name)],
    }


def downloads():
    files = []
    if "segmentation" in settings.tasks and not segmenting.data.folder:
        files += rules.ingest_nyu.input
    if "classification" in settings.tasks:
        for name, dataset in experiment.datasets.items():
            if not dataset.folder:
                files += flatten(list(class_downloads(name).values()))
    return [str(file) for file in files]


def only(names):
    """A wildcard constraint that matches these names, or nothing if there are none."""
    return "|".join(names) or "(?!)"


def stores(parts):
    return [f"{TREE}/prepared/segmentation/{part}.h5" for part in parts]


def features(parts):
    return [f"{TREE}/features/segmentation/{part}.json" for part in parts if frozen]


def training_data():
    """No training job is given the test frames."""
    parts = experiment.training_parts
    return {"stores": stores(parts), "features": features(parts), "split": f"{SEED}/split.json"}


def setup(wildcards):
    return {
        "network": segmenting.network,
        "modality": segmenting.data.modality,
        "intrinsics": segmenting.data.intrinsics,
        "metres_per_unit": segmenting.data.metres_per_unit,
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
    own, arm = experiment.segmentation(wildcards.arm), wildcards.arm
    files = {"start_from": []}
    if own.student.warm_start and arm != "depth":
        is_first_fusion = arm != "rgb" and wildcards.round == "1"
        files["start_from"] = is_first_fusion and unimodal(1) or [teacher(wildcards)]
    shares_labels = arm != "rgb" and own.pseudo_labels == segmenting.pseudo_labels
    files["pseudo_labels"] = f"{SEED}/{'rgbd' if shares_labels else arm}/round{wildcards.round}.labels.h5"
    if arm != "rgb" and own.student.labelled_depth == "estimated":
        files["pseudo_depth"] = f"{SEED}/pseudo_depth.h5"
    return files


def selection(wildcards):
    """The RGB arm is the baseline without the sensor, so depth never touches its labels."""
    chosen = experiment.segmentation(wildcards.arm).pseudo_labels
    return chosen.model_copy(update={"depth_smoothing": 0}) if wildcards.arm == "rgb" else chosen


def kind_of(row):
    return row if row in ROWS else "ensemble"


def classifier_memory(wildcards):
    return classifier_memory_mb(experiment.classification(wildcards.row), kind_of(wildcards.row))


def raw_sources():
    if segmenting.data.synthetic:
        return [f"{GENERATED}/mirror"]
    return experiment.raw_sources()


def classifier_files(extension, rows):
    return [
        f"{TREE}/classification/{name}/seed{seed}/{row}.{extension}"
        for name in experiment.datasets
        for row in rows
        for seed in settings.seeds
    ]


def segmenter_files(extension, names):
    return [f"{SEED}/{name}.{extension}".format(seed=seed) for name in names for seed in settings.seeds]


def scored(names):
    return names if experiment.scored_parts else []


def networks_of(wildcards):
    if wildcards.name == "segmentation":
        return experiment.segmenters + (["depth_teacher"] if experiment.has_pool else [])
    variants = [f"{name}/round1" for name in experiment.student_variants]
    return ["rgb/round0", "rgbd/round1", *variants, "depth_teacher"]


def rows_of(wildcards):
    return list(ROWS) if wildcards.name == "ablation" else ["ensemble", *experiment.ensemble_variants]


def context(task, name):
    return experiment.context(task, is_study=name.endswith("_study"))


def summaries():
    names = {"segmentation": "segmentation", "classification": "ablation"}
    return [f"{TREE}/summaries/{names[task]}.json" for task in settings.tasks]


def figure_names(task):
    if task == "classification":
        return ["confusion", "gradcam", "curves"]
    return [*scored(["rounds", "confusion"]), "examples", *scored(["duplicates"]), "curves"]


def figures(folder):
    names = figure_names(folder.partition("/")[0])
    return [f"{TREE}/figures/{folder}/{name}.{kind}" for name in names for kind in ("png", "pdf")]


def all_figures():
    folders = {
        "segmentation": ["segmentation"],
        "classification": [f"classification/{name}" for name in experiment.datasets],
    }
    return [file for task in settings.tasks for folder in folders[task] for file in figures(folder)]


def example_inputs(_):
    seed, networks = SEED.format(seed=FIRST), experiment.exports
    files = {"student": f"{seed}/{networks.get('rgbd', networks['rgb'])}.safetensors"}
    if experiment.has_pool:
        files["depth_teacher"] = f"{seed}/depth_teacher.safetensors"
        files["pseudo_labels"] = f"{seed}/rgbd/round{settings.rounds}.labels.h5"
    return files


def classifiers(rows):
    return [f"{TREE}/models/classification/{name}/{row}.safetensors" for name in experiment.datasets for row in rows]


def products_of(task):
    if task not in settings.tasks:
        stop(f"tasks: params.yaml leaves {task} out.")
    if task == "segmentation":
        return [f"{TREE}/tables/segmentation.tex", *map(str, rules.export_segmenters.output)]
    return [f"{TREE}/tables/ablation.tex", *classifiers(ROWS)]


def study_tables():
    can_study = {"segmentation": experiment.has_pool and experiment.scored_parts, "classification": True}
    return [f"{TREE}/tables/{task}_study.tex" for task in settings.tasks if can_study[task]]


def warn_if_slow():
    if any(job.rule.name in ("train_supervised", "train_student") for job in workflow.dag.needrun_jobs()):
        if warning := machine.slow_start_warning(segmenting, settings.rounds, len(settings.seeds)):
            print(warning, file=sys.stderr)


def say_where():
    made = {str(file) for job in workflow.dag.jobs for file in job.output}
    shown = sorted(file for file in made if file.endswith((".tex", ".html", "metrics.json")))
    if shown:
        print("\nResults:", *shown, sep="\n  ")
    if f"{TREE}/report.html" in made and (others := experiment.leftovers(Path(TREE), made)):
        print("\nThese are from earlier settings or code, and not of this run:", *others, sep="\n  ")
    if shown and "segmentation" in settings.tasks and segmenting.data.synthetic:
        print(
            "\nThese come from synthetic data. For real data:",
            "snakemake --cores 8 --config preset=cpu      # NYU Depth V2 and UC Merced, on a laptop",
            "snakemake --cores 8 --config preset=paper    # the papers' systems, on a GPU",
            "secondsight init DIR --segmentation FOLDER --classification FOLDER    # your own images",
            sep="\n  ",
        )
