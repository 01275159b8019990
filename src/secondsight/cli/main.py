"""The `secondsight` command."""

import sys

import typer

from secondsight import __version__
from secondsight.cli.evaluate import evaluate
from secondsight.cli.evidence import evidence
from secondsight.cli.export import export
from secondsight.cli.init import init
from secondsight.cli.predict import predict
from secondsight.runtime.errors import UserError
from secondsight.runtime.startup import spare_the_collector

app = typer.Typer(
    help=f"secondsight {__version__}: more from the labels that you already have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in init, predict, evaluate, export, evidence:
    app.command()(command)


def main() -> None:
    spare_the_collector()
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
