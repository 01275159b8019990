"""Time and peak memory of `secondsight predict` on generated GeoTIFFs of growing size.

python benchmarks/large_raster.py MODEL --sides 5000 10000 20000

MODEL must read colour alone. The figures are of a child process, start-up included.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from rasterio import CRS, Affine

from secondsight.io import geotiff
from secondsight.io.raster import Grid, Window

BAND = 512


def generate(path: Path, side: int) -> None:
    """Fields of 64×64 pixels, each of a random colour."""
    grid, random = (
        Grid(CRS.from_epsg(32631), Affine(1, 0, 5e5, 0, -1, 5e6)),
        np.random.default_rng(0),
    )
    with geotiff.writing(path, (side, side), grid, bands=3, nodata=None) as write:
        for top in range(0, side, BAND):
            fields = random.integers(0, 256, (BAND // 64, side // 64 + 1, 3), np.uint8)
            window = Window(top, 0, min(BAND, side - top), side)
            write(window, fields.repeat(64, 0).repeat(64, 1)[: window.height, :side])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--sides", type=int, nargs="+", default=[5000, 10000, 20000])
    parser.add_argument("--tile", default="378")
    options = parser.parse_args()
    for side in options.sides:
        with tempfile.TemporaryDirectory() as folder:
            generate(image := Path(folder, "map.tif"), side)
            command = "secondsight", "predict", options.model, image, "--tile", options.tile
            child = subprocess.Popen([*command, "--out", Path(folder, "out")])
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        seconds = usage.ru_utime + usage.ru_stime
        print(f"{side}×{side}: {seconds:.1f} CPU seconds, {usage.ru_maxrss / 1024:.0f} MiB at most")


if __name__ == "__main__":
    main()
