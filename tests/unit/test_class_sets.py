"""Classification sets: class folders, ready-made splits, and tables of labels."""

import os

import numpy as np
import pytest
from support.data import save

from secondsight.data.sources import class_folders
from secondsight.data.store import Store
from secondsight.runtime.errors import UserError


def fill(folder, names):
    for number, name in enumerate(names.split()):
        save(np.full((4, 4), number, np.uint8), folder / f"{name}.png")
    return folder


def stored(folder, *keys):
    class_folders.ingest_folder(folder, 28, folder.with_suffix(".h5"))
    items = Store(folder.with_suffix(".h5")).items
    return [tuple(item.get(key) for key in keys or ("label", "part")) for item in items]


@pytest.mark.parametrize(
    "train, test, third",
    [
        ("train", "test", "predict"),
        ("Training", "Testing", "extra/a"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred/seg_pred"),
        ("train", "valid", "unlabelled"),
    ],
)
def test_a_third_folder_does_not_make_the_parts_classes(tmp_path, train, test, third):
    folder = fill(tmp_path / "set", f"{train}/a/0 {train}/b/0 {test}/a/0 {third}/0")
    assert sorted(stored(folder)) == [("a", "test"), ("a", "train"), ("b", "train")]


def test_train_may_be_a_class_but_loose_parts_are_none(tmp_path):
    assert stored(fill(tmp_path / "a", "bus/0 train/0"), "label") == [("bus",), ("train",)]
    places = "beach/0 lab/0 road/0 test_tube/0 train_station/0 wood/0"
    assert len(set(stored(fill(tmp_path / "places", places)))) == 6
    for name, files in {
        "b": "train/0 test/0",
        "d": "train/a/0 train/b/0 more/0",
        "c": "x/a/0 x/b/0 y/a/0",
    }.items():
        with pytest.raises(UserError, match="parts of a split or classes"):
            stored(fill(tmp_path / name, files))


@pytest.mark.parametrize("fault", ["link", "mount point", "unreadable"])
def test_a_class_that_cannot_be_reached_stops_the_run(tmp_path, monkeypatch, fault):
    folder, scan = fill(tmp_path / "set", "a/0 b/0"), os.scandir
    if fault == "link":
        (folder / "gone").symlink_to(tmp_path / "unplugged")
    else:
        (folder / "gone").mkdir()
    if fault == "unreadable":  # root reads any folder, so listing is made to fail
        fill(folder, "gone/0")
        monkeypatch.setattr(
            os, "scandir", lambda path: scan(f"{path}/0.png" if path.name == "gone" else path)
        )
    with pytest.raises(UserError, match="set/gone"):
        stored(folder)


def test_a_name_in_latin_1_becomes_text(tmp_path):
    folder = fill(tmp_path / "set", os.fsdecode(b"for\xeat/0 lac/0"))
    assert stored(folder, "label") == [("forêt",), ("lac",)]


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("file,label\nimg/001.png,café\nimg/002.png,tea\n", "utf-8-sig"),
        ("001.png,café\r\n002.png,tea", "cp1252"),
        ("sep=;\nMy labels;\n;\nKlasse;Bild\n café ;C:\\data\\img\\001.PNG\n;\ntea;002\n", "utf-8"),
        ("\tid\tnote\tClass\n1\t2\tx\ttea\n2\t1\ty\tcafé\n", "utf-16"),
        ("filename, café, tea\n001.png, 1, 0\n002.png, 0, 1\n", "utf-8"),
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text, encoding):
    folder = fill(tmp_path / "set", "img/001 img/002")
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    assert stored(folder, "name", "label") == [("img/001.png", "café"), ("img/002.png", "tea")]


def test_a_table_may_give_the_split_and_the_groups(tmp_path):
    folder = fill(tmp_path / "set", "a b c")
    (folder / "t.csv").write_text("image,label,split,patient\na,x,train,p\nb,y,train,p\nc,x,val,q")
    assert stored(folder, "part", "group") == [("train", "p"), ("train", "p"), ("test", "q")]


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("z.png,x\na.png,x\nb.png,y", "Line 1 .* `z.png`, which is no file"),
        ("a.png,x\nb.png,y\na.png,y", "Line 3 .* a second label"),
        ("a.png,cat\nb.png,Cat", "`Cat` and `cat`"),
        ("file,kind,size\na.png,x,big\nb.png,y,big", "Head that one `label`"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, text, complaint):
    folder = fill(tmp_path / "set", "a b")
    (folder / "labels.csv").write_text(text)
    with pytest.raises(UserError, match=complaint):
        stored(folder)


def test_folders_and_a_table_must_not_disagree(tmp_path):
    folder = fill(tmp_path / "set", "part1/a part1/b part2/c")
    (folder / "labels.csv").write_text("a,x\nb,y\nc,x")
    with pytest.raises(UserError, match="Name the table"):
        stored(folder)
    entries = class_folders.class_entries(folder / "labels.csv", [])
    assert [entry.label for entry in entries] == ["x", "y", "x"]
