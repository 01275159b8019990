"""`secondsight predict`."""

from pathlib import Path
from typing import Annotated

import typer

from secondsight import load
from secondsight.cli.options import Device, Exact, MetresPerUnit, Model, Out
from secondsight.runtime.errors import listing, refuse_if_any


def predict(
    model: Model,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, or a folder of them.")],
    out: Out,
    sensor: Annotated[
        Path | None, typer.Option("--sensor", "--depth", help="The sensor's file or folder.")
    ] = None,
    metres_per_unit: MetresPerUnit = None,
    gradcam: Annotated[bool, typer.Option("--gradcam", help="Also write Grad-CAM maps.")] = False,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PIXELS", help="Cut images into tiles of this side; 0 scales them."),
    ] = None,
    device: Device = None,
    exact: Exact = False,
) -> None:
    """Segment, estimate the sensor or classify, whichever the model does."""
    from secondsight.inference import prediction
    from secondsight.runtime import hardware

    hardware.tune()
    predictor = load(model, device, exact)
    outcome = prediction.predict(predictor, source, out, sensor, metres_per_unit, gradcam, tile)
    if earlier := outcome.earlier_results:
        print(f"Earlier results are not taken for images: {len(earlier)}, such as {earlier[0]}.")
    if outcome.without_sensor:
        heading = f"These had no {predictor.spec.reading.modality}, so their colour alone was used:"
        print(listing(heading, outcome.without_sensor))
    done = f"{outcome.done} image{' is' if outcome.done == 1 else 's are'} done, in {out}."
    refuse_if_any(f"{done} These files were passed over:", outcome.problems)
    print(done)
