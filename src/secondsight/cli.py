"""The `secondsight` command. Heavy imports wait until a command needs them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from secondsight import __version__
from secondsight.errors import UserError
from secondsight.startup import spare_the_collector

app = typer.Typer(
    help=f"secondsight {__version__}: more from the labels that you already have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def init(
    directory: Annotated[Path, typer.Argument(help="Where to create the project.")],
    segmentation: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Holds classes.txt, train/ and unlabelled/."),
    ] = None,
    labelled_fraction: Annotated[
        float, typer.Option(metavar="F", help="The part of train/ that keeps its labels.")
    ] = 1,
    modality: Annotated[str, typer.Option(help="The second sensor, such as thermal.")] = "depth",
    metres_per_unit: Annotated[
        float | None, typer.Option(help="For depth in another unit.")
    ] = None,
    classification: Annotated[
        list[Path] | None,
        typer.Option(metavar="FOLDER", help="One subfolder a class. May be repeated."),
    ] = None,
) -> None:
    """Check your folders and create a project for them. With no folder, it is the demo."""
    from secondsight import project

    data = {
        "labelled_fraction": labelled_fraction,
        "modality": modality,
        "metres_per_unit": metres_per_unit,
    }
    project.create(directory, segmentation, data, classification or [])


@app.command()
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
    from secondsight import prediction

    done = prediction.predict(model, source, out, depth, metres_per_unit, gradcam)
    print(f"{done} image{'s are' if done > 1 else ' is'} done, in {out}.")


def main() -> None:
    spare_the_collector()
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
