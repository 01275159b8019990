"""One labelled image in each tool's format gives the same labels."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask
from support.data import ingested, save

from secondsight.data.sources.labelled import labelled_entries
from secondsight.data.sources.layout import parts_of
from secondsight.io.legends import read_legend
from secondsight.io.reading import Reading
from secondsight.runtime.errors import UserError
from secondsight.settings.data import SegmentationData

CLASSES = ["background", "wall", "window"]
COLOURS = np.uint8([[0, 0, 0], [250, 50, 83], [0, 90, 200]])
BOXES = {"wall": (10, 20, 150, 90), "window": (40, 30, 80, 60)}
TRUTH = np.zeros((100, 200), np.uint8)
for value, (left, top, right, bottom) in enumerate(BOXES.values(), 1):
    TRUTH[top:bottom, left:right] = value
PHOTO = COLOURS[TRUTH]
SPLITS = {"train": "a", "valid": "b"}


def outline(name):
    left, top, right, bottom = BOXES[name]
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def coco_document(stem, shape_of):
    # As Roboflow writes it: the project is category 0, and small shapes may come first.
    names = ["wall", *BOXES]
    return {
        "images": [{"id": 7, "file_name": f"{stem}.jpg", "height": 100, "width": 200}],
        "categories": [
            {"id": at, "name": name, "supercategory": "wall"} for at, name in enumerate(names)
        ],
        "annotations": [
            {"image_id": 7, "category_id": at, "segmentation": shape_of(names[at])} for at in (2, 1)
        ],
    }


def coco_polygons(root):
    for split, stem in SPLITS.items():
        save(PHOTO, root / split / f"{stem}.jpg")
        document = coco_document(stem, lambda name: [outline(name).ravel().tolist()])
        write(root / split / "_annotations.coco.json", document)


def coco_run_lengths(root):
    def runs(name):
        inside = np.asfortranarray(CLASSES.index(name) == TRUTH)
        if name == "wall":
            return {"size": [100, 200], "counts": mask.encode(inside)["counts"].decode()}
        edges = np.flatnonzero(np.diff(inside.ravel("F"))) + 1
        return {"size": [100, 200], "counts": np.diff([0, *edges, inside.size]).tolist()}

    for split, stem in {"train2017": "a", "val2017": "b"}.items():
        save(PHOTO, root / split / f"{stem}.jpg")
        write(root / "annotations" / f"instances_{split}.json", coco_document(stem, runs))


def labelme(root):
    shapes = [
        {"label": "wall", "points": outline("wall").tolist(), "shape_type": "polygon"},
        {
            "label": "window",
            "points": outline("window")[[2, 0]].tolist(),
            "shape_type": "rectangle",
        },
    ]
    for split, stem in SPLITS.items():
        save(PHOTO, root / split / "photos" / f"{stem}.jpg")
        write(root / split / f"{stem}.json", {"shapes": shapes, "imagePath": f"photos\\{stem}.jpg"})


def yolo(root):
    lines = (
        f"{at} {' '.join(map(str, (outline(name) / (200, 100)).ravel()))}"
        for at, name in enumerate(BOXES)
    )
    text = "\n".join(lines)
    for split, stem in SPLITS.items():
        save(PHOTO, root / "images" / split / f"{stem}.jpg")
        write(root / "labels" / split / f"{stem}.txt", text)
    write(root / "data.yaml", "names:\n  0: wall\n  1: window\n")


def voc_layout(root, drawn):
    for split, stem in SPLITS.items():
        save(PHOTO, root / "JPEGImages" / f"{stem}.jpg")
        save(drawn, root / "SegmentationClass" / f"{stem}.png")
        save(PHOTO[::-1], root / "SegmentationObject" / f"{stem}.png")
        write(root / "ImageSets/Segmentation" / f"{split}.txt", f"{stem}\n")
    write(root / "ImageSets/Segmentation/trainval.txt", "a\nb\n")


def cvat(root):
    voc_layout(root, COLOURS[TRUTH])
    lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(CLASSES, COLOURS, strict=True)]
    write(root / "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *lines]))


def cvat_through_an_optimiser(root):
    cvat(root)
    shuffled = Image.fromarray(2 - TRUTH)
    shuffled.putpalette(COLOURS[::-1].tobytes())
    voc_layout(root, shuffled)


def voc(root):
    indexed = Image.fromarray(TRUTH)
    indexed.putpalette(COLOURS.tobytes())
    voc_layout(root, indexed)
    write(root / "class_names.txt", "\n".join(CLASSES))


def roboflow(root):
    for split, stem in SPLITS.items():
        save(PHOTO, root / split / f"{stem}.jpg")
        save(TRUTH, root / split / f"{stem}_mask.png")
        write(
            root / split / "_classes.csv", "Pixel Value, Class\n0, background\n1, wall\n2, window"
        )


EXPORTS = [
    coco_polygons,
    coco_run_lengths,
    labelme,
    yolo,
    cvat,
    cvat_through_an_optimiser,
    voc,
    roboflow,
]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_classes_splits_and_labels(tmp_path, export):
    export(tmp_path)
    assert list(parts_of(SegmentationData(folder=tmp_path))) == ["train", "test"]
    for part, stem in ("train", "a"), ("test", "b"):
        store = ingested(tmp_path, part)
        assert store.description["classes"] == CLASSES
        assert [item["name"][-1] for item in store.items] == [stem]
        # LabelMe includes a shape's outline, and the others do not.
        assert (store.truth(0) == TRUTH).mean() >= (0.98 if export is labelme else 1)


def test_an_export_is_a_test_set_by_its_class_names(tmp_path):
    roboflow(tmp_path / "set")
    write(tmp_path / "set/train/_classes.csv", "0,background\n1,window\n2,wall")
    coco_polygons(tmp_path / "other")
    swapped = np.uint8([0, 2, 1])[TRUTH]
    store = ingested(tmp_path / "set", "test", test=tmp_path / "other/valid")
    assert np.array_equal(store.truth(0), swapped)
    classes = {0: "background", 1: "window", 2: "wall"}
    (entry,) = labelled_entries(tmp_path / "other", Reading(), classes, [])
    with entry.open(Reading()) as stack:
        assert np.array_equal(stack.read().labels, swapped)


def test_images_masks_and_a_sensor_pair_within_each_split(tmp_path):
    write(tmp_path / "classes.txt", "\n".join(CLASSES))
    for level, split in enumerate(SPLITS):
        for kind, values in {"images": PHOTO, "masks": TRUTH, "thermal": TRUTH * 0 + level}.items():
            save(values, tmp_path / split / kind / "0.png")
    assert (ingested(tmp_path, "test", modality="thermal").array("sensor") == 1).all()


def test_an_export_takes_a_pool_with_a_sensor_that_it_lacks(tmp_path):
    cvat(tmp_path / "set")
    save(PHOTO, tmp_path / "pool/rgb/x.jpg")
    save(TRUTH, tmp_path / "pool/thermal/x.png")
    given = {"unlabelled": tmp_path / "pool", "modality": "thermal"}
    parts = parts_of(SegmentationData(folder=tmp_path / "set", **given))
    assert [part for part in parts if parts[part].has_sensor] == ["unlabelled"]
    assert ingested(tmp_path / "set", **given).reading.bands == 1


@pytest.mark.parametrize(
    "export, file, content, complaint",
    [
        (yolo, "labels/train/a.txt", "0 0.5 0.5 0.1 0.1", "Line 1 .* is a box"),
        (yolo, "labels/train/a.txt", "5 0 0 1 0 1 1", "class 5"),
        (
            coco_polygons,
            "train/_annotations.coco.json",
            coco_document("a", lambda _: []),
            "2 boxes",
        ),
        (
            coco_polygons,
            "train/_annotations.coco.json",
            coco_document("c", lambda _: [[0] * 6]),
            "c.jpg",
        ),
        (
            coco_polygons,
            "train/_annotations.coco.json",
            coco_document("a", lambda _: [[0, 0, 1e12, 0, 5, 5]]),
            "far outside",
        ),
        (coco_polygons, "train/_annotations.coco.json", '{"images": [', "json cannot be read"),
        (labelme, "train/a.json", {"shapes": [{}]}, "a.json cannot be read"),
        (cvat, "labelmap.txt", "background:0,0,0::\nwall:250,50,83::", "colour 0,90,200"),
    ],
)
def test_a_faulty_export_is_refused_by_name(tmp_path, export, file, content, complaint):
    export(tmp_path)
    write(tmp_path / file, content)
    with pytest.raises(UserError, match=complaint):
        ingested(tmp_path)


FORMS = {
    "{name}": "",
    " {name} ": "Class\n",
    "{name}\t": "__ignore__\n",
    "{name}:{value},0,9::": "# label:color_rgb:parts:actions\n",
    "{name}:::": "",
    '{value};"{name}"': "Pixel Value;Class\n",
    "{value} {name}": "",
    "{name} = {value}": "",
    "{name},{value},0,9": "name,r,g,b\n",
    "{value} 0 9\t{name}": "",
}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.sampled_from(["sky", "café", "2 euro", "tv/monitor", "zone 3"]), min_size=2, unique=True
    ),
    st.sampled_from(list(FORMS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_form_of_class_list_gives_the_same_names(tmp_path_factory, names, form, encoding, end):
    lines = "".join(form.format(name=name, value=at) + "\n" for at, name in enumerate(names))
    path = tmp_path_factory.getbasetemp() / "classes.txt"
    path.write_text(FORMS[form] + lines, encoding, newline=end)
    assert read_legend(path).classes == dict(enumerate(names))


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("sky:0,0,0::\nroad:1,two,3::", "has the line `road:1,two,3::`"),
        ("sky\n\nroad", "value 1 has a blank line"),
        ("0,sky\n0,road", "`0` is there twice"),
        ("0,sky\n1,road\n300,car", "values from 0 to 254"),
    ],
)
def test_an_unclear_class_list_is_refused(tmp_path, text, complaint):
    write(tmp_path / "classes.txt", text)
    with pytest.raises(UserError, match=complaint):
        read_legend(tmp_path / "classes.txt")
