"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[Path, typer.Argument(help="A .safetensors file from results/<preset>/models.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")]
MetresPerUnit = Annotated[float | None, typer.Option(min=0, help="For depth in another unit.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1 or mps. The best at hand.")]
Exact = Annotated[bool, typer.Option("--exact", help="Work in float32, as ONNX files do. Slower.")]
