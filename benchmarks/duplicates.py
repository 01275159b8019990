"""How many disguised copies the near-duplicate search catches, and what else it takes.

python -m benchmarks.duplicates frames FOLDER [--seed N]    FOLDER has test/rgb and train/rgb
python -m benchmarks.duplicates classes FOLDER [--count N]  FOLDER has a subfolder a class
"""

import io
import resource
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageEnhance

from secondsight.classification.groups import with_bursts
from secondsight.classification.split import divide
from secondsight.data.duplicates.matching import Kind, find_matches
from secondsight.data.duplicates.thumbnails import shrink
from secondsight.data.groups import near_duplicates

PLANTED = 200
app = typer.Typer()


def read(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


def disguise(image: Image.Image, random: np.random.Generator, crop: bool = True) -> Image.Image:
    """Cropped to 75–95% of each side, re-lit by up to 30%, turned, and saved as a poor JPEG."""
    size = np.array(image.size)
    kept = size * random.uniform(0.75, 0.95)
    corner = (size - kept) * random.random(2)
    image = image.crop((*corner, *(corner + kept))) if crop else image.resize(kept.astype(int))
    for enhancer in ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color:
        image = enhancer(image).enhance(random.uniform(0.7, 1.3))
    if (turn := int(random.integers(8))) < 7:
        image = image.transpose(Image.Transpose(turn))
    image.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(30, 76)))
    return Image.open(file)


@app.command()
def frames(folder: Path, seed: int = 0) -> None:
    """Plant disguised test frames among the training frames, and filter them all."""
    random = np.random.default_rng(seed)
    true, test = (
        [path for part in parts for path in sorted(folder.glob(f"{part}/rgb/*"))]
        for parts in (["train", "unlabelled"], ["test"])
    )
    planted = [disguise(read(test[at]), random) for at in random.permutation(len(test))[:PLANTED]]
    thumbnails = shrink(np.array(each) for each in [*planted, *map(read, true + test)])
    queries, keys = np.split(np.arange(len(thumbnails)), [-len(test)])
    start = time.process_time()
    matches = find_matches(thumbnails, queries, keys)
    gone = np.isin(queries, matches[matches.kind >= Kind.NEAR_DUPLICATE]["query"])
    for name, group in zip(("planted", "true"), np.split(gone, [len(planted)]), strict=True):
        print(f"{group.sum()} of {len(group)} {name} frames removed ({group.mean():.1%})")
    print(f"{time.process_time() - start:.1f} CPU seconds")


def collages(images: list[Image.Image], count: int) -> Iterator[Image.Image]:
    """New images, each of nine pieces of the given ones."""
    random, pieces = np.random.default_rng(0), np.stack([each.resize((96, 96)) for each in images])
    for chosen in random.integers(len(pieces), size=(count, 3, 3)):
        top, left = random.integers(0, 64, 2)
        rows = pieces[chosen, top : top + 32, left : left + 32]
        yield Image.fromarray(np.vstack([np.hstack(row) for row in rows]))


@app.command()
def classes(folder: Path, count: int = 0, seed: int = 0) -> None:
    """Group a set, filled up to `count` with collages, and disguised copies of some of it."""
    random, paths = np.random.default_rng(seed), sorted(folder.glob("*/*"))
    images, sources = list(map(read, paths)), random.permutation(len(paths))[: 2 * PLANTED]
    planted = [disguise(images[row], random, at < PLANTED) for at, row in enumerate(sources)]
    filling = collages(images, max(0, count - len(images) - len(planted)))
    thumbnails = shrink(np.array(each) for part in (images, planted, filling) for each in part)
    start = time.process_time()
    copies, views = near_duplicates(thumbnails)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    caught = copies[len(paths) :][: len(sources)] == copies[sources]
    print(
        f"Caught: {caught[:PLANTED].mean():.1%} of crops, {caught[PLANTED:].mean():.1%} of others"
    )
    labels = [path.parent.name for path in paths]
    groups = with_bursts(copies[: len(paths)], views[: len(paths)], labels)
    sizes, rows = Counter(groups), range(len(paths))
    blind = (divide(labels, rows, random.permutation(rows).tolist(), 0.2) for _ in range(200))
    leaked = np.mean([np.isin(groups[scored], groups[train]).mean() for train, scored in blind])
    print(f"An 80% split that ignores groups trains on a copy of {leaked:.2%} of what it scores")
    print("Groups:", {paths[first].stem: size for first, size in sizes.items() if size > 1})
    print(f"{len(thumbnails)} images: {seconds:.0f} CPU seconds, {peak / 1e6:.1f} GB")


if __name__ == "__main__":
    app()
