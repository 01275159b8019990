"""A user's classification set: one folder a class, or images with a table of their labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from secondsight.data import fitting, store
from secondsight.data.sample import Entry, Sample
from secondsight.data.sources import layout
from secondsight.data.sources.label_table import ImageIndex, read_table
from secondsight.data.sources.pairing import image_files, is_image, name_below
from secondsight.data.sources.recordings import copied_from
from secondsight.io.formats import SUFFIXES
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError, refuse_if_any
from secondsight.runtime.files import readable, require_folder, subfolders, visible_files
from secondsight.runtime.parallel import each
from secondsight.settings.data import ColourSettings

_POOL = re.compile(r"pred|infer|unlabel|^new$", re.IGNORECASE)
_MOST_PARTS = 4


def ingest_folder(
    folder: Path,
    size: int,
    prepared: Path,
    colour: ColourSettings | None = None,
    table: str | None = None,
) -> None:
    problems: list[str] = []
    entries = ClassSet(folder / (table or ""), problems).for_training()
    _write(folder, entries, fit_colour(entries, colour).reading, size, prepared, problems)


def ingest_unlabelled(folder: Path, labelled: Path, size: int, prepared: Path) -> None:
    _write(folder, unlabelled_entries(folder), store.Store(labelled).reading, size, prepared, [])


def unlabelled_entries(folder: Path) -> list[Entry]:
    require_folder(folder)
    if not (files := image_files(folder)):
        raise UserError(f"{folder} holds no image.")
    return [Entry(name_below(folder, path), path) for path in files]


def class_entries(folder: Path, problems: list[str]) -> list[Entry]:
    """What to score a model on: all the images, or the scored part if the set comes split."""
    return [entry for entry in ClassSet(folder, problems).entries if entry.part != "train"]


def fit_colour(entries: list[Entry], colour: ColourSettings | None) -> fitting.ColourFit:
    images = [entry.image for entry in entries if entry.part != "test"]
    return fitting.fit_colour(images, colour or ColourSettings())


def read_items(
    entries: list[Entry], reading: Reading, size: int, problems: list[str]
) -> Iterator[store.Item]:
    def read(entry: Entry) -> store.Item:
        sample = Sample(entry.name, reading.image(entry.image), group=entry.group)
        facts = {"label": entry.label, "part": entry.part, "pixel_size": sample.size[::-1]}
        item = store.Item.of(sample, (size, size))
        item.facts |= {key: value for key, value in facts.items() if value}
        return item

    return each(read, entries, problems)


class ClassSet:
    """Each image with its label, and its part if the set comes split into train and test."""

    def __init__(self, source: Path, problems: list[str]) -> None:
        """`source` is the set's folder, or a table in it."""
        self.folder = source.parent if source.is_file() else source
        self.problems, self.notes = problems, list[str]()
        require_folder(self.folder)
        files = visible_files(self.folder)
        self.images = list(filter(is_image, files))
        if source.is_file():
            if not (entries := self._from_tables([source], problems)):
                raise UserError(
                    f"{source} is no table of the images in {self.folder} and their labels."
                )
        else:
            entries = self._choose(
                [path for path in files if path.suffix.lower() in (".csv", ".tsv")]
            )
        if left := len(self.images) - len(entries):
            self.notes.append(f"{left} files are in no class, and are left out.")
        roles = layout.parts_for({entry.part or "train" for entry in entries})
        is_split = {"train", "test"} <= set(roles.values())
        self.entries = [
            replace(
                entry,
                part=roles[entry.part or "train"] if is_split else None,
                group=entry.group or copied_from(entry.name),
            )
            for entry in entries
            if entry.part != "unlabelled"
        ]

    def for_training(self) -> list[Entry]:
        trained = {entry.label for entry in self.entries if entry.part != "test"}
        untrained = {str(entry.label) for entry in self.entries if entry.label not in trained}
        self.problems += [
            f"The class `{name}` has no image under train." for name in sorted(untrained)
        ]
        if len(trained) < 2:
            self.problems.append(
                f"{self.folder} needs two classes or more: one subfolder of images a class, "
                "or a CSV file of images and labels."
            )
        return self.entries

    def _choose(self, tables: list[Path]) -> list[Entry]:
        """By the folders or by the tables, whichever gives classes. Both must not disagree."""
        folder_faults, table_faults, listed = list[str](), list[str](), list[Entry]()
        sorted_in = self._from_folders(folder_faults)
        has_folders = len({entry.label for entry in sorted_in}) > 1
        try:
            listed = self._from_tables(tables, table_faults)
        except UserError:
            if not has_folders:
                raise
        if not has_folders and (listed or table_faults):
            self.problems += table_faults
            return listed
        labels = {entry.image: entry.label for entry in sorted_in}
        pairs = {(labels[entry.image], entry.label) for entry in listed if entry.image in labels}
        if len(pairs) > len(dict(pairs)):
            raise UserError(
                f"{self.folder} has class folders, and a table that gives other labels. "
                "Name the table in place of the folder, or move it away."
            )
        self.problems += folder_faults
        return sorted_in

    def _from_tables(self, tables: list[Path], problems: list[str]) -> list[Entry]:
        entries: dict[Path, Entry] = {}
        for table in tables:
            if "submission" in table.name.lower() and len(tables) > 1:
                continue  # a competition's template, whose labels are made up
            near = [path for path in self.images if path.is_relative_to(table.parent)]
            index = ImageIndex(near or self.images, self.folder)
            for entry in read_table(table, index, self.folder, problems):
                names = (table.stem, *entry.name.split("/")[:-1])
                names = tuple(name for name in names if name != entry.label)
                part = entry.part or next(filter(None, map(layout.split_of, names)), None)
                known = entries.setdefault(entry.image, replace(entry, part=part))
                if known.label != entry.label:
                    problems.append(f"{table} gives {entry.image} a second label.")
        return [entries[image] for image in sorted(entries)]

    def _from_folders(self, problems: list[str]) -> list[Entry]:
        entries, tops = [], subfolders(self.folder)
        for home, split in self._homes(tops, problems).items():
            inside = [path for path in self.images if path.parts[: len(home.parts)] == home.parts]
            for path in inside:
                label, *rest = path.parts[len(home.parts) :]
                if rest:
                    name = name_below(self.folder, path)
                    entries.append(Entry(name, path, label=readable(label), part=split))
                elif path.suffix.lower() in SUFFIXES:
                    problems.append(f"{path} is in no class folder.")
            # The mount point of an unplugged disk is an empty folder.
            empty = (each for each in subfolders(home) if not any(each.iterdir()))
            if split in (None, "train"):
                problems += [f"{each} is empty. Fill it or remove it." for each in empty]
        return entries

    def _homes(self, tops: list[Path], problems: list[str]) -> dict[Path, str | None]:
        """The folders that hold the class folders, and the split that each is."""
        splits = {top: split for top in tops if (split := layout.split_of(top.name))}
        homes = {_unwrapped(top): split for top, split in splits.items() if split != "unlabelled"}
        sorted_in = {home: split for home, split in homes.items() if subfolders(home)}
        # `train` may be a class too, beside `bus` and `car`.
        is_divided = "train" in homes.values() and set(homes.values()) != {"train"}
        only_pools = all(top in splits or _POOL.search(top.name) for top in tops)
        if "train" in sorted_in.values() and (is_divided or only_pools):
            empty = (home for home in homes if not image_files(home))
            problems += [f"{home} holds no image. Fill it or remove it." for home in empty]
            return dict(sorted_in)
        inner = [each.name for top in tops for each in subfolders(top)]
        is_nested = not {path.parent for path in self.images} & set(tops)
        share_classes = is_nested and len(set(inner)) < len(inner)
        holds_classes = (
            any(len(subfolders(home)) > 1 for home in homes) and len(tops) <= _MOST_PARTS
        )
        if share_classes or holds_classes or (is_divided and len(tops) <= _MOST_PARTS):
            problems.append(
                f"The folders in {self.folder} ({', '.join(top.name for top in tops)}) may be "
                "parts of a split or classes. Name the parts train, val and test, and put each "
                "class's images directly in its own folder."
            )
            return {}
        pools = (top for top in tops if splits.get(top) == "unlabelled")
        problems += [
            f"{top} is no class. Move it out, and give it as --unlabelled." for top in pools
        ]
        return {self.folder: None}


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often gives `train/train`."""
    inner = subfolders(folder)
    return inner[0] if [each.name for each in inner] == [folder.name] else folder


def _write(
    folder: Path,
    entries: list[Entry],
    reading: Reading,
    size: int,
    prepared: Path,
    problems: list[str],
) -> None:
    items = read_items(entries, reading, size, problems)
    store.write(prepared, items, len(entries), {"reading": reading.model_dump()})
    refuse_if_any(f"{folder} needs these changes:", problems)
