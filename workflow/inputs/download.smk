"""Which archives a run needs."""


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


def raw_sources():
    if segmenting.data.synthetic:
        return [f"{GENERATED}/mirror"]
    return experiment.raw_sources()
