"""The command that serves the live page."""

from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli import arguments as arg
from rbflow.cli.arguments import naming_options
from rbflow.cli.sources import Source


def app(
    model: arg.ModelFolder,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="A table or a folder of images to pick cases from. The training file also gives "
            "the examples their ids. The default is the workspace's data.",
        ),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The default is any free port.")
    ] = 0,
    reading: arg.Reading = None,
) -> None:
    """Open a page on this computer to try cases, see the model, review labels and score files."""
    from rbflow.cli.live.server import serve

    with naming_options("data."):
        serve(model, Source(file, model, reading or []) if file else None, port, not no_browser)


COMMANDS = {"Using a model": (app,)}
