"""Small folders and archives in the formats that users and the data hosts have."""

import io
import tempfile
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import ExifTags, Image

from secondsight.data.sources import folders, kinect
from secondsight.data.sources.synthetic import nyu
from secondsight.data.sources.synthetic.rooms import CLASSES, Room
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.data.store import Store
from secondsight.settings.data import SegmentationData


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def pixels(path):
    return np.array(Image.open(path))


def segmentation_folder(root, train=12, unlabelled=4, test=4, train_depth=True, classes=CLASSES):
    seeds = iter(range(1000))
    for part, count in {"train": train, "unlabelled": unlabelled, "test": test}.items():
        for number in range(count):
            view, name = Room(next(seeds)).view(kinect.COLOUR), f"{number:02}.png"
            save(view.rgb, root / part / "rgb" / name)
            if part != "train" or train_depth:
                save((view.depth * 1000).astype(np.uint16), root / part / "depth" / name)
            if part != "unlabelled":
                save(view.classes.astype(np.uint8) + 1, root / part / "labels" / name)
    (root / "classes.txt").write_text("\n".join(["void", *classes]) + "\n", "utf-8")
    return root


def class_folder(root, per_class=4):
    for name, content in class_images("", per_class, "TIFF", seed=0):
        save(Image.open(io.BytesIO(content)), (root / name.lstrip("/")).with_suffix(".png"))
    return root


def zip64(members):
    """A zip whose every record takes the 64-bit form, as those of 4 GiB and more must."""
    file = io.BytesIO()
    with (
        mock.patch.multiple(zipfile, ZIP64_LIMIT=10, ZIP_FILECOUNT_LIMIT=1),
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, content in members:
            archive.writestr(name, content)
    assert b"PK\x06\x06" in file.getvalue()
    return file.getvalue()


def faulty_videos(videos, padding=0):
    """Raw frames under a parent folder. One video's depth is truncated, one's colour missing."""
    random = np.random.default_rng(0)
    for name, content in nyu.raw_frames(videos):
        if name.startswith("hall_0000/d-"):
            content = content[:-100]
        if not name.startswith("hall_0001/r-"):
            yield f"nyu_raw/{name}", content
    yield "nyu_raw/hall_0002/a-1294886362.1-7.dump", random.bytes(padding)


def labelled_nyu(folder, rooms=6):
    """The labelled file and its three companions. Returns name → the file that marks it checked."""
    folder.mkdir(parents=True, exist_ok=True)
    nyu.write_labelled(folder / "nyu_depth_v2_labeled.mat", rooms)
    for name, content in nyu.small_files(rooms).items():
        nyu.write_mat(folder / name, content)
    marks = {path.name: path.with_name(f"{path.name}.verified") for path in folder.glob("*.mat")}
    for mark in marks.values():
        mark.write_text("checked")
    return marks


def exif_turn(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def save_raster(
    values, path, corner=None, step=10, colours=None, descriptions=None, mask=None, **options
):
    """Through GDAL. With a `corner`, the file is georeferenced, at `step` metres a pixel."""
    import rasterio

    path.parent.mkdir(parents=True, exist_ok=True)
    bands = np.moveaxis(np.atleast_3d(values), 2, 0)
    options |= dict(zip(("count", "height", "width"), bands.shape, strict=True))
    if corner:
        transform = rasterio.Affine(step, 0, corner[0], 0, -step, corner[1])
        options = {"crs": "EPSG:32630", "transform": transform} | options
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", dtype=bands.dtype, **options) as file,
    ):
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
        file.write(bands)
        if descriptions:
            file.descriptions = descriptions
        if mask is not None:
            file.write_mask(mask)
    return path


def ingested(folder, part="train", size=(42, 56), **settings):
    """The store of one part of a segmentation set."""
    prepared = Path(tempfile.mkdtemp(dir=folder.parent)) / f"{part}.h5"
    folders.ingest(SegmentationData(folder=folder, **settings), part, size, prepared)
    return Store(prepared)
