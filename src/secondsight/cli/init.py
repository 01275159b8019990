"""`secondsight init`."""

from pathlib import Path
from typing import Annotated

import typer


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
    from secondsight.cli import scaffold

    data = {
        "labelled_fraction": labelled_fraction,
        "modality": modality,
        "metres_per_unit": metres_per_unit,
    }
    scaffold.create(directory, segmentation, data, classification or [])
