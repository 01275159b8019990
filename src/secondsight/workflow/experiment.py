"""What the settings ask for: which parts, arms, data sets and study rows there are."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from secondsight import __version__
from secondsight.data.sources import catalogue, layout
from secondsight.runtime.code import package_digest
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest, read_json
from secondsight.runtime.serialisation import as_json
from secondsight.settings.classification import Classification, Row
from secondsight.settings.data import ImageSet
from secondsight.settings.params import suggest, vary
from secondsight.settings.run import Settings
from secondsight.settings.segmentation import Segmentation

ROWS: tuple[Row, ...] = ("plain", "multilayer", "covariance", "multilayer_covariance", "ensemble")
_PATCH = 14
_STUDIED = {
    "segmentation": {"pseudo_labels", "student", "noise", "loss"},
    "classification": {"head", "members", "training", "learning_rates"},
}


@dataclass(frozen=True)
class Experiment:
    settings: Settings

    def check(self) -> None:
        """Raise what can be known before any job starts."""
        if "segmentation" in self.settings.tasks:
            segmentation = self.settings.segmentation
            if segmentation.network.kind == "light" and any(
                side % _PATCH for side in segmentation.size
            ):
                raise UserError(f"segmentation.size: each side must be a multiple of {_PATCH}.")
            _ = self.has_train_depth, self.student_variants
        if "classification" in self.settings.tasks:
            for dataset in self.datasets.values():
                _check_dataset(dataset)
            _ = self.ensemble_variants
        for name in self.settings.downloads.checksums.keys() - catalogue.DOWNLOADS.keys():
            raise UserError(
                f"downloads.checksums: no file `{name}`.{suggest(name, catalogue.DOWNLOADS)}"
            )

    @cached_property
    def parts(self) -> list[str]:
        data = self.settings.segmentation.data
        if "segmentation" not in self.settings.tasks:
            return []
        if data.folder:
            return layout.parts_of(data.folder)
        return (
            ["train", "unlabelled", "test"]
            if data.raw.frames or data.raw.window
            else ["train", "test"]
        )

    @property
    def training_parts(self) -> list[str]:
        return [part for part in self.parts if part != "test"]

    @property
    def scored_parts(self) -> list[str]:
        return ["train"] if self.settings.validation else [p for p in self.parts if p == "test"]

    @cached_property
    def has_train_depth(self) -> bool:
        data = self.settings.segmentation.data
        if not data.folder:
            return True
        folders = {
            part: layout.part_folders(data.folder, part, data.modality) for part in self.parts
        }
        if "depth" in folders["train"]:
            return True
        needs = {
            "labelled_fraction": data.labelled_fraction < 1,
            "validation": self.settings.validation > 0,
            "labelled_depth": self.settings.segmentation.student.labelled_depth == "measured",
        }
        for setting in filter(needs.get, needs):
            raise UserError(
                f"{setting} needs {data.folder / 'train' / data.modality}, which is missing."
            )
        return False

    @property
    def has_pool(self) -> bool:
        return "unlabelled" in self.parts or self.settings.segmentation.data.labelled_fraction < 1

    @property
    def segmenters(self) -> list[str]:
        """Each as `<arm>/round<n>`. Round 0 is supervised."""
        rounds = range(self.settings.rounds + 1 if self.has_pool else 1)
        names = [f"{arm}/round{number}" for arm in ("rgb", "rgbd") for number in rounds]
        return [name for name in names if name != "rgbd/round0" or self.has_train_depth]

    @property
    def exports(self) -> dict[str, str]:
        """A name under models/ → the network that it holds."""
        if not self.has_pool:
            return {name.partition("/")[0]: name for name in self.segmenters}
        last = {arm: f"{arm}/round{self.settings.rounds}" for arm in ("rgb", "rgbd")}
        return last | {"rgb_teacher": "rgb/round0", "depth_teacher": "depth_teacher"}

    @cached_property
    def student_variants(self) -> dict[str, tuple[str, Segmentation]]:
        variants = self._variants("segmentation", self.settings.segmentation)
        return {
            name: (label, varied)
            for name, (label, varied) in variants.items()
            if self.has_train_depth or varied.student.labelled_depth != "measured"
        }

    @cached_property
    def ensemble_variants(self) -> dict[str, tuple[str, Classification]]:
        return self._variants("classification", self.settings.classification)

    def segmentation(self, arm: str) -> Segmentation:
        return self.student_variants.get(arm, (None, self.settings.segmentation))[1]

    def classification(self, row: str) -> Classification:
        return self.ensemble_variants.get(row, (None, self.settings.classification))[1]

    def segmentation_features(self, part: str) -> dict[str, Any]:
        size, network = self.settings.segmentation.size, self.settings.segmentation.network
        return {
            "taps": {"backbone": network.backbone, "size": size, "layers": [-1]},
            "views": ["upright"] if part == "test" else ["upright", "mirrored"],
            "grid": [side // _PATCH for side in size],
        }

    def classification_features(self) -> dict[str, Any]:
        size, chosen = self.settings.classification.size, self.settings.classification.features
        return {
            "taps": {"backbone": chosen.backbone, "size": [size, size], "layers": chosen.layers},
            "views": chosen.views,
            "grid": [chosen.grid] * 2,
        }

    @cached_property
    def datasets(self) -> dict[str, ImageSet]:
        return {slug(each.name): each for each in self.settings.classification.datasets}

    def train_fraction(self, name: str) -> float:
        dataset = self.datasets[name]
        usual = 0.8 if dataset.folder else catalogue.IMAGE_SETS[dataset.name].train_fraction
        return dataset.train_fraction or usual

    def split_lists(self, name: str) -> list[str]:
        """The official lists that are downloads of their own."""
        archive = catalogue.IMAGE_SETS[self.datasets[name].name]
        lists = (
            archive.train_lists + archive.test_lists if self.datasets[name].official_split else ()
        )
        return [file for file in lists if file in catalogue.DOWNLOADS]

    def checksum(self, file: str) -> str:
        return self.settings.downloads.checksums.get(file, catalogue.DOWNLOADS[file].checksum)

    def sources(self, file: str) -> list[str]:
        official, mirrors = catalogue.DOWNLOADS[file].sites, self.settings.downloads.mirrors
        return [site for each in mirrors for site in (official if each == "official" else [each])]

    def raw_sources(self) -> list[str]:
        """The raw videos have no checksum, so where they come from is part of the result."""
        return [
            place
            for source in ["data/raw", *self.sources(catalogue.NYU_LABELLED)]
            for place in ([source] if "://" in source else _local_videos(source))
        ]

    def context(self, task: str, is_study: bool) -> dict[str, Any]:
        """What a table records of its run. Nothing of the other task is in it."""
        recorded = {"preset", "seeds", "validation", task}
        if task == "segmentation" and not is_study:
            recorded.add("rounds")
        settings = {key: value for key, value in as_json(self.settings).items() if key in recorded}
        # A table is shared with others, so it names a folder but not where that lies.
        for data in settings[task].get("datasets") or [settings[task]["data"]]:
            data["folder"] = data["folder"] and Path(data["folder"]).name
        variants = self.student_variants if task == "segmentation" else self.ensemble_variants
        if is_study:
            settings["studies"] = getattr(self.settings.studies, task)
        return {
            "code": f"{__version__}+{package_digest()[:12]}",
            "settings": settings,
            "labels": {name: label for name, (label, _) in variants.items() if is_study},
        }

    def leftovers(self, tree: Path, made: set[str]) -> list[Path]:
        """Tables and models that a run did not make, but for studies that still hold."""
        current = set(made)
        for task in self.settings.tasks:
            summary = tree / "summaries" / f"{task}_study.json"
            if summary.exists() and self.context(task, True).items() <= read_json(summary).items():
                current.add(str(tree / "tables" / f"{task}_study.tex"))
        found = [*tree.glob("tables/*.tex"), *tree.glob("models/**/*.safetensors")]
        return sorted(path for path in found if str(path) not in current)

    def _variants(self, task: str, section: Any) -> dict[str, Any]:
        variants = {}
        for label, changes in getattr(self.settings.studies, task).items():
            where = f"studies.{task}.{label}"
            for key in changes.keys() - _STUDIED[task]:
                raise UserError(
                    f"{where}: a study cannot vary `{key}`.{suggest(key, sorted(_STUDIED[task]))}"
                )
            # Named by what it changes, so that a new label retrains nothing.
            variants[f"study-{digest(changes)[:8]}"] = label, vary(section, changes, where)
        return variants


def slug(name: str) -> str:
    """A name that is safe in paths, wildcards and commands."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,60}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}-{digest(name)[:6]}".strip("-")


def _local_videos(source: str) -> list[str]:
    """A folder counts if it has all of the videos. A few parts would pass for them unnoticed."""
    folder = Path(source).expanduser()
    whole = folder / catalogue.NYU_RAW
    has_parts = all((folder / part).exists() for part in catalogue.NYU_RAW_PARTS)
    return [source] if whole.exists() or whole.with_suffix("").is_dir() or has_parts else []


def _check_dataset(dataset: ImageSet) -> None:
    if dataset.folder:
        layout.require_folder(Path(dataset.folder))
    elif dataset.name not in catalogue.IMAGE_SETS:
        advice = suggest(dataset.name, catalogue.IMAGE_SETS)
        raise UserError(f"classification.datasets: `{dataset.name}` needs a folder.{advice}")
    elif dataset.official_split and not catalogue.IMAGE_SETS[dataset.name].test_lists:
        raise UserError(f"classification.datasets: `{dataset.name}` has no official_split.")
