"""Generated rooms in NYU's formats: a v7.3 .mat, its split and mappings, and a raw zip."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy.io import savemat

from secondsight.data.sources import kinect
from secondsight.data.sources.synthetic.rooms import CLASSES, SIZE, Room

FRAMES_PER_VIDEO = 6
_MATLAB_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(124) + b"\x00\x02IM"


def is_test(room: int) -> bool:
    return room % 3 == 0


def write_labelled(path: Path, rooms: int) -> None:
    views = [Room(seed).view(kinect.COLOUR) for seed in range(rooms)]
    # Raw label k is class (k − 1) % 40 of the 40, and that is class (k − 1) % 13 of the 13.
    labels = np.stack([view.classes + 1 + 40 * (room % 22) for room, view in enumerate(views)])
    labels[:, :2] = 0
    with h5py.File(path, "w", userblock_size=512) as file:
        file["images"] = np.stack([view.rgb.T for view in views])
        file["depths"] = np.stack([view.depth.T for view in views])
        file["labels"] = labels.transpose(0, 2, 1).astype(np.uint16)
        names = file.create_dataset("rawRgbFilenames", (1, rooms), h5py.ref_dtype)
        for room in range(rooms):
            codes = np.array([[ord(each)] for each in f"room_{room:04}a/r-1.0-1.ppm"], np.uint16)
            names[0, room] = file.create_dataset(f"#refs#/{room}", data=codes).ref
    with path.open("r+b") as raw:
        raw.write(_MATLAB_HEADER)


def small_files(rooms: int) -> dict[str, dict]:
    numbers = np.arange(1, rooms + 1, dtype=np.uint16)[:, None]
    tested = np.array([is_test(room) for room in range(rooms)])
    fine_names = np.array([f"{CLASSES[k % 13]} {k // 13 + 1}" for k in range(40)], object)
    thirteen = {"labels13": np.arange(40) % 13 + 1, "classNames": np.array(CLASSES, object)}
    return {
        "splits.mat": {"trainNdxs": numbers[~tested], "testNdxs": numbers[tested]},
        "classMapping40.mat": {"mapClass": np.arange(894) % 40 + 1, "className": fine_names},
        "class13Mapping.mat": {"classMapping13": thirteen},
    }


def write_mat(path: Path, content: dict) -> None:
    with path.open("w+b") as file:
        savemat(file, content)
        file.seek(0)
        file.write(b"MATLAB 5.0 MAT-file".ljust(116))  # in place of the time of day


def raw_frames(videos: int) -> Iterator[tuple[str, bytes]]:
    """New rooms; a test room, which its name bars; and two more under names that hide them."""
    filmed = {f"hall_{video:04}": 10_000 + video for video in range(videos)}
    filmed |= {"room_0000b": 0, "planted_0001": 3, "planted_0002": 0}
    random = np.random.default_rng(0)
    for video, seed in filmed.items():
        room = Room(seed)
        yield f"{video}/INDEX.txt", b""
        for frame in range(FRAMES_PER_VIDEO):
            if frame % 3 == 0:
                turn = 0.02 if seed < 10_000 else 0.15 * frame
                colour = room.view(kinect.COLOUR, turn=turn).rgb
                depth = kinect.to_raw(room.view(kinect.DEPTH, -kinect.TRANSLATION[0], turn).depth)
                depth[40:48, 20 * frame : 20 * frame + 12] = kinect.NO_READING
            colour_time = 1294886362 + frame / 30
            depth_time = colour_time + random.uniform(-0.012, 0.012)
            header = f"{SIZE[1]} {SIZE[0]}"
            yield (
                f"{video}/r-{colour_time:.6f}-{frame}.ppm",
                f"P6 {header} 255\n".encode() + colour.tobytes(),
            )
            yield (
                f"{video}/d-{depth_time:.6f}-{frame}.pgm",
                f"P5 {header} 65535\n".encode() + depth.tobytes(),
            )


def write_zip(path: Path, members: Iterator[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
