"""The runs behind each table, the figures, and what each target builds."""


def classifier_files(extension, rows):
    return [
        f"{TREE}/classification/{name}/seed{seed}/{row}.{extension}"
        for name in experiment.datasets
        for row in rows
        for seed in settings.seeds
    ]


def segmenter_files(extension, names):
    return [
        f"{SEED}/{name}.{extension}".format(seed=seed) for name in names for seed in settings.seeds
    ]


def scored(names):
    return names if experiment.scored_parts else []


def networks_of(wildcards):
    if wildcards.name == "segmentation":
        return experiment.segmenters + (["depth_teacher"] if experiment.has_pool else [])
    variants = [f"{name}/round1" for name in experiment.student_variants]
    return ["rgb/round0", "rgbd/round1", *variants, "depth_teacher"]


def rows_of(wildcards):
    return (
        list(ROWS) if wildcards.name == "ablation" else ["ensemble", *experiment.ensemble_variants]
    )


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
    return [
        f"{TREE}/models/classification/{name}/{row}.safetensors"
        for name in experiment.datasets
        for row in rows
    ]


def products_of(task):
    if task not in settings.tasks:
        stop(f"tasks: params.yaml leaves {task} out.")
    if task == "segmentation":
        return [f"{TREE}/tables/segmentation.tex", *map(str, rules.export_segmenters.output)]
    return [f"{TREE}/tables/ablation.tex", *classifiers(ROWS)]


def study_tables():
    can_study = {
        "segmentation": experiment.has_pool and experiment.scored_parts,
        "classification": True,
    }
    return [f"{TREE}/tables/{task}_study.tex" for task in settings.tasks if can_study[task]]
