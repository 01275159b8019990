"""Classes, readings and heat maps as RGB pictures."""

import numpy as np
from matplotlib import colormaps


def palette() -> np.ndarray:
    """256 colours. The last, for void, is black."""
    tab20 = np.array(colormaps["tab20"](np.r_[0:20:2, 1:20:2]))
    others = [colormaps[name](np.arange(20)) for name in ("tab20b", "tab20c")]
    colours = np.resize(np.concatenate([tab20, *others])[:, :3], (256, 3))
    colours[255] = 0
    return (colours * 255).round().astype(np.uint8)


def paint_readings(readings: np.ndarray, like: np.ndarray) -> np.ndarray:
    """On the scale of `like`, with holes in black."""
    low, high = np.nanpercentile(like, [1, 99]) if np.isfinite(like).any() else (0, 1)
    return colormaps["Spectral"]((readings - low) / max(high - low, 1e-9), bytes=True)[..., :3]


def paint_heat(rgb: np.ndarray, heat: np.ndarray) -> np.ndarray:
    return blend(rgb, colormaps["turbo"](heat, bytes=True)[..., :3])


def blend(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first // 2 + second // 2
