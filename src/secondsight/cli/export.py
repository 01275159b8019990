"""`secondsight export`."""

from pathlib import Path
from typing import Annotated

import typer

from secondsight.cli.options import Model


def export(
    model: Model,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
) -> None:
    """Write one ONNX file, from raw pixels to labels, and check it against the model."""
    from secondsight.inference import export

    difference = export.export(model, out)
    print(
        f"{out} is written ({out.stat().st_size / 1e6:.1f} MB). "
        f"On made-up images, its outputs are within {difference:.3%} of the model's."
    )
