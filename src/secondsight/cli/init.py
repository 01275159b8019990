"""`secondsight init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    directory: Annotated[Path, typer.Argument(help="Where to create the project.")],
    segmentation: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Holds classes.txt and train/, or an annotation tool's export."
        ),
    ] = None,
    classification: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER", help="One subfolder a class, or a CSV of labels. May be repeated."
        ),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            help="For a segmenter, holds rgb/ and the sensor's folder; for a classifier, images.",
        ),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A segmenter's test set, if kept apart.")
    ] = None,
    modality: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second sensor, if it is not depth.")
    ] = None,
    metres_per_unit: Annotated[
        float | None, typer.Option(help="For depth in another unit.")
    ] = None,
    labelled_fraction: Annotated[
        float | None, typer.Option(metavar="F", help="The part of train/ that keeps its labels.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="How to read the data, such as tiles=false."
        ),
    ] = None,
) -> None:
    """Check your folders and create a project for them. With no folder, it is the demo."""
    from secondsight.cli import scaffold

    options = {
        "test": test,
        "modality": modality,
        "metres_per_unit": metres_per_unit,
        "labelled_fraction": labelled_fraction,
    }
    data = {key: value for key, value in options.items() if value is not None}
    data |= scaffold.parse_settings(settings or [])
    scaffold.create(directory, segmentation, data, classification or [], unlabelled or [])
