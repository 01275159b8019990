"""Single files read exactly, whatever wrote them."""

import io
import os
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pillow_heif import from_pillow
from support.data import exif_turn, save, save_raster

from secondsight.data.sample import Entry
from secondsight.io import geotiff
from secondsight.io.formats import open_raster
from secondsight.io.raster import Window
from secondsight.io.reading import Reading, read_image, read_sensor
from secondsight.io.sensors import resize_readings
from secondsight.runtime.errors import UserError

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "float32", "float64"]
RAMP = np.tile(np.linspace(0, 1, 64), (48, 1))
seeded = settings(derandomize=True, deadline=None, max_examples=40)
sides = st.integers(17, 40)


def noise(dtype, *shape):
    random = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return (random.normal(size=shape) * 1000).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_reads_back(path, values):
    height, width = values.shape[:2]
    window = Window(3, 5, height - 4, width - 7)
    with closing(open_raster(path)) as raster:
        assert raster.dtype == values.dtype
        assert np.array_equal(raster.read().values, values)
        assert np.array_equal(raster.read(window).values, values[window.slices])


@seeded
@given(
    dtype=st.sampled_from(TYPES),
    shape=st.tuples(sides, sides, st.integers(1, 13)),
    options=st.fixed_dictionaries(
        {
            "endianness": st.sampled_from(["little", "big"]),
            "interleave": st.sampled_from(["pixel", "band"]),
            "compress": st.sampled_from(["none", "lzw", "deflate", "zstd", "packbits"]),
            "tiled": st.booleans(),
            "bigtiff": st.sampled_from(["yes", "no"]),
        }
    ),
)
def test_any_tiff_reads_back_exactly(tmp_path_factory, dtype, shape, options):
    values = noise(dtype, *shape)
    path = save_raster(values, tmp_path_factory.getbasetemp() / "any.tif", **options)
    assert_reads_back(path, values)
    assert np.array_equal(read_sensor(path, "radar"), values.astype(np.float32))


@seeded
@given(st.sampled_from(["uint8", "uint16"]), sides, sides, st.integers(1, 4), st.booleans())
def test_any_png_or_pnm_reads_back_exactly(tmp_path_factory, dtype, height, width, bands, is_pnm):
    values = noise(dtype, height, width, bands)
    name = {1: "any.pgm", 3: "any.ppm"}.get(bands * is_pnm, "any.png")
    assert_reads_back(save_raster(values, tmp_path_factory.getbasetemp() / name), values)


@seeded
@given(
    st.sampled_from([*TYPES, "float16"]),
    st.tuples(sides, sides, st.integers(1, 13)),
    st.sampled_from("<>"),
    st.sampled_from("CF"),
    st.booleans(),
)
def test_any_array_reads_back_exactly(tmp_path_factory, dtype, shape, byte_order, order, first):
    values, path = noise(dtype, *shape), tmp_path_factory.getbasetemp() / "any.npy"
    stored = np.moveaxis(values, 2, 0) if first else values
    np.save(path, stored.astype(values.dtype.newbyteorder(byte_order), order))
    assert_reads_back(path, values)


@pytest.mark.parametrize(
    "content", [b"P2\n# twelve bits\n2 1\n4095\n7 4000\n", b"P5 2 1 4095\n\x00\x07\x0f\xa0"]
)
def test_a_pgm_is_not_stretched_to_its_peak(tmp_path, content):
    (tmp_path / "a.pgm").write_bytes(content)
    assert read_sensor(tmp_path / "a.pgm", "thermal").ravel().tolist() == [7, 4000]


def test_the_pages_of_a_tiff_are_bands(tmp_path):
    values = noise("uint16", 20, 30, 5)
    first, *others = (Image.fromarray(values[..., band]) for band in range(5))
    assert_reads_back(save(first, tmp_path / "a.tif", save_all=True, append_images=others), values)


