"""Cut objects from NYU's frames by their masks, as a classification set that is not aerial.

`python -m benchmarks.objects NYU40 PART OUT`, where NYU40 is the 40-class set in plain folders.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

CLASSES = (
    *("bed", "blinds", "bookshelf", "cabinet", "chair", "counter", "curtain"),
    *("door", "lamp", "picture", "pillow", "sofa", "table", "window"),
)
PER_CLASS, FEWEST_PIXELS = 50, 2500


def cut(root: Path, part: str, out: Path) -> None:
    names, boxes = (root / "classes.txt").read_text().splitlines(), defaultdict(list)
    for mask in sorted((root / part / "labels").iterdir()):
        labels = np.asarray(Image.open(mask))
        for name in {names[number] for number in np.unique(labels)} & set(CLASSES):
            regions, _ = ndimage.label(labels == names.index(name))
            areas = np.bincount(regions[regions > 0])
            if areas.max() >= FEWEST_PIXELS:
                boxes[name].append((mask.stem, ndimage.find_objects(regions)[areas.argmax() - 1]))
    for name, found in boxes.items():
        (out / name).mkdir(parents=True)
        # Spread over the frames, because neighbouring ones show the same room.
        for place in np.unique(np.linspace(0, len(found) - 1, PER_CLASS, dtype=int)):
            stem, box = found[place]
            frame = np.asarray(Image.open(next((root / part / "rgb").glob(f"{stem}.*"))))
            Image.fromarray(frame[box]).save(out / name / f"{stem}.jpg", quality=95)


if __name__ == "__main__":
    cut(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
