import numpy as np
import pytest
from PIL import Image
from support.data import exif_turn, ingested, pixels, save, segmentation_folder, zip64

from secondsight.data.sources import class_archives
from secondsight.data.sources.catalogue import IMAGE_SETS
from secondsight.data.sources.synthetic.archives import write_tar
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.data.store import Store
from secondsight.runtime.errors import UserError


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
    save(np.rot90(rgb[1]).copy(), messy / "rgb/01.JPG", format="PNG", exif=exif_turn(6))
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
    ours, theirs = ingested(messy.parent), ingested(clean)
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
        ingested(tmp_path)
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


def test_masks_that_show_one_class_are_refused(tmp_path):
    for path in (segmentation_folder(tmp_path, 2, 0, 0) / "train/labels").iterdir():
        save(np.where(pixels(path) > 5, 255, 1).astype(np.uint8), path)
    with pytest.raises(UserError, match="fewer than two classes"):
        ingested(tmp_path)
