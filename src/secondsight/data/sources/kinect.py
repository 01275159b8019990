"""Raw Kinect frames: decode them, move depth into the colour camera, and fill its holes.

The calibration and the projection are those of the NYU toolbox.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from secondsight.runtime.errors import UserError

NO_READING = 2047
MAX_METRES = 10
ROTATION = np.array(
    [
        [0.9999780, -0.0050360, -0.0043197],
        [0.0050518, 0.9999805, 0.0036662],
        [0.0043011, -0.0036880, 0.9999839],
    ]
)
TRANSLATION = np.array([0.0250319, -0.0002934, 0.0006624])


@dataclass(frozen=True)
class Camera:
    pinhole: tuple[float, float, float, float]
    """fx, fy, cx, cy at 640×480."""
    distortion: tuple[float, float, float, float, float]
    """k1, k2, p1, p2, k3."""

    def scaled(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.multiply(self.pinhole, [shape[1] / 640, shape[0] / 480] * 2)

    def rays(self, shape: tuple[int, ...], origin: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's x and y at a depth of one, with pixels counted from `origin`."""
        fx, fy, cx, cy = self.scaled(shape)
        rows, columns = np.indices(shape[:2]) + origin
        return (columns - cx) / fx, (rows - cy) / fy


COLOUR = Camera(
    (518.857901, 519.469611, 325.582449, 253.736166),
    (0.20796615, -0.58613825, 0.00072231, 0.00104796, 0.49856987),
)
DEPTH = Camera(
    (582.624482, 582.691033, 313.044759, 238.443896),
    (-0.09989724, 0.39065325, 0.00192906, -0.00194220, -0.51031725),
)


def decode(name: str, content: bytes) -> np.ndarray:
    """A .ppm or .pgm frame. Depth is little-endian, against the PGM standard."""
    header = re.match(rb"P([56])\s+(\d+)\s+(\d+)\s+\d+\s", content)
    if header is None:
        raise UserError(f"{name} has no frame header")
    shape, is_colour = (int(header[3]), int(header[2])), header[1] == b"6"
    if len(content) - header.end() != shape[0] * shape[1] * (3 if is_colour else 2):
        raise UserError(f"{name} is truncated")
    pixels = np.frombuffer(content, np.uint8 if is_colour else "<u2", offset=header.end())
    return pixels.reshape((*shape, 3) if is_colour else shape)


def to_metres(raw: np.ndarray) -> np.ndarray:
    return np.clip(351.3 / (1092.5 - raw + 1e-9), 0, MAX_METRES)


def to_raw(metres: np.ndarray) -> np.ndarray:
    return np.round(1092.5 - 351.3 / metres).astype("<u2")


def undistort_colour(colour: np.ndarray) -> np.ndarray:
    resample, outside = _undistortion(COLOUR, colour.shape[:2])
    flat = resample @ colour.reshape(-1, 3).astype(np.float32)
    flat[outside] = 255
    return flat.round().astype(np.uint8).reshape(colour.shape)


def project(raw: np.ndarray) -> np.ndarray:
    """Metres as the colour camera sees them, 0 where no point lands."""
    height, width = raw.shape
    resample, outside = _undistortion(DEPTH, raw.shape)
    straight = resample @ raw.ravel().astype(np.float32)
    touches_hole = resample @ (raw.ravel() == NO_READING).astype(np.float32) > 0
    z = to_metres(np.where(touches_hole | outside | (straight < 600), NO_READING, straight))
    seen = z > 0
    x, y, z = *(ray.ravel()[seen] for ray in DEPTH.rays(raw.shape, origin=1)), z[seen]
    columns, rows = to_colour_pixels(np.stack([x * z, y * z, z]), raw.shape).round().astype(int)
    inside = (columns >= 1) & (columns < width) & (rows >= 1) & (rows < height)
    nearest = np.full(height * width, np.inf)
    np.minimum.at(nearest, ((rows - 1) * width + columns - 1)[inside], z[inside])
    return np.nan_to_num(nearest, posinf=0).reshape(raw.shape).astype(np.float32)


def to_colour_pixels(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Points (3, N) of the depth camera → 1-based (column, row) in the colour camera."""
    x, y, z = ROTATION @ points - TRANSLATION[:, None]
    fx, fy, cx, cy = COLOUR.scaled(shape)
    return np.stack([x / z * fx + cx, y / z * fy + cy])


def fill_holes(depth: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Levin's colourisation, as in the labelled set: a hole takes its look-alike neighbours' depth.

    Solved at half resolution and for the holes alone, which is a twentieth of the unknowns.
    """
    known = (depth > 0) & (depth < MAX_METRES)
    if not known[::2, ::2].any():
        raise UserError("no depth reading")
    grey = colour[::2, ::2].mean(2) / 255
    coarse = _colourise(np.where(known, depth, 0)[::2, ::2].astype(float), grey)
    fine = coarse.repeat(2, 0).repeat(2, 1)[: depth.shape[0], : depth.shape[1]]
    return np.where(known, depth, fine).astype(np.float32)


def _colourise(depth: np.ndarray, grey: np.ndarray) -> np.ndarray:
    height, width = depth.shape
    rows, columns = np.nonzero(depth == 0)
    if not len(rows):
        return depth
    steps = np.array([(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx])
    around = (
        (rows[:, None] + steps[:, 0]).clip(0, height - 1),
        (columns[:, None] + steps[:, 1]).clip(0, width - 1),
    )
    variance = ndimage.uniform_filter(grey**2, 3) - ndimage.uniform_filter(grey, 3) ** 2
    spread = np.maximum(0.6 * variance[rows, columns], 2e-6)[:, None]
    # The floor keeps every hole connected to some reading, so the system has one solution.
    weights = np.exp(-((grey[around] - grey[rows, columns, None]) ** 2) / spread) + 1e-4
    weights /= weights.sum(1, keepdims=True)
    unknown = np.full(depth.shape, -1)
    unknown[rows, columns] = np.arange(len(rows))
    links = unknown[around] >= 0
    coupling = sparse.csc_array(
        (weights[links], (np.nonzero(links)[0], unknown[around][links])), (len(rows),) * 2
    )
    system = splu(sparse.eye_array(len(rows), format="csc") - coupling, permc_spec="MMD_AT_PLUS_A")
    depth[rows, columns] = system.solve((weights * depth[around]).sum(1))
    return depth


@cache
def _undistortion(camera: Camera, shape: tuple[int, int]) -> tuple[sparse.csr_array, np.ndarray]:
    """Bilinear undistortion as a sparse matrix, and the pixels that it leaves empty."""
    height, width = shape
    fx, fy, cx, cy = camera.scaled(shape)
    k1, k2, p1, p2, k3 = camera.distortion
    x, y = (ray.ravel() for ray in camera.rays(shape))
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    column = (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) * fx + cx
    row = (y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y) * fy + cy
    outside = (column < 0) | (column >= width - 1) | (row < 0) | (row >= height - 1)
    corner = np.where(outside, 0, np.floor(row) * width + np.floor(column)).astype(int)
    down, right = row % 1, column % 1
    weights = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
    sources = corner[:, None] + [0, 1, width, width + 1]
    parts = np.stack(weights, 1).ravel(), sources.ravel(), np.arange(0, sources.size + 1, 4)
    return sparse.csr_array(parts, (height * width,) * 2, dtype=np.float32), outside
