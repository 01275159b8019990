"""`secondsight evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from secondsight import load
from secondsight.cli.options import Device, Exact, MetresPerUnit, Model, Out


def evaluate(
    model: Model,
    folder: Annotated[
        Path, typer.Argument(help="Laid out like a test part, or an export, or class folders.")
    ],
    out: Out,
    against: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Also give the paired difference from it.")
    ] = None,
    metres_per_unit: MetresPerUnit = None,
    device: Device = None,
    exact: Exact = False,
) -> None:
    """Score a model on labelled images: overall, by class and by image."""
    from secondsight.inference import scores
    from secondsight.runtime import hardware

    hardware.tune()
    ours, other = load(model, device, exact), load(against, device, exact) if against else None
    print(scores.summary(scores.evaluate(ours, folder, out, other, metres_per_unit)))
    print(f"The tables are in {out}.")
