import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.data import class_folder, pixels, save, segmentation_folder, zip64

from secondsight.classification.split import divide, split
from secondsight.data.sources import class_archives, class_folders, folders
from secondsight.data.sources.catalogue import IMAGE_SETS
from secondsight.data.sources.synthetic.archives import write_tar
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.data.store import Store
from secondsight.io import images
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import read_json
from secondsight.segmentation.roles import hold_out
from secondsight.settings.data import SegmentationData


def ingest(folder, modality="depth"):
    folders.ingest(
        SegmentationData(folder=folder, modality=modality), "train", (42, 56), folder / "train.h5"
    )
    return Store(folder / "train.h5")


def turned(array):
    """Stored on its side, with the EXIF tag that sets it upright."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return {"pixels": np.rot90(array).copy(), "exif": exif}


def as_palette(labels, colours):
    image = Image.fromarray(labels)
    image.putpalette(colours)
    return image


def test_a_messy_lossless_copy_is_stored_as_the_clean_one(tmp_path):
    clean = segmentation_folder(tmp_path / "clean", 4, 0, 0)
    rgb, depth, labels = (
        [pixels(path) for path in sorted((clean / "train" / kind).iterdir())]
        for kind in ("rgb", "depth", "labels")
    )
    messy = tmp_path / "messy" / "train"
    save(rgb[0], messy / "rgb/00 café.TIFF")
    save(path=messy / "rgb/01.JPG", format="PNG", **turned(rgb[1]))
    save(Image.fromarray(rgb[2]).convert("RGBA"), messy / "rgb/02 部屋.webp", lossless=True)
    save(rgb[3], messy / "rgb/03.v2.bmp")
    save((depth[0] / 1000).astype(np.float32), messy / "depth/00 cafe\u0301.tif")
    np.save(messy / "depth/01.npy", depth[1] / 1000)
    save(depth[2].repeat(2, 0).repeat(2, 1), messy / "depth/02 部屋.png")
    save(depth[3].astype(np.int32), messy / "depth/03.v2.tif")
    save(as_palette(labels[0], bytes(range(255, 0, -1))), messy / "labels/00 café.png")
    save(labels[1].astype(np.uint16), messy / "labels/01.PNG")
    save(np.dstack([labels[2]] * 3), messy / "labels/02 部屋.png")
    greys = bytes(np.repeat(np.arange(13, -1, -1, dtype=np.uint8), 3))
    save(as_palette(13 - labels[3], greys), messy / "labels/03.v2.png")
    for clutter in ".DS_Store", "._01.JPG", "Thumbs.db", "__MACOSX/01.png", "notes.txt":
        (messy / "rgb" / clutter).parent.mkdir(exist_ok=True)
        (messy / "rgb" / clutter).write_text("clutter")
    names = (clean / "classes.txt").read_text().replace("\n", " \r\n")
    (messy.parent / "classes.txt").write_bytes(f"\ufeff{names}\r\n\r\n".encode())
    ours, theirs = ingest(messy.parent), ingest(clean)
    assert ours.description["classes"] == theirs.description["classes"]
    for key in "rgb", "sensor", "labels":
        assert np.array_equal(ours.array(key), theirs.array(key))


def test_every_faulty_file_is_named_in_one_message(tmp_path):
    train = segmentation_folder(tmp_path, 9, 0, 0) / "train"
    (train / "labels/00.png").unlink()
    save(pixels(train / "rgb/01.png"), train / "rgb/01.jpg")
    save(pixels(train / "rgb/02.png"), train / "labels/02.png")
    save(pixels(train / "labels/03.png") + 20, train / "labels/03.png")
    save(pixels(train / "depth/04.png") // 1000, train / "depth/04.png")
    (train / "rgb/05.png").write_bytes((train / "rgb/05.png").read_bytes()[:500])
    save(pixels(train / "labels/06.png").T.copy(), train / "labels/06.png")
    save(pixels(train / "labels/07.png"), train / "labels/07.png", format="JPEG")
    with pytest.raises(UserError) as error:
        ingest(tmp_path)
    for complaint in (
        "00.png has no partner",
        "01.png share a stem",
        "02.png is colour-coded",
        "03.png holds label 3",
        "04.png has a median depth",
        "05.png cannot be read",
        "06.png is 120×160",
        "07.png is a JPEG",
    ):
        assert complaint in str(error.value)
    assert "08.png" not in str(error.value)


@pytest.mark.parametrize(
    "image, seen",
    [
        (Image.new("L", (2, 2), 90), 90),
        (Image.new("I;16", (2, 2), 90 * 257), 90),
        (Image.new("CMYK", (2, 2), (0, 0, 0, 165)), 90),
        (Image.new("RGBA", (2, 2), (9, 9, 9, 0)), 255),
        (Image.new("RGB", (2, 2), (90, 90, 90)).quantize(), 90),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_images_load_as_a_person_sees_them(tmp_path, image, seen):
    assert images.read_rgb(save(image, tmp_path / "a.tif")).getpixel((0, 0)) == (seen,) * 3


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_decompression_bomb_is_refused_by_its_header(side):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    png = file.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(UserError, match=r"bomb\.png is over the limit"):
        images.read_rgb("bomb.png", bomb)


def test_zero_is_a_hole_in_depth_but_a_reading_of_another_sensor(tmp_path):
    path = save(np.array([[0, 2000]], np.uint16), tmp_path / "a.png")
    assert np.array_equal(images.read_sensor(path, "depth"), [[np.nan, 2]], equal_nan=True)
    assert images.read_sensor(path, "thermal").tolist() == [[0, 2000]]


def test_validation_takes_whole_blocks_of_neighbours(tmp_path):
    held = hold_out(ingest(segmentation_folder(tmp_path, 20, 0, 0)), 0.3)
    assert len(held) == 6
    assert all(row ^ 1 in held for row in held)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 25)), max_size=60),
    st.floats(0.05, 0.95),
)
def test_identical_images_never_straddle_a_split(facts, share):
    items = [{"label": label, "pixels": content} for label, content in facts]
    train, held = divide(items, list(range(len(items))), share)
    assert sorted(train + held) == list(range(len(items)))
    assert not {items[row]["pixels"] for row in train} & {items[row]["pixels"] for row in held}


def split_folder(folder, seed=0, validation=0):
    class_folders.ingest_folder(folder, 32, folder.with_suffix(".h5"))
    split(folder.with_suffix(".h5"), 0.8, validation, seed, folder.with_suffix(".json"))
    items, rows = Store(folder.with_suffix(".h5")).items, read_json(folder.with_suffix(".json"))
    return [[items[row]["pixels"] for row in rows[side]] for side in ("train", "scored")]


@pytest.mark.parametrize("per_class, scored", [(3, 1), (10, 2)])
def test_splits_are_stratified_seeded_and_blind_to_file_names(tmp_path, per_class, scored):
    folder = class_folder(tmp_path / "set", per_class)
    train, test = split_folder(folder)
    assert len(test) == 6 * scored
    assert split_folder(folder, seed=1)[1] != test
    fitted, held = split_folder(folder, validation=0.3)
    assert sorted(fitted + held) == sorted(train)
    for path in list(folder.rglob("*00.png")):
        path.rename(path.with_name("zz é.PNG"))
    assert split_folder(folder) == [train, test]


def test_a_ready_made_split_is_kept_without_its_leaks(tmp_path):
    class_folder(tmp_path / "set/Train", 3)
    save(pixels(tmp_path / "set/Train/lined/lined00.png"), tmp_path / "set/test/lined/copy.png")
    train, test = split_folder(tmp_path / "set")
    assert (len(train), len(test)) == (17, 1)


def ingest_archive(path, name, official=False, lists=None):
    mark = path.with_name(f"{path.name}.verified")
    class_archives.ingest_archive(
        mark, IMAGE_SETS[name], 32, official, path.with_name("set.h5"), lists
    )
    return Store(path.with_name("set.h5")).items


def test_dtds_official_split_and_stray_file(tmp_path):
    lists = {
        "train1": b"lined/lined00.jpg\n",
        "val1": b"lined/lined01.jpg\n",
        "test1": b"banded/banded00.jpg",
    }
    extras = [(f"dtd/labels/{name}.txt", text) for name, text in lists.items()]
    extras.append(("dtd/images/lined/.directory", b""))
    write_tar(tmp_path / "dtd.tar.gz", [*class_images("dtd/images", 2, "JPEG", 0), *extras])
    assert len(ingest_archive(tmp_path / "dtd.tar.gz", "dtd")) == 12
    parts = [item["part"] for item in ingest_archive(tmp_path / "dtd.tar.gz", "dtd", official=True)]
    assert parts == ["test", "train", "train"]


def test_indoors_odd_names_and_lists(tmp_path):
    content = next(class_images("", 1, "TIFF", 0))[1]
    names = ["nursery/baby's_room.jpg.jpg", "office/Meeting Room.JPG", "office/x_bmp.jpg"]
    write_tar(tmp_path / "indoor.tar", [(f"Images/{name}", content) for name in names])
    (tmp_path / "TrainImages.txt").write_text("\n".join(names[:2]))
    (tmp_path / "TestImages.txt").write_text(names[2])
    lists = [tmp_path / f"{name}Images.txt.verified" for name in ("Train", "Test")]
    items = ingest_archive(tmp_path / "indoor.tar", "indoor67", True, lists)
    assert [(item["name"], item["part"]) for item in items] == list(
        zip(names, ["train", "train", "test"], strict=True)
    )


@pytest.mark.parametrize(
    "content, complaint",
    [
        (zip64([("AID/a/../../../b.jpg", b""), ("AID/x", b"")]), "points outside its folder"),
        (zip64(class_images("AID", 1, "JPEG", 0))[:-200], r"AID\.zip cannot be read"),
    ],
    ids=["escaping member", "truncated"],
)
def test_bad_archives_are_refused_by_name(tmp_path, content, complaint):
    (tmp_path / "AID.zip").write_bytes(content)
    with pytest.raises(UserError, match=complaint):
        ingest_archive(tmp_path / "AID.zip", "aid")


def test_black_and_white_masks_are_not_taken_for_one_class(tmp_path):
    for path in (
        segmentation_folder(tmp_path, 2, 0, 0, classes=["a", "b"]) / "train/labels"
    ).iterdir():
        save(np.where(pixels(path) > 5, 255, 1).astype(np.uint8), path)
    with pytest.raises(UserError, match="fewer than two classes"):
        ingest(tmp_path)


@pytest.mark.parametrize("index", [0, 1])
def test_a_palette_mask_of_one_colour_keeps_its_index(tmp_path, index):
    mask = as_palette(np.full((2, 2), index, np.uint8), bytes([255] * 3 + [0] * 3))
    assert (images.read_labels(save(mask, tmp_path / "a.png"), 2) == index).all()


def test_parts_with_other_names_are_not_taken_for_classes(tmp_path):
    for part in "training", "testing":
        class_folder(tmp_path / part, 1)
    assert len({entry.label for entry in class_folders.ClassSet(tmp_path, []).entries}) == 6
