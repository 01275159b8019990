"""Classes of noisy gratings, which differ in how their waves go together."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image

_SIDE = 96
_WAVES = {
    # class: each wave's (turns across the image, angle in degrees)
    "banded": [(6, 0)],
    "lined": [(9, 0)],
    "chequered": [(6, 0), (6, 90)],
    "meshed": [(9, 0), (9, 90)],
    "latticed": [(6, 0), (6, 60)],
    "honeycombed": [(7, 0), (7, 60), (7, 120)],
}


def class_images(
    root: str, per_class: int, image_format: str, seed: int
) -> Iterator[tuple[str, bytes]]:
    """Archive members `<root>/<class>/<name>`, of slightly different sizes as in UC Merced."""
    random = np.random.default_rng(seed)
    for name, waves in _WAVES.items():
        for number in range(per_class):
            y, x = np.indices(tuple(_SIDE + random.integers(-3, 4, 2))) * (2 * np.pi / _SIDE)
            turn, zoom = random.uniform(0, np.pi), random.uniform(0.85, 1.15)
            shade = np.zeros_like(x)
            for turns, degrees in waves:
                angle = turn + np.radians(degrees)
                along = x * np.cos(angle) + y * np.sin(angle)
                shade += np.sin(turns * zoom * along + random.uniform(0, 7)) / len(waves)
            colours = random.uniform(70, 190, 3) + shade[..., None] * random.uniform(20, 60, 3)
            pixels = (colours + random.normal(0, 25, colours.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(file := io.BytesIO(), image_format)
            suffix = {"TIFF": "tif", "JPEG": "jpg"}[image_format]
            yield f"{root}/{name}/{name}{number:02}.{suffix}", file.getvalue()
