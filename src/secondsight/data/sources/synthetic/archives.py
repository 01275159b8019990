"""Write the demo's archives, and their checksums, into a folder that serves as a mirror."""

import gzip
import io
import tarfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from secondsight.data.sources.catalogue import IMAGE_SETS, NYU_LABELLED, NYU_RAW
from secondsight.data.sources.synthetic import nyu
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.runtime.files import file_digest, write_json
from secondsight.settings.data import Synthetic


def generate(names: list[str], amounts: Synthetic, archives: list[Path], manifest: Path) -> None:
    paths = dict(zip(names, archives, strict=True))
    nyu.write_labelled(paths[NYU_LABELLED], amounts.rooms)
    for name, content in nyu.small_files(amounts.rooms).items():
        nyu.write_mat(paths[name], content)
    nyu.write_zip(paths[NYU_RAW], nyu.raw_frames(amounts.videos))
    textures, weaves, count = IMAGE_SETS["textures"], IMAGE_SETS["weaves"], amounts.images_per_class
    nyu.write_zip(paths[textures.file], class_images(textures.root, count, "TIFF", seed=0))
    write_tar(paths[weaves.file], class_images(weaves.root, count, "JPEG", seed=1))
    write_json(manifest, {name: f"sha256:{file_digest(path)}" for name, path in paths.items()})


def write_tar(path: Path, members: Iterator[tuple[str, bytes]]) -> None:
    """Compressed if the name says so, and with no time stamp, so that it has one checksum."""
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, 0)
        if path.suffix == ".gz"
        else nullcontext(file) as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
