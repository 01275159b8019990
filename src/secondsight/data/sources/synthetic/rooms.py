"""Ray-cast rooms of boxes, with a colour, a depth and a class for every pixel."""

from dataclasses import dataclass

import numpy as np

from secondsight.data.sources.kinect import Camera

SIZE = (120, 160)
CLASSES = [
    "bed",
    "books",
    "ceiling",
    "chair",
    "floor",
    "furniture",
    "objects",
    "picture",
    "sofa",
    "table",
    "tv",
    "wall",
    "window",
]
_EYE_HEIGHT = 1.3
_THINGS = {
    # class: (width, height, length) in metres, height above the floor, usual colour
    "bed": ((1.5, 0.5, 1.4), 0, (200, 120, 160)),
    "books": ((0.7, 0.5, 0.25), 1.0, (190, 60, 50)),
    "chair": ((0.45, 0.9, 0.45), 0, (60, 150, 80)),
    "furniture": ((0.9, 1.8, 0.5), 0, (130, 90, 50)),
    "objects": ((0.4, 0.4, 0.4), 0, (230, 200, 60)),
    "picture": ((0.8, 0.6, 0.04), 1.5, (140, 80, 200)),
    "sofa": ((1.5, 0.8, 0.7), 0, (70, 90, 190)),
    "table": ((1.1, 0.15, 0.8), 0.6, (210, 150, 90)),
    "tv": ((0.9, 0.55, 0.1), 0.9, (30, 30, 40)),
    "window": ((1.0, 1.0, 0.02), 1.2, (190, 230, 250)),
}


@dataclass(frozen=True)
class View:
    rgb: np.ndarray
    depth: np.ndarray
    classes: np.ndarray


class Room:
    """x runs to the right, y down and z ahead, from the colour camera."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        half, far = random.uniform(1.8, 2.8), random.uniform(3.8, 5.5)
        self.walls = np.array([[-half, -1.2, -1], [half, _EYE_HEIGHT, far]])
        self.yaw = random.uniform(-0.45, 0.45)
        self.colours = random.uniform(120, 230, (len(CLASSES), 3))
        self.colours[CLASSES.index("floor")] *= 0.6
        self.boxes = []
        for name in random.choice(list(_THINGS), 6, replace=False):
            size, lift, colour = _THINGS[name]
            width, height, length = np.multiply(size, random.uniform(0.8, 1.25))
            left = random.uniform(-half, half - width)
            back = far if lift >= 0.9 else random.uniform(2 + length, far)
            bottom = _EYE_HEIGHT - lift
            corners = np.array(
                [[left, bottom - height, back - length], [left + width, bottom, back]]
            )
            self.boxes.append((CLASSES.index(name), corners))
            self.colours[CLASSES.index(name)] = colour + random.normal(0, 25, 3)
        self.stripes = random.normal(0, 5, (len(CLASSES), 3)) + np.arange(len(CLASSES))[:, None]

    def view(self, camera: Camera, offset: float = 0, turn: float = 0) -> View:
        """From `offset` metres to the right, turned by `turn` radians."""
        x, y = camera.rays(SIZE)
        cos, sin = np.cos(self.yaw + turn), np.sin(self.yaw + turn)
        rays = np.stack([x * cos + sin, y, cos - x * sin]) + 1e-9
        eye = np.array([offset * cos, 0, -offset * sin])[:, None, None]
        exits = ((self.walls[..., None, None] - eye) / rays).max(0)
        depth, face = exits.min(0), exits.argmin(0)
        level = np.where(y > 0, CLASSES.index("floor"), CLASSES.index("ceiling"))
        classes = np.where(face == 1, level, CLASSES.index("wall"))
        for number, corners in self.boxes:
            crossings = (corners[..., None, None] - eye) / rays
            entries = crossings.min(0)
            entry = entries.max(0)
            hit = (entry < crossings.max(0).min(0)) & (entry > 0) & (entry < depth)
            depth[hit], face[hit], classes[hit] = entry[hit], entries.argmax(0)[hit], number
        points = np.moveaxis(eye + rays * depth, 0, 2)
        light = np.array([0.75, 1, 0.88])[face] + 0.08 * np.sin(
            (points * self.stripes[classes]).sum(2)
        )
        rgb = (self.colours[classes] * light[..., None]).clip(0, 255).astype(np.uint8)
        return View(rgb, depth.astype(np.float32), classes)
