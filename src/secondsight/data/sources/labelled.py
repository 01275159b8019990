"""A user's segmentation set as entries, whether it is in the usual folders or an export."""

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from secondsight.data.sample import Annotation, Entry
from secondsight.data.sources import layout, pairing, recordings
from secondsight.data.sources.exports import coco, labelme, masks, yolo
from secondsight.data.sources.exports.export import Export
from secondsight.io.formats import open_raster
from secondsight.io.images import IGNORE
from secondsight.io.legends import read_legend
from secondsight.io.masks import Legend, plain_name, values_in
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError, listing
from secondsight.runtime.files import require_folder, subfolders, visible_files
from secondsight.settings.data import SegmentationData


class SegmentationSet:
    """Lists the files of every part. Those that do not pair go to `problems`."""

    def __init__(
        self, data: SegmentationData, problems: list[str], legend: Legend | None = None
    ) -> None:
        """`legend` serves for masks that come without one."""
        assert data.folder is not None
        self.data, self.root, self.problems, self._default = data, data.folder, problems, legend
        self.notes: list[str] = []
        folders, splits = layout.split_folders(data), defaultdict(list)
        own = layout.splits_in(self.root)
        is_divided = any(layout.recordings_in(own[split]) for split in own.keys() - {"unlabelled"})
        if not is_divided:
            for entry in self._labelled(self.root, is_scored=False, skip=own.get("unlabelled")):
                splits[entry.part or "train"].append(entry)
            if data.test:  # it takes the place of the export's own
                splits.pop("test", None)
        for split, folder in folders.items():
            if split == "unlabelled":
                splits[split] = self._pool(folder)
            elif is_divided or folder == data.test:
                splits[split] = self._labelled(folder, is_scored=split != "train")
        self.parts: dict[str, list[Entry]] = {}
        roles = layout.parts_for(splits)
        for part in layout.PARTS:
            chosen = [split for split in sorted(splits) if roles[split] == part]
            for split in chosen:
                entries = splits[split]
                if is_divided and split != chosen[0]:
                    entries = [replace(entry, name=f"{split}/{entry.name}") for entry in entries]
                self.parts[part] = self.parts.get(part, []) + entries
        if "val" in roles:
            use = "scored" if roles["val"] == "test" else "trained on"
            self.notes.append(f"The validation split is {use}.")

    @cached_property
    def legend(self) -> Legend:
        """The training part's, with any classes that only another part's shapes show."""
        labels = [entry.labels for part in self.parts.values() for entry in part if entry.labels]
        if not self.parts.get("train") or not labels:
            raise UserError(
                listing(f"{self.root} has no labelled image to train on.", self.problems)
            )
        lines = dict(labels[0].legend.lines)
        if labels[0].draw:
            for other in {id(each.legend): each.legend for each in labels}.values():
                known = set(map(plain_name, lines.values()))
                new = [name for name in other.classes.values() if plain_name(name) not in known]
                lines |= dict(enumerate(new, max(lines) + 1))
        legend = replace(labels[0].legend, lines=lines)
        if len(legend.classes) < 2:
            raise UserError(f"{legend.source} must name two classes or more, such as `background`.")
        return legend

    @property
    def sensor_in_colour(self) -> bool:
        has_files = any(entry.sensor for entries in self.parts.values() for entry in entries)
        return bool(self.data.sensor_bands) and not has_files

    def has_sensor(self, part: str) -> bool:
        if not self.sensor_in_colour:
            return any(entry.sensor for entry in self.parts[part])
        for entry in self.parts[part]:
            with suppress(UserError), closing(open_raster(entry.image)) as raster:
                if len(raster.tags) >= max(self.data.sensor_bands or []):
                    return True
        return False

    def entries(self, part: str, classes: list[str] | None = None) -> list[Entry]:
        """With their labels numbered by `classes`, or else as the training part's."""
        entries = self.parts[part]
        if part == "unlabelled":
            return entries
        names, is_binary = classes or list(self.legend.classes.values()), self._is_binary(part)
        # One group could not be split, so its frames are left to be divided as neighbours.
        is_one_group = len({entry.group for entry in entries}) == 1
        return [
            replace(
                entry,
                labels=replace(entry.labels, classes=names, is_binary=is_binary),
                group=None if is_one_group else entry.group,
            )
            for entry in entries
            if entry.labels
        ]

    def require_named_sensor(self) -> None:
        """Without this, a forgotten or mistyped modality would quietly train on colour alone."""
        if self.data.modality == "none" or any(map(self.has_sensor, self.parts)):
            return
        parts = layout.split_folders(self.data).values()
        found = (each for part in parts for each in layout.recordings_in(part))
        others = [
            sub for each in found for sub in subfolders(each) if sub.name not in ("rgb", "labels")
        ]
        self.problems += [
            f"{folder} is not read, since the modality is `{self.data.modality}`. If it holds the "
            f"sensor, give the modality as `{folder.name}`; if there is no sensor, as `none`."
            for folder in others[:1]
        ]

    def _labelled(self, folder: Path, is_scored: bool, skip: Path | None = None) -> list[Entry]:
        if found := [each for each in layout.recordings_in(folder) if each != skip]:
            home = self.root.parent if layout.split_of(self.root.name) else self.root
            paths = layout.legend_files(folder, self.root, home)
            legend = read_legend(paths[0]) if paths else self._default
            if legend is None:
                raise UserError(f"{self.root / 'classes.txt'} is missing.")
            entries = [e for each in found for e in self._usual(folder, each, legend, is_scored)]
            return recordings.grouped(entries, by_folder=True)
        files = [path for path in visible_files(folder) if not (skip and path.is_relative_to(skip))]
        export = Export(folder, files, self.root, self.problems, self._default)
        sensors = export.take({self.data.modality, "depth"})
        for read in coco.read, labelme.read, masks.read, yolo.read:
            before = len(self.problems)
            if (entries := read(export)) or len(self.problems) > before:
                if sensors and self.data.modality != "none":
                    entries = export.with_sensors(entries, sensors, self.data.max_gap)
                return recordings.grouped(entries, by_folder=False)
        raise UserError(
            f"{folder} holds neither rgb/ and labels/, nor an export of masks, "
            "or of COCO, LabelMe or YOLO polygons."
        )

    def _pool(self, folder: Path) -> list[Entry]:
        if layout.sensor_folder(folder, self.data.modality):
            require_folder(folder / "rgb")
        if found := layout.recordings_in(folder):
            entries = [entry for each in found for entry in self._usual(folder, each, None, True)]
        else:
            entries = pairing.pair_images(folder, None, self.problems)
        kept = recordings.thinned(entries, self.data.raw)
        if len(kept) < len(entries):
            self.notes.append(f"The recordings' {len(entries)} frames are thinned to {len(kept)}.")
        return recordings.grouped(kept, by_folder=True)

    def _usual(self, part: Path, folder: Path, legend: Legend | None, whole: bool) -> list[Entry]:
        """From `rgb/`, `labels/` and the sensor's folder, which must cover all if `whole`."""
        images, problems = pairing.images_in(folder / "rgb", self.problems), self.problems
        stems, labels, sensors = set(images), {}, {}

        def require_partners(stems: set[str], where: Path) -> None:
            problems.extend(f"{images[stem]} has no partner in {where}." for stem in sorted(stems))

        def refuse_strays(files: list[Path]) -> None:
            problems.extend(f"{path} has no partner in {folder / 'rgb'}." for path in files)

        if legend:
            require_folder(folder / "labels")
            files = pairing.images_in(folder / "labels", problems)
            partners = pairing.match(images, files)
            require_partners(stems - partners.keys(), folder / "labels")
            refuse_strays(pairing.unmatched(files, partners))
            labels = {stem: Annotation(path, legend) for stem, path in partners.items()}
            stems = set(partners)
        if where := layout.sensor_folder(folder, self.data.modality):
            files = pairing.images_in(where, problems)
            sensors = pairing.match_sensors(images, files, self.data.max_gap)
            lone, is_timed = stems - sensors.keys(), pairing.timed(images) and pairing.timed(files)
            if is_timed and not sensors:
                problems.append(
                    f"No file in {where} is within {self.data.max_gap:g} s of an image. "
                    "Check the two clocks, or set segmentation.data.max_gap."
                )
            elif is_timed and not legend:
                if lone:
                    self.notes.append(f"{len(lone)} frames have no partner in time in {where}.")
            elif whole:
                require_partners(lone, where)
            elif lone and not is_timed:
                refuse_strays(pairing.unmatched(files, sensors))
            stems -= lone if whole else set()
        prefix = "" if folder == part else f"{pairing.name_below(part, folder)}/"
        return [
            Entry(prefix + stem, images[stem], sensors.get(stem), labels.get(stem))
            for stem in sorted(stems)
        ]

    def _is_binary(self, part: str) -> bool:
        """Whether 255 is the second of two classes: it is, if no mask of the part holds a 1."""
        labels = [entry.labels for entry in self.parts[part] if entry.labels]
        if not labels or any(each.draw or list(each.legend.lines) != [0, 1] for each in labels):
            return False
        if self.data.binary_masks is not None:
            return self.data.binary_masks
        showing: dict[int, Path] = {}
        for each in labels:
            with suppress(UserError), closing(open_raster(each.path)) as raster:
                values = values_in(raster, each.legend)
                if {1, IGNORE} <= values:
                    return False
                showing = dict.fromkeys(values, each.path) | showing
        if {1, IGNORE} <= showing.keys():
            self.problems.append(
                f"{showing[1]} holds 0 and 1, but {showing[IGNORE]} holds 0 and 255. Say whether "
                "255 is the second class with segmentation.data.binary_masks: true or false."
            )
        return IGNORE in showing and 1 not in showing


def labelled_entries(
    folder: Path, reading: Reading, classes: dict[int, str], problems: list[str]
) -> list[Entry]:
    """What to score a model on: a folder like a `test` part, or a set's or an export's test split.

    Labels are numbered in the order of `classes`, the model's label values and their names.
    """
    lines = dict.fromkeys(range(max(classes)), "void") | classes
    data = SegmentationData(folder=folder, modality=reading.modality)
    dataset = SegmentationSet(data, problems, Legend(lines, source="the model"))
    return dataset.entries("test" if "test" in dataset.parts else "train", list(classes.values()))
