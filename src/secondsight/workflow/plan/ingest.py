"""From archives or a user's folders to stores."""

import re
from functools import cache
from pathlib import Path

from secondsight.data.sources import catalogue, layout
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest
from secondsight.settings.data import ColourSettings, ImageSet
from secondsight.settings.params import suggest
from secondsight.workflow.step import Arguments, File, Run, step

GENERATED = "data/raw/synthetic/{preset}"
FRAMES = "{tree}/prepared/segmentation/{part}.h5"
IMAGES = "{tree}/prepared/classification/{dataset}.h5"
_PLACES = {"folder", "unlabelled", "test"}


def check(run: Run) -> None:
    if "segmentation" in run.settings.tasks:
        parts(run)
    if "classification" in run.settings.tasks:
        for dataset in datasets(run).values():
            _check_dataset(dataset)
    for name in run.settings.downloads.checksums.keys() - catalogue.DOWNLOADS.keys():
        raise UserError(
            f"downloads.checksums: no file `{name}`.{suggest(name, catalogue.DOWNLOADS)}"
        )


def downloads(run: Run) -> list[File]:
    """What ingesting fetches from the network."""
    stores = [frames(run, part) for part in parts(run)]
    if "classification" in run.settings.tasks:
        stores += [images(run, name) for name in datasets(run)]
    return [file for store in stores for file in store.job.inputs]


def parts(run: Run) -> list[str]:
    """Which of `train`, `unlabelled` and `test` the segmentation data has."""
    return list(_parts(run))


def has_sensor(run: Run, part: str) -> bool:
    """Whether the part is there, and any of its frames has the sensor's readings."""
    return part in _parts(run) and _parts(run)[part].has_sensor


@cache
def _parts(run: Run) -> dict[str, layout.Part]:
    data = run.settings.segmentation.data
    if "segmentation" not in run.settings.tasks:
        return {}
    if data.folder:
        return layout.parts_of(data)
    has_videos = data.raw.frames or data.raw.window
    names = layout.PARTS if has_videos else ("train", "test")
    return dict.fromkeys(names, layout.Part(has_sensor=True, paths=()))


def datasets(run: Run) -> dict[str, ImageSet]:
    """The classification data sets, by their names in paths."""
    return {slug(each.name): each for each in run.settings.classification.datasets}


def frames(run: Run, part: str) -> File:
    """The store of one part of the segmentation data."""
    if run.settings.segmentation.data.folder:
        return ingest_segmentation_folder(run, part)["prepared"]
    return (project_raw_depth if part == "unlabelled" else ingest_nyu)(run, part)["prepared"]


def images(run: Run, dataset: str) -> File:
    """The store of one classification data set."""
    ingest = ingest_class_folder if datasets(run)[dataset].folder else ingest_class_archive
    return ingest(run, dataset)["prepared"]


def unlabelled_images(run: Run, dataset: str) -> File | None:
    """The store of a classification data set's pool, if it has one."""
    has_pool = datasets(run)[dataset].unlabelled
    return ingest_class_pool(run, dataset)["prepared"] if has_pool else None


@step("data.sources.download:download", verified="data/raw/{file}.verified")
def download(run: Run, file: str) -> Arguments:
    checksum = run.settings.downloads.checksums.get(file, catalogue.DOWNLOADS[file].checksum)
    return Arguments(
        settings={"checksum": checksum},
        hints={"archive": f"data/raw/{file}", "sources": _sources(run, file)},
    )


@step(
    "data.sources.synthetic.archives:generate",
    manifest=f"{GENERATED}/mirror/checksums.json",
    archives=lambda run: [f"{GENERATED}/mirror/{file}" for file in catalogue.SYNTHETIC],
)
def generate(run: Run) -> Arguments:
    return Arguments(settings={"names": catalogue.SYNTHETIC, "amounts": run.settings.synthetic})


@step("data.sources.download:download", verified=f"{GENERATED}/{{file}}.verified")
def download_generated(run: Run, file: str) -> Arguments:
    folder = run.fill(GENERATED)
    return Arguments(
        inputs={"manifest": generate(run)["manifest"]},
        settings={"checksum": None},
        hints={"archive": f"{folder}/{file}", "sources": [f"{folder}/mirror"]},
    )


@step("data.sources.nyu:ingest", prepared=FRAMES)
def ingest_nyu(run: Run, part: str) -> Arguments:
    segmentation = run.settings.segmentation
    return Arguments(
        inputs={
            "labelled": _nyu(run, catalogue.NYU_LABELLED),
            "splits": _nyu(run, "splits.mat"),
            "to_40": _nyu(run, "classMapping40.mat"),
            "to_13": _nyu(run, "class13Mapping.mat"),
        },
        settings={"part": part, "classes": segmentation.data.classes, "size": segmentation.size},
    )


