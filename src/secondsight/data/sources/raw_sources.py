"""The raw videos as one list of files, whether in remote zips, local zips or a folder."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import requests

from secondsight.data.sources import web
from secondsight.data.sources.catalogue import NYU_RAW, NYU_RAW_PARTS
from secondsight.io.raster import MAX_BYTES
from secondsight.runtime.errors import UserError, listing, reading
from secondsight.runtime.files import visible_files

_LOCAL_HEADER = struct.Struct("<26xHH")
_BLOCK = 2**23


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.names = [path.relative_to(root).as_posix() for path in visible_files(root)]

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()


class Zip:
    """A zip that is read by ranges: its directory once, then one request a member."""

    def __init__(self, place: str) -> None:
        self._read_range: Callable[[int, int], bytes]
        if web.is_url(place):
            size = web.read_range(place, 0, 1)[1]
            self._read_range = lambda start, stop: web.read_range(place, start, stop)[0]
        else:
            size = Path(place).stat().st_size
            self._read_range = lambda start, stop: _read_local(Path(place), start, stop)
        with reading(place, zipfile.BadZipFile):
            directory = zipfile.ZipFile(_RangeFile(self._read_range, size))
        infos = sorted(directory.infolist(), key=lambda info: info.header_offset)
        ends = [info.header_offset for info in infos[1:]] + [directory.start_dir]
        self._members = {info.filename: (info, end) for info, end in zip(infos, ends, strict=False)}
        self.names = list(self._members)

    def read(self, name: str) -> bytes:
        info, end = self._members[name]
        if max(info.file_size, end - info.header_offset) > MAX_BYTES:
            raise UserError(f"{name} is over the limit of 1 GiB")
        try:
            record = io.BytesIO(self._read_range(info.header_offset, end))
        except UserError as error:  # the server's fault, which must not count as a damaged frame
            raise requests.RequestException(str(error)) from error
        with reading(name, zipfile.BadZipFile, zlib.error, EOFError, struct.error):
            record.seek(sum(_LOCAL_HEADER.unpack(record.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
            return zipfile.ZipExtFile(record, "r", info).read()


def open_videos(sources: list[str]) -> list[Folder | Zip]:
    """The first source that has the videos. The single zip comes first: the parts lack scenes."""
    failures = []
    for source in sources:
        try:
            if found := _open_source(source.rstrip("/")):
                return found
            failures.append(f"{source} has none of them")
        except (requests.RequestException, UserError) as error:
            failures.append(str(error))
    heading = f"No entry of downloads.mirrors gives {NYU_RAW}, all its parts, or it unpacked."
    raise UserError(listing(heading, failures))


def _open_source(source: str) -> list[Folder | Zip]:
    if not web.is_url(source):
        source = str(Path(source).expanduser())
        if (unpacked := Path(source, NYU_RAW).with_suffix("")).is_dir():
            return [Folder(unpacked)]
    if whole := _open_if_there(f"{source}/{NYU_RAW}"):
        return [whole]
    parts = {name: _open_if_there(f"{source}/{name}") for name in NYU_RAW_PARTS}
    found: list[Folder | Zip] = [part for part in parts.values() if part]
    if found:
        print(f"{source} has no {NYU_RAW}. Reading {len(found)} of its {len(parts)} parts.")
    return found


def _open_if_there(place: str) -> Zip | None:
    try:
        return Zip(place)
    except (FileNotFoundError, requests.HTTPError) as error:
        if web.status_of(error) in (None, 404):
            return None
        raise


def _read_local(path: Path, start: int, stop: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(stop - start)


class _RangeFile(io.RawIOBase):
    def __init__(self, read_range: Callable[[int, int], bytes], size: int) -> None:
        self.read_range, self.size, self.position = read_range, size, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def read(self, count: int | None = -1) -> bytes:
        start = self.position
        stop = self.size if count is None or count < 0 else min(self.size, start + count)
        self.position = stop
        # In blocks, so that a dropped connection costs one block and not the whole directory.
        blocks = range(start, stop, _BLOCK)
        return b"".join(self.read_range(at, min(at + _BLOCK, stop)) for at in blocks)
