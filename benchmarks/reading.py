"""How long reading takes, and data with which to compare automatic tiles with ones cut by hand.

python -m benchmarks.reading time NYU CLASSES      a segmentation folder, and class folders
python -m benchmarks.reading mosaic CLASSES OUT    writes OUT/whole and OUT/cut, for `init`
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from secondsight.data.sources import class_folders, folders
from secondsight.data.store import Store
from secondsight.io.reading import Reading
from secondsight.settings.data import SegmentationData

SIDE, PATCH = 3072, 256
app = typer.Typer()


@app.command("time")
def time_reading(frames: Path, classes: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store.h5")
        steps = {
            frames: lambda: folders.ingest(
                SegmentationData(folder=frames), "train", (336, 448), store
            ),
            classes: lambda: class_folders.ingest_folder(classes, 224, store),
        }
        for folder, step in steps.items():
            start = time.process_time()
            step()
            seconds = (time.process_time() - start) / len(Store(store))
            print(f"{folder}: {1000 * seconds:.1f} CPU ms an image")


@app.command()
def mosaic(classes: Path, out: Path, cut: int = 512, seed: int = 0) -> None:
    """One mosaic to train on and one to score, in which each image's pixels have its class."""
    entries = class_folders.class_entries(classes, [])
    names = sorted({str(entry.label) for entry in entries})
    order = np.random.default_rng(seed).permutation(len(entries))
    drawn = iter(entries[at] for at in order)
    for part in "train", "test":
        rgb, labels = np.zeros((SIDE, SIDE, 3), np.uint8), np.zeros((SIDE, SIDE), np.uint8)
        for place in _squares(PATCH):
            entry = next(drawn)
            rgb[place] = Image.fromarray(Reading().image(entry.image)).resize((PATCH, PATCH))
            labels[place] = names.index(str(entry.label))
        for name, side in {"whole": SIDE, "cut": cut}.items():
            for kind, values in {"rgb": rgb, "labels": labels}.items():
                (folder := out / name / part / kind).mkdir(parents=True)
                for number, place in enumerate(_squares(side)):
                    Image.fromarray(values[place]).save(folder / f"{number}.png", compress_level=1)
            (out / name / "classes.txt").write_text("\n".join(names) + "\n")


def _squares(side: int) -> list[tuple[slice, slice]]:
    spans = [slice(start, start + side) for start in range(0, SIDE, side)]
    return [(rows, columns) for rows in spans for columns in spans]


if __name__ == "__main__":
    app()
