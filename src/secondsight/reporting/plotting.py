"""Figures that both tasks draw, and how every figure is saved."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

_STYLE: dict = {
    "font.size": 9,
    "text.parse_math": False,  # a `$` in a class name is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def save_all(
    names: list[str], drawers: Mapping[str, Callable[[], Figure]], files: list[Path]
) -> None:
    """`files` holds a PNG and a PDF for each name."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, png, pdf in zip(names, files[::2], files[1::2], strict=True):
            figure = drawers[name]()
            figure.savefig(png, dpi=130)
            figure.set_layout_engine("none")
            figure.savefig(pdf, dpi=130, metadata={"CreationDate": None})


def shorten(text: str, length: int) -> str:
    """Keep both ends: names often differ only in their last characters."""
    head = length // 3
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def message(text: str) -> Figure:
    figure = Figure((5, 0.5))
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def confusion(matrices: Mapping[str, np.ndarray], classes: list[str]) -> Figure:
    side = min(9, 2.6 + 0.16 * len(classes))
    figure = Figure((side * len(matrices) + 1, side), layout="constrained")
    named = range(0, len(classes), len(classes) // 70 + 1)
    labels = [shorten(classes[at], 22) for at in named]
    for axes, (title, matrix) in zip(
        figure.subplots(1, len(matrices), squeeze=False)[0], matrices.items(), strict=True
    ):
        shares = 100 * matrix / np.maximum(1, matrix.sum(1, keepdims=True))
        norm = matplotlib.colors.PowerNorm(0.5, 0, 100)
        image = axes.imshow(shares, cmap="Blues", norm=norm, aspect="auto")
        axes.set(title=title, xlabel="predicted", ylabel="true")
        axes.set_xticks(named, labels, rotation=90, fontsize=7)
        axes.set_yticks(named, labels, fontsize=7)
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="% of the true class")
    return figure


def curves(panels: Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]) -> Figure:
    figure = Figure((max(5, 3.4 * len(panels)), 2.8), layout="constrained")
    for axes, (title, lines) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for label, curve in lines.items():
            axes.plot(curve["step"], curve["loss"], label=label, linewidth=1.2)
        axes.set(title=title, xlabel="step", ylabel="loss")
        axes.legend(fontsize=7)
    return figure


def gallery(rows: Sequence[Sequence[tuple[str, np.ndarray]]], footer: float = 0) -> Figure:
    """A grid of titled RGB images, above `footer` inches that are left free."""
    title, image = rows[0][0]
    across, picture = len(rows[0]), min(1.65 * image.shape[0] / image.shape[1], 3.3)
    cell = picture + 0.25 + 0.125 * title.count("\n")
    total = cell * len(rows) + footer
    figure = Figure((1.7 * across, total))
    for y, row in enumerate(rows):
        for x, (title, pixels) in enumerate(row):
            bottom = (total - cell * (y + 1) + 0.03) / total
            axes = figure.add_axes(((x + 0.02) / across, bottom, 0.96 / across, picture / total))
            axes.imshow(pixels)
            lines = [shorten(line, 27) for line in title.split("\n")]
            axes.set_title("\n".join(lines), fontsize=7.5, pad=3)
            axes.set_axis_off()
    return figure
