"""`secondsight evidence`: several projects' evidence in one table."""

from pathlib import Path
from typing import Annotated

import typer


def evidence(
    results: Annotated[list[Path], typer.Argument(help="Each project's results/<preset> folder.")],
    out: Annotated[Path, typer.Option(help="The LaTeX file; a CSV file is written beside it.")],
) -> None:
    """Join the tables of `snakemake evidence`, with a column for each data set."""
    from secondsight.reporting import tables  # here, so that other commands start without pandas

    print(tables.join_evidence(results, out), end="")
