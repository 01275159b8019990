"""`predict`, from files and from memory, whole and by tiles."""

import csv

import numpy as np
import pytest
import rasterio
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.data import pixels, save, save_raster
from support.models import STORED, by_redness, variant
from typer.testing import CliRunner

import secondsight
from secondsight.cli.main import app
from secondsight.inference import tiles
from secondsight.inference.prediction import predict
from secondsight.runtime.errors import UserError

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
DEPTH = (1000 + 40 * np.indices((48, 64)).sum(0)).astype(np.uint16)


@pytest.fixture(scope="module")
def segmenter():
    return secondsight.load(STORED / "segmenter-1.safetensors", device="cpu")


@pytest.fixture(scope="module")
def teacher():
    return secondsight.load(STORED / "depth-teacher-1.safetensors")


@pytest.fixture(scope="module")
def classifier():
    return secondsight.load(STORED / "classifier-1.safetensors")


def table(folder):
    with (folder / "predictions.csv").open(encoding="utf-8") as file:
        return [row["file"] for row in csv.DictReader(file)]


def test_files_arrays_images_and_batches_give_one_answer(segmenter, tmp_path):
    files = save(RGB, tmp_path / "a.png"), save(DEPTH, tmp_path / "depth.png")
    rgb, depth = secondsight.read_image(files[0]), secondsight.read_sensor(files[1], "depth")
    chances = segmenter.predict(*files, probabilities=True)
    assert chances.shape == (48, 64, 2) and np.allclose(chances.sum(2), 1)
    assert not np.allclose(chances, segmenter.predict(rgb, probabilities=True), atol=1e-3)
    for image, sensor in (rgb, depth), (Image.open(files[0]), DEPTH), (rgb, depth[..., 0]):
        assert np.array_equal(segmenter.predict(image, sensor=sensor, probabilities=True), chances)
    labels = segmenter.predict(rgb, depth=depth)
    assert np.array_equal(labels, chances.argmax(2) + 1) and labels.dtype == np.uint8
    batch = segmenter.predict(np.stack([rgb[::-1], rgb]), np.stack([depth, depth]))
    assert batch.shape == (2, 48, 64) and np.array_equal(batch[1], labels)
    small, whole = segmenter.predict([rgb[:9], files[0]], [None, files[1]])
    assert small.shape == (9, 64) and np.array_equal(whole, labels)
    assert isinstance(segmenter.module, torch.nn.Module)


def test_an_array_is_in_metres_whatever_the_unit_of_the_models_files(segmenter, tmp_path):
    path = variant("segmenter-1", tmp_path / "cm.safetensors", reading={"metres_per_unit": 0.01})
    model, expected = secondsight.load(path), segmenter.predict(RGB, DEPTH, probabilities=True)
    for sensor in save(DEPTH // 10, tmp_path / "cm.png"), np.float32(DEPTH / 1000):
        assert np.allclose(model.predict(RGB, sensor, probabilities=True), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("image", "sensor", "message"),
    [
        (RGB.transpose(2, 0, 1), None, "bands last"),
        (np.zeros((0, 4, 3)), None, "array of numbers"),
        (None, None, "array of numbers"),
        ([RGB, RGB], [DEPTH], "batch of 2"),
        (RGB, DEPTH.T, "but its image is"),
        (RGB, np.float32(DEPTH), "median depth"),
    ],
)
def test_wrong_arrays_are_refused(segmenter, image, sensor, message):
    with pytest.raises(UserError, match=message):
        segmenter.predict(image, sensor)


def test_frames_without_readings_are_predicted_and_named(tmp_path):
    for name in "whole", "missing", "holes":
        save(RGB, tmp_path / f"rgb/{name}.png")
    save(DEPTH, tmp_path / "depth/whole.png")
    save(DEPTH * 0, tmp_path / "depth/holes.png")
    model, out = STORED / "segmenter-1.safetensors", tmp_path / "out"
    for option in "--sensor", "--depth":
        words = "predict", model, tmp_path / "rgb", option, tmp_path / "depth", "--out", out
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert "colour alone was used:\n  - holes\n  - missing\n3 images are done" in result.output
    assert np.array_equal(pixels(out / "holes.labels.png"), pixels(out / "missing.labels.png"))


def test_a_sensor_folder_that_pairs_with_nothing_and_a_wrong_device_are_refused(
    segmenter, tmp_path
):
    for name in "rgb/1.png", "rgb/2.png", "depth/3.png", "depth/4.png":
        save(RGB, tmp_path / name)
    with pytest.raises(UserError, match="pairs with an image"):
        predict(segmenter, tmp_path / "rgb", tmp_path / "out", tmp_path / "depth")
    with pytest.raises(UserError, match="device `gpu`"):
        secondsight.load(STORED / "segmenter-1.safetensors", device="gpu")


def test_an_rgb_array_suits_a_model_whose_files_have_more_bands(tmp_path):
    model = by_redness(tmp_path, colour_bands=[4, 3, 2])
    bands = save_raster(np.dstack([RGB[..., 1], RGB[..., ::-1]]), tmp_path / "bands.tif")
    assert np.array_equal(model.predict(RGB), model.predict(bands))


def test_only_its_own_unchanged_results_are_replaced(segmenter, teacher, tmp_path):
    image, depth = save(RGB, tmp_path / "a/room.jpg"), save(DEPTH, tmp_path / "a/room.depth.png")
    drawn = save(np.ones((48, 64), np.uint8), tmp_path / "a/room.labels.png")
    before = {path: path.read_bytes() for path in image.parent.iterdir()}
    assert "room.labels.png is kept" in predict(segmenter, image, image.parent, depth).problems[0]
    assert "room.depth.png is kept" in predict(teacher, image, image.parent).problems[0]
    assert {path: path.read_bytes() for path in image.parent.iterdir()} == before
    drawn.unlink()
    assert [predict(segmenter, image, image.parent, depth).done for _ in range(2)] == [1, 1]
    corrected = save(pixels(drawn)[::-1] * 0, drawn).read_bytes()
    assert predict(segmenter, image, image.parent, depth).done == 0
    assert drawn.read_bytes() == corrected


def test_a_users_table_is_kept(classifier, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(UserError, match=r"predictions\.csv is kept"):
        predict(classifier, save(RGB, tmp_path / "in/a.png"), tmp_path)
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_results_are_no_inputs_but_images_among_them_are(classifier, teacher, tmp_path):
    for name in "a.png", "out/b.png", "older/a.overlay.jpg":
        save(RGB, tmp_path / name)
    assert predict(teacher, tmp_path, tmp_path / "first").done == 2
    for _ in range(2):
        outcome = predict(classifier, tmp_path, tmp_path / "out", gradcam=True)
        assert table(tmp_path / "out") == ["a.png", "out/b.png"]
    assert len(outcome.earlier_results) == 5


def test_odd_shapes_and_names_cost_no_other_image(classifier, tmp_path):
    names = ["a" * 228, "b" * 251, "caf\udce9", "strip"]
    for name in names:
        save(
            np.zeros((8, 70_000, 3), np.uint8) if name == "strip" else RGB,
            tmp_path / f"in/{name}.png",
        )
    outcome = predict(classifier, tmp_path / "in", tmp_path / "out", gradcam=True)
    assert [name[:4] for name in table(tmp_path / "out")] == ["aaaa", "bbbb", "café", "stri"]
    assert len(outcome.problems) == 1 and "too long a file name" in outcome.problems[0]
    (tmp_path / "depth").mkdir()
    outcome = predict(by_redness(tmp_path), tmp_path / "in", tmp_path / "out", tmp_path / "depth")
    assert (outcome.done, len(outcome.problems)) == (3, 1)
    assert pixels(tmp_path / "out/strip.labels.png").shape == (8, 70_000)


@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 300)),
    tile=st.tuples(st.integers(4, 40), st.integers(8, 40)),
    channels=st.sampled_from([1, 2**26]),
)
def test_blended_tiles_cover_an_image_once_and_keep_its_values(size, tile, channels):
    image = torch.rand(*size, 1)
    blended = torch.zeros_like(image)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "_STRIP_VALUES", 2**26 // channels)
        for window, values in tiles.blend(
            size, tile, 1, lambda row: (image[w.slices] for w in row)
        ):
            blended[window.slices] += values
    assert torch.allclose(blended, image, atol=1e-5)