@pytest.mark.parametrize(
    "image, seen",
    [
        (Image.new("L", (2, 2), 90), 90),
        (Image.new("1", (2, 2), 1), 255),
        (Image.new("I;16", (2, 2), 90 * 257), 90),
        (Image.new("CMYK", (2, 2), (0, 0, 0, 165)), 90),
        (Image.new("RGBA", (2, 2), (9, 9, 9, 0)), 255),
        (Image.new("LA", (2, 2), (9, 0)), 255),
        (Image.new("RGB", (2, 2), (90, 90, 90)).quantize(), 90),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_images_load_as_a_person_sees_them(tmp_path, image, seen, suffix):
    path = tmp_path / ("a.jpg" if (image.mode, suffix) == ("CMYK", "png") else f"a.{suffix}")
    assert read_image(save(image, path))[0, 0].tolist() == [seen] * 3


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_exif_turns_are_applied(tmp_path, orientation, suffix):
    path = save(noise("uint8", 4, 6, 3), tmp_path / f"a.{suffix}", exif=exif_turn(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    assert np.array_equal(read_image(path), upright)


def test_a_phones_photograph_is_read(tmp_path):
    from_pillow(Image.new("RGB", (64, 48), (200, 30, 30))).save(tmp_path / "a.heic")
    assert read_image(tmp_path / "a.heic")[0, 0] == pytest.approx([200, 30, 30], abs=3)


@pytest.mark.parametrize(
    "dtype, black, white",
    [("uint16", 0, 2**bits - 1) for bits in (8, 10, 12, 16)]
    + [("uint16", 7800, 8178), ("int16", 0, 2000), ("float32", 0, 1), ("float64", -30, 0)],
)
def test_deep_colour_spans_the_eight_bits(tmp_path, dtype, black, white):
    values = np.dstack([black + RAMP * (white - black)] * 3).astype(dtype)
    seen = read_image(save_raster(values, tmp_path / "a.tif"))
    assert seen[..., 0] == pytest.approx(RAMP * 255, abs=2)


def test_a_fitted_range_keeps_a_dark_image_dark_and_refuses_another_scale(tmp_path):
    reading = Reading(colour_range=(0, 4095))
    assert reading.image(save((RAMP * 409).astype("uint16"), tmp_path / "a.png")).max() == 25
    with pytest.raises(UserError, match="one scale"):
        reading.image(save(RAMP.astype("float32"), tmp_path / "a.tif"))


@pytest.mark.parametrize("tag", ["yes", "unspecified"])
def test_a_fourth_band_is_transparency_by_its_values_and_not_its_tag(tmp_path, tag):
    def corner(fourth, **setting):
        values = np.dstack([np.broadcast_to([30, 60, 90], (48, 64, 3)), fourth]).astype(np.uint8)
        path = save_raster(values, tmp_path / "a.tif", photometric="rgb", alpha=tag)
        return Reading(**setting).image(path)[0, 0].tolist()

    infrared, cut_out = RAMP * 180, (RAMP > 0.5) * 255
    assert corner(infrared) == corner(cut_out, alpha=False) == [30, 60, 90]
    assert corner(cut_out) == corner(infrared, alpha=True) == [255] * 3


@pytest.mark.parametrize(
    "bands, options, chosen, seen",
    [
        (3, {"colours": ["blue", "green", "red"]}, None, [3, 2, 1]),
        (5, {"descriptions": ["B01", "B02", "B03", "B04", "B05"]}, None, [4, 3, 2]),
        (5, {}, [5, 1, 2], [5, 1, 2]),
    ],
)
def test_colour_bands_follow_the_tags_or_the_setting(tmp_path, bands, options, chosen, seen):
    values = np.tile(np.arange(1, bands + 1, dtype=np.uint8), (2, 2, 1))
    path = save_raster(values, tmp_path / "a.tif", **options)
    assert Reading(colour_bands=chosen).image(path)[0, 0].tolist() == seen


@pytest.mark.parametrize("marking", ["nodata", "mask", "infinity"])
def test_marked_values_are_holes(tmp_path, marking):
    heights, hole = (100 + RAMP).astype(np.float32), RAMP < 0.1
    stored = np.where(hole, -np.inf if marking == "infinity" else -9999, heights).astype("float32")
    options = {"nodata": {"nodata": -9999}, "mask": {"mask": ~hole}}.get(marking, {})
    found = read_sensor(save_raster(stored, tmp_path / "a.tif", **options), "height")[..., 0]
    assert np.array_equal(found, np.where(hole, np.nan, heights), equal_nan=True)


def test_zero_and_65535_are_holes_in_depth_but_readings_of_another_sensor(tmp_path):
    path = save(np.array([[0, 2000, 65535]], np.uint16), tmp_path / "a.png")
    assert np.array_equal(read_sensor(path, "depth").ravel(), [np.nan, 2, np.nan], equal_nan=True)
    assert read_sensor(path, "depth", 1 / 5000)[0, 1] == np.float32(0.4)
    assert read_sensor(path, "thermal").ravel().tolist() == [0, 2000, 65535]


def test_a_tinted_grey_jpeg_is_one_band(tmp_path):
    tinted = (RAMP[..., None] * 250 + [0, 2, 5]).astype(np.uint8)
    found = read_sensor(save(tinted, tmp_path / "a.jpg"), "thermal")
    assert found == pytest.approx(RAMP[..., None] * 250 + 2, abs=2)


def test_other_sensors_shrink_by_the_mean_of_what_is_known():
    readings = np.tile(np.float32([0, 10]), (16, 16))[..., None]
    readings[:, 16:] = readings[5, 5] = np.nan
    shrunk = resize_readings(readings, (4, 8), "radar")[..., 0]
    assert shrunk[:, :4] == pytest.approx(5, abs=0.6)
    assert np.isnan(shrunk[:, 4:]).all()
    assert set(resize_readings(readings, (4, 8), "depth")[:, :4].ravel()) <= {0, 10}


@pytest.mark.parametrize("crs", ["EPSG:32630", "EPSG:32730"])
def test_rasters_on_other_grids_are_aligned_by_their_coordinates(tmp_path, crs):
    image = save_raster(
        noise("uint8", 20, 20, 3), tmp_path / "a.tif", corner=(500_000, 1000), step=1
    )
    coarse = noise("float32", 8, 8, 1)
    north = 996 + (crs == "EPSG:32730") * 10**7  # the southern zone counts from the pole
    sensor = save_raster(coarse, tmp_path / "b.tif", corner=(500_006, north), step=2, crs=crs)
    expected = np.full((20, 22, 1), np.nan, np.float32)
    expected[4:, 6:] = coarse.repeat(2, 0).repeat(2, 1)
    window = Window(2, 3, 9, 9)
    with Entry("a", image, sensor).open(Reading(modality="radar")) as stack:
        assert np.array_equal(stack.read().sensor, expected[:, :20], equal_nan=True)
        assert np.array_equal(stack.read(window).sensor, expected[window.slices], equal_nan=True)
    save_raster(coarse, sensor, corner=(0, 0), step=2, crs=crs)
    with pytest.raises(UserError, match="covers no part"):
        Entry("a", image, sensor).open(Reading(modality="radar"))


def test_a_homography_moves_the_sensor_into_the_cameras_view(tmp_path):
    thermal = noise("uint8", 10, 10)
    files = save(noise("uint8", 40, 60, 3), tmp_path / "a.png"), save(thermal, tmp_path / "b.png")
    reading = Reading(modality="thermal", homography=[[3, 0, 21], [0, 3, 6], [0, 0, 1]])
    with Entry("a", *files).open(reading) as stack:
        moved = stack.read().sensor[..., 0]
    assert np.array_equal(moved[5:35, 20:50], thermal.repeat(3, 0).repeat(3, 1))
    assert np.isfinite(moved).sum() == 900


def test_a_geotiff_is_written_by_windows_under_any_name(tmp_path):
    source = save_raster(noise("uint8", 20, 30, 1), tmp_path / "a.tif", corner=(5, 9), step=2)
    path = tmp_path / os.fsdecode(b"caf\xe9.tif")
    with closing(open_raster(source)) as raster:
        values, grid = raster.read().values, raster.grid
    with geotiff.writing(path, (20, 30), grid, colours=noise("uint8", 256, 3)) as write:
        for window in Window(0, 0, 20, 10), Window(0, 10, 20, 20):
            write(window, values[window.slices])
    assert_reads_back(path, values)
    with closing(open_raster(path)) as written:
        assert written.grid == grid
        assert np.array_equal(written.palette[:, :3], noise("uint8", 256, 3))


@pytest.mark.parametrize("side", [12_000, 60_000, 1_000_000])
def test_a_decompression_bomb_is_refused_by_its_header(side):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    png = file.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(UserError, match=r"bomb\.png is over the limit"):
        Reading().image("bomb.png", bomb)


def test_refusals_give_the_true_reason(tmp_path):
    empty = save_raster(np.zeros((4, 4, 4), np.uint16), tmp_path / "a.tif", nodata=0)
    with pytest.raises(UserError, match="nothing but nodata"):
        read_image(empty)
    with pytest.raises(UserError, match="OpenEXR"):
        Reading().image("a.exr", b"\x76\x2f\x31\x01" + bytes(200))


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.ppm"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("kept", [0, 6, 30, 0.5])
def test_a_truncated_file_is_refused_by_name(tmp_path, name, dtype, kept):
    content = save_raster(noise(dtype, 40, 40, 3), tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2 if kept == 0.5 else kept])
    with pytest.raises(UserError, match=name):
        read_image(tmp_path / name)
