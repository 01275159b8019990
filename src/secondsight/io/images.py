"""What all code that handles images shares."""

import numpy as np
from PIL import Image

IGNORE = 255
"""The label of a void pixel."""

Size = tuple[int, int]
"""Height, then width."""


def resize_plane(plane: np.ndarray, size: Size) -> np.ndarray:
    """By the nearest pixel, which invents no label, and no depth between two surfaces."""
    return np.array(Image.fromarray(plane).resize(size[::-1], Image.Resampling.NEAREST))