def test_tiles_that_disagree_leave_no_seam():
    def outputs_of(row):
        return (torch.full((*window.size, 1), float(RANDOM.integers(2))) for window in row)

    blended = torch.zeros(1000, 1000, 1)
    for window, values in tiles.blend((1000, 1000), (256, 256), 1, outputs_of):
        blended[window.slices] = values
    assert (blended.min(), blended.max()) == pytest.approx((0, 1), abs=1e-4)
    assert max(blended.diff(dim=axis).abs().max() for axis in (0, 1)) < 0.04


@pytest.mark.parametrize("reading", [{"tile": (32, 32)}, {"image_size": (32, 32)}])
def test_a_map_is_tiled_at_its_own_resolution_and_keeps_its_grid(reading, tmp_path):
    is_red = RANDOM.random((150, 1100)) < 0.5
    rgb = np.where(is_red[..., None], np.uint8([250, 9, 9]), np.uint8([9, 9, 250]))
    rgb[:40, :70] = 0
    image = save_raster(rgb, tmp_path / "map.tif", corner=(4e5, 5e6), nodata=0)
    heights = save_raster(np.ones((15, 110), "float32"), tmp_path / "d.tif", (4e5, 5e6), step=100)
    model, expected = by_redness(tmp_path, **reading), np.where(rgb.any(2), is_red + 1, 255)
    assert predict(model, image, tmp_path / "out", heights).without_sensor == []
    with rasterio.open(tmp_path / "out/map.labels.tif") as found, rasterio.open(image) as source:
        assert (found.crs, found.transform, found.nodata) == (source.crs, source.transform, 255)
        assert found.compression and found.colormap(1)[1] != found.colormap(1)[2]
        assert np.array_equal(found.read(1), expected)
    assert np.array_equal(model.predict(image), expected)
    assert np.mean(model.predict(image, tile=0) == expected) < 0.7


def test_an_image_smaller_than_a_tile_keeps_its_resolution(tmp_path):
    rgb = RANDOM.integers(0, 2, (20, 45, 3), np.uint8) * 255
    assert np.array_equal(by_redness(tmp_path, tile=(32, 32)).predict(rgb), rgb[..., 0] // 255 + 1)


def test_estimated_readings_are_named_after_their_sensor(teacher, tmp_path):
    sensor = {"modality": "thermal", "centre": 20, "spread": 5}
    path = variant(
        "depth-teacher-1",
        tmp_path / "t.safetensors",
        sensor=sensor,
        reading={"modality": "thermal"},
    )
    image, thermal = save(RGB, tmp_path / "in/a.png"), secondsight.load(path)
    for model in teacher, thermal:
        predict(model, image, tmp_path)
    assert np.allclose(pixels(tmp_path / "a.depth.png") / 1000, teacher.predict(RGB), atol=1e-3)
    assert np.array_equal(
        secondsight.read_sensor(tmp_path / "a.thermal.tif", "thermal")[..., 0], thermal.predict(RGB)
    )
