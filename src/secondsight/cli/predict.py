"""`secondsight predict`."""

from pathlib import Path
from typing import Annotated

import typer


def predict(
    model: Annotated[
        Path, typer.Argument(help="A .safetensors file from results/<preset>/models.")
    ],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, or a folder of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    depth: Annotated[Path | None, typer.Option(help="The second sensor's file or folder.")] = None,
    metres_per_unit: Annotated[
        float | None, typer.Option(help="For depth in another unit.")
    ] = None,
    gradcam: Annotated[bool, typer.Option("--gradcam", help="Also write Grad-CAM maps.")] = False,
) -> None:
    """Segment, estimate depth or classify, whichever the model does."""
    from secondsight.inference import prediction

    done = prediction.predict(model, source, out, depth, metres_per_unit, gradcam)
    print(f"{done} image{'s are' if done > 1 else ' is'} done, in {out}.")