@step("data.sources.nyu_raw:fetch", frames="{tree}/prepared/segmentation/raw_frames.zip")
def sample_raw_videos(run: Run) -> Arguments:
    data = run.settings.segmentation.data
    return Arguments(
        inputs={"labelled": _nyu(run, catalogue.NYU_LABELLED), "splits": _nyu(run, "splits.mat")},
        settings={"raw": data.raw, "sources": _video_sources(run)},
        watch=[generate(run)["manifest"]] if data.synthetic else [],
    )


@step("data.sources.nyu_raw:ingest", prepared=FRAMES)
def project_raw_depth(run: Run, part: str) -> Arguments:
    return Arguments(
        inputs={"frames": sample_raw_videos(run)["frames"]},
        settings={"size": run.settings.segmentation.size},
    )


@step("data.sources.folders:ingest", prepared=FRAMES)
def ingest_segmentation_folder(run: Run, part: str) -> Arguments:
    data = run.settings.segmentation.data
    places = data.model_dump(include=_PLACES, exclude_none=True)
    reading = data.model_dump(exclude=_PLACES | {"labelled_fraction", "intrinsics"})
    return Arguments(
        settings={"data": reading, "part": part, "size": run.settings.segmentation.size},
        hints={"places": places},
        watch=list(_parts(run)[part].paths),
    )


@step("data.sources.class_archives:ingest_archive", prepared=IMAGES)
def ingest_class_archive(run: Run, dataset: str) -> Arguments:
    chosen = datasets(run)[dataset]
    archive = catalogue.IMAGE_SETS[chosen.name]
    lists = archive.train_lists + archive.test_lists if chosen.official_split else ()
    return Arguments(
        inputs={
            "verified": _verified(run, archive.file, archive.synthetic),
            "lists": [_verified(run, file) for file in lists if file in catalogue.DOWNLOADS],
        },
        settings={
            "layout": archive,
            "official_split": chosen.official_split,
            "size": run.settings.classification.size,
        },
    )


@step("data.sources.class_folders:ingest_folder", prepared=IMAGES)
def ingest_class_folder(run: Run, dataset: str) -> Arguments:
    chosen = datasets(run)[dataset]
    colour = chosen.model_dump(include=set(ColourSettings.model_fields))
    table = chosen.folder.name if chosen.folder and chosen.folder.is_file() else None
    return Arguments(
        settings={"size": run.settings.classification.size, "colour": colour, "table": table},
        hints={"folder": layout.image_set_paths(chosen)[0]},
        watch=layout.image_set_paths(chosen)[:1],
    )


@step(
    "data.sources.class_folders:ingest_unlabelled",
    prepared="{tree}/prepared/classification/{dataset}.unlabelled.h5",
)
def ingest_class_pool(run: Run, dataset: str) -> Arguments:
    folder = datasets(run)[dataset].unlabelled
    assert folder
    return Arguments(
        inputs={"labelled": images(run, dataset)},
        settings={"size": run.settings.classification.size},
        hints={"folder": folder},
        watch=[folder],
    )


def slug(name: str) -> str:
    """A name that is safe in paths, wildcards and commands."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,60}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}-{digest(name)[:6]}".strip("-")


def _verified(run: Run, file: str, synthetic: bool = False) -> File:
    return (download_generated if synthetic else download)(run, file)["verified"]


def _nyu(run: Run, file: str) -> File:
    return _verified(run, file, run.settings.segmentation.data.synthetic)


def _sources(run: Run, file: str) -> list[str]:
    official, mirrors = catalogue.DOWNLOADS[file].sites, run.settings.downloads.mirrors
    return [site for each in mirrors for site in (official if each == "official" else [each])]


def _video_sources(run: Run) -> list[str]:
    """The raw videos have no checksum, so where they come from is part of the result."""
    if run.settings.segmentation.data.synthetic:
        return [run.fill(f"{GENERATED}/mirror")]
    sources = ["data/raw", *_sources(run, catalogue.NYU_LABELLED)]
    return [source for source in sources if "://" in source or _has_videos(source)]


def _has_videos(source: str) -> bool:
    """A folder counts if it has all of the videos. A few parts would pass for them unnoticed."""
    folder = Path(source).expanduser()
    whole = folder / catalogue.NYU_RAW
    has_parts = all((folder / part).exists() for part in catalogue.NYU_RAW_PARTS)
    return whole.exists() or whole.with_suffix("").is_dir() or has_parts


def _check_dataset(dataset: ImageSet) -> None:
    if dataset.folder:
        return  # a user's own rule may be about to make it
    if dataset.name not in catalogue.IMAGE_SETS:
        advice = suggest(dataset.name, catalogue.IMAGE_SETS)
        raise UserError(f"classification.datasets: `{dataset.name}` needs a folder.{advice}")
    if dataset.official_split and not catalogue.IMAGE_SETS[dataset.name].test_lists:
        raise UserError(f"classification.datasets: `{dataset.name}` has no official_split.")
