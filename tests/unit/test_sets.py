"""Whatever parts a segmentation set has: sensors, masks, recordings and large rasters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.data import exif_turn, ingested, save, save_raster

from secondsight.data.sources import pairing, sampling
from secondsight.data.sources.layout import parts_of
from secondsight.data.tiles import should_tile, tile_size, working_size
from secondsight.io.raster import Grid, Raster
from secondsight.runtime.errors import UserError
from secondsight.settings.data import SegmentationData

MASK = np.tri(12, 16, dtype=np.uint8)
PHOTO = np.dstack([MASK * 200] * 3)
DEPTH = np.full((12, 16), 2000, np.uint16)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/classes.txt").write_text("dry\nflood\n")
    return tmp_path / "set"


def add(folder, stem="a", rgb=PHOTO, labels=MASK, **others):
    for kind, values in ({"rgb": rgb, "labels": labels} | others).items():
        if values is not None:
            save(values, folder / kind / f"{stem}.png")


def sensors_of(root, **settings):
    parts = parts_of(SegmentationData(folder=root, **settings))
    return {name: part.has_sensor for name, part in parts.items()}


def test_each_part_may_be_binary_in_its_own_way(root):
    add(root / "train")
    add(root / "test", labels=MASK * 255)
    assert np.array_equal(ingested(root, "test").truth(0), ingested(root).truth(0))


def test_255_stays_void_beside_a_1_and_a_mixture_is_refused(root):
    add(root / "train", "a")
    add(root / "train", "b", labels=MASK * 255)
    with pytest.raises(UserError, match="binary_masks"):
        ingested(root)
    assert np.array_equal(ingested(root, binary_masks=True).truth(1), MASK)
    add(root / "train", "c", labels=MASK * 254 + 1)
    assert np.array_equal(ingested(root).truth(1), MASK * 255)


def test_void_is_not_taken_for_the_second_class(root):
    add(root / "train")
    add(root / "test", labels=None)
    save_raster(-MASK.astype(np.int16), root / "test/labels/a.tif")
    assert np.array_equal(ingested(root, "test").truth(0), MASK * 255)


@pytest.mark.parametrize("white", [0, 1])
@pytest.mark.parametrize("suffix", ["png", "tif", "gif"])
def test_white_is_the_second_class_wherever_the_palette_has_it(root, white, suffix):
    drawn = Image.fromarray(MASK if white else 1 - MASK)
    drawn.putpalette(np.roll([255] * 3 + [0] * 3, 3 * white).tolist())
    add(root / "train", labels=None)
    save(drawn, root / f"train/labels/a.{suffix}")
    assert np.array_equal(ingested(root).truth(0), MASK)


def test_a_mask_under_an_exif_turn_needs_the_setting(root):
    add(root / "train", rgb=None)
    save(PHOTO, root / "train/rgb/a.png", exif=exif_turn(3))
    with pytest.raises(UserError, match="drawn_on"):
        ingested(root)
    assert np.array_equal(ingested(root, drawn_on="upright").truth(0), MASK)
    assert np.array_equal(ingested(root, drawn_on="stored").truth(0), MASK[::-1, ::-1])
    save(PHOTO, root / "train/rgb/a.png", exif=exif_turn(6))
    assert np.array_equal(ingested(root).truth(0), np.rot90(MASK, -1))


@pytest.mark.parametrize(
    "images, others, pairs",
    [
        ("f0 f1", "f0_mask f1", 2),
        ("Spain_73_S2Hand", "Spain_73_LabelHand", 1),
        ("ulm_1_leftImg8bit ulm_2_leftImg8bit", "ulm_1_gtFine_labelIds ulm_2_gtFine_labelIds", 2),
        ("rgb_01 rgb_02", "depth01 depth02", 2),
        ("frame_1", "frame_2", 0),
        ("a b_day", "a b_night", 1),
    ],
)
def test_files_pair_despite_the_words_that_name_their_kind(images, others, pairs):
    ours, theirs = ({stem: stem for stem in stems.split()} for stems in (images, others))
    expected = list(zip(ours, theirs, strict=True))[:pairs]
    assert list(pairing.match(ours, theirs).items()) == expected


def test_a_set_needs_no_sensor_and_train_may_have_it_for_some_frames(root):
    for part in "train", "test":
        add(root / part)
    assert sensors_of(root) == {"train": False, "test": False}
    assert "sensor" not in ingested(root, "test")
    add(root / "train", "b", depth=DEPTH)
    store = ingested(root)
    assert [item["has_sensor"] for item in store.items] == [False, True]
    assert np.isnan(store.array("sensor")[0]).all()
    assert (store.array("sensor")[1] == 2).all()


def test_a_sensor_under_another_name_is_not_passed_over(root):
    add(root / "train", thermal=MASK)
    with pytest.raises(UserError, match="give the modality as `thermal`"):
        ingested(root)
    assert "sensor" not in ingested(root, modality="none")


@pytest.mark.parametrize("link", ["unlabelled", "train/depth"])
def test_an_unplugged_disk_stops_the_plan(root, link):
    add(root / "train")
    (root / link).symlink_to(root / "unplugged")
    with pytest.raises(UserError, match=f"{link} is a link"):
        sensors_of(root)


def test_the_sensor_may_be_a_band_of_the_colour_file(root):
    add(root / "train")
    add(root / "unlabelled", rgb=np.dstack([PHOTO, MASK * 255]), labels=None)
    given = {"modality": "thermal", "sensor_bands": [4]}
    assert sensors_of(root, **given) == {"train": False, "unlabelled": True}
    store = ingested(root, "unlabelled", (12, 16), **given)
    assert np.array_equal(store.array("rgb")[0], PHOTO)
    assert np.array_equal(store.array("sensor")[0, ..., 0], MASK * 255)


def test_deep_colour_has_the_training_sets_scale_in_every_part(root):
    for part, peak in ("train", 4095), ("test", 1023):
        add(root / part, rgb=MASK.astype(np.uint16) * peak)
    store = ingested(root, "test")
    assert (store.reading.colour_range, store.array("rgb").max()) == ((0, 4095), 64)


@pytest.mark.parametrize(
    "stem",
    [
        "1680120295.067",
        "rgb_1680120295067",
        "1680120295067000000",
        "IMG_20230329_200455_067",
        "2023-03-29T20-04-55.067",
    ],
)
def test_times_are_read_from_names(stem):
    assert sampling.microseconds_of(stem) == 1_680_120_295_067_000
    assert sampling.microseconds_of("000123") is sampling.microseconds_of("0000000123") is None


def test_recordings_are_paired_by_time_thinned_and_grouped(root):
    add(root / "train")
    for drive, start in ("north", 1_700_000_000), ("south", 1_700_000_900):
        for frame in range(6):
            time, folder = start + frame / 10, root / "unlabelled" / drive
            save(PHOTO, folder / f"rgb/{time:.3f}.png")
            if frame < 5:
                late = 0.005 if frame in (1, 3) else 0.015
                save(DEPTH + frame, folder / f"depth/{time + late:.3f}.png")

    def kept(**settings):
        store = ingested(root, "unlabelled", **settings)
        frames = (store.array("sensor")[:, 0, 0, 0] * 1000 - 2000).round()
        assert [int(item["name"][-3]) for item in store.items] == frames.tolist()
        return [(item["group"], frame) for item, frame in zip(store.items, frames, strict=True)]

    assert len(kept()) == 10
    assert kept(raw={"window": 3}) == [("north", 1), ("north", 3), ("south", 1), ("south", 3)]
    with pytest.raises(UserError, match="Check the two clocks"):
        kept(max_gap=0.001)


@pytest.mark.parametrize(
    "size, facts, tiled",
    [
        ((3072, 3072), {}, True),
        ((512, 512), {"grid": Grid(None, None)}, True),
        ((256, 256), {"grid": Grid(None, None)}, False),
        ((3000, 4000), {}, False),
        ((3024, 3024), {"from_camera": True}, False),
        ((1024, 1024), {}, False),
        ((15_000, 20_000), {}, True),
    ],
)
def test_maps_are_tiled_and_photographs_scaled(size, facts, tiled):
    raster = Raster(path="a", size=size, dtype=np.dtype("uint8"), tags=("",), **facts)
    assert should_tile(raster, has_depth=False)[0] == tiled


def test_the_working_size_suits_the_images():
    sizes = {(480, 640): (336, 448), (256, 256): (252, 252), (64, 64): (224, 224)}
    assert {size: working_size(size) for size in sizes} == sizes
    assert tile_size((3072, 512)) == (308, 266)


@settings(derandomize=True)
@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_the_working_size_is_whole_patches_within_the_limits(height, width):
    rows, columns = np.divide(working_size((height, width)), 14)
    assert rows % 1 == columns % 1 == 0
    assert min(rows, columns) >= 2
    assert rows * columns <= 768


def test_tiles_hold_each_labelled_pixel_once_and_neighbours_share_a_group(root):
    random = np.random.default_rng(0)
    rgb = random.integers(1, 256, (130, 20, 3), np.uint8)
    labels = random.integers(-1, 2, (130, 20), np.int16)
    rgb[:28] = 0
    save_raster(rgb, root / "train/rgb/a.tif", corner=(0, 0), nodata=0)
    save_raster(labels, root / "train/labels/a.tif", corner=(0, 0))
    for sidecar in "a.prj", "a.tif.ovr":
        (root / "train/rgb" / sidecar).write_text("")
    store = ingested(root, size=(28, 28), tiles=True)
    windows = [item["window"] for item in store.items]
    assert windows == [[top, 0, 28, 20] for top in (28, 56, 84, 102)]
    assert [item["group"] for item in store.items] == ["a@0,0", "a@1,0", "a@1,0", "a@1,0"]
    assert np.array_equal(store.array("rgb")[-1, :, :20], rgb[102:])
    truth = np.concatenate([store.truth(row) for row in range(len(store))])
    assert np.array_equal(truth[truth != 255], labels[28:][labels[28:] >= 0])
