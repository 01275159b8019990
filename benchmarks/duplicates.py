"""How many disguised test frames the duplicate filter catches, and how many true frames it takes.

python -m benchmarks.duplicates FOLDER [SEED], where FOLDER has train/rgb and test/rgb.
"""

import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance

from secondsight.io import images
from secondsight.runtime import hardware
from secondsight.runtime.files import visible_files
from secondsight.segmentation.matching import best_matches
from secondsight.settings.segmentation import Duplicates, Segmentation

PLANTED = 200


def disguise(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Shifted and cropped to 75–95% of each side, re-lit by up to 30%, and saved as a poor JPEG."""
    size = np.array(image.size)
    kept = size * random.uniform(0.75, 0.95)
    corner = (size - kept) * random.random(2)
    image = image.crop((*corner, *(corner + kept)))
    for enhancer in ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color:
        image = enhancer(image).enhance(random.uniform(0.7, 1.3))
    image.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(30, 76)))
    return Image.open(file)


def frames(folder: Path, seed: int) -> list[list[torch.Tensor]]:
    """The true pool, the planted frames, and the test frames."""
    random = np.random.default_rng(seed)
    pool, test = (visible_files(folder / part / "rgb") for part in ("train", "test"))
    chosen = random.permutation(len(test))[:PLANTED]
    planted = (disguise(images.read_rgb(test[at]), random) for at in chosen)
    groups = map(images.read_rgb, pool), planted, map(images.read_rgb, test)
    size = Segmentation().size
    return [[torch.from_numpy(images.resize_rgb(each, size)) for each in group] for group in groups]


if __name__ == "__main__":
    hardware.tune()
    settings = Duplicates()
    pool, planted, test = frames(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
    gone = [
        score >= settings.similarity
        for score, _ in best_matches(pool + planted, test, settings.backbone)
    ]
    for name, group in {"planted": gone[len(pool) :], "true": gone[: len(pool)]}.items():
        print(f"{sum(group)} of {len(group)} {name} frames removed ({np.mean(group):.1%})")
