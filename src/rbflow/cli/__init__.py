"""The `rbflow` command. Heavy imports wait until a command runs."""

import errno
import gc
import io
import sys
from typing import Annotated

import typer

from rbflow import __version__
from rbflow.cli import models, stages
from rbflow.errors import ListingError, RBFlowError, naming_keys

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
stages.register(app)
models.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rbflow {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Radial-basis-function classifiers for tables and images that show their reasons.

    Start with `rbflow fit DATA --target COLUMN --out DIR`.
    """


def main() -> None:
    """Run a command. Bad input and a failing disk end in one message, not a traceback."""
    # Importing torch or MLflow makes a million objects that never die. Collecting them over and
    # over, and once more at exit, would take a quarter of a small stage's time.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may hold any letters.
    try:
        with naming_keys():
            app(prog_name="rbflow")
    except ListingError as error:
        sys.exit(f"error: {error}")
    except (RBFlowError, OSError) as error:
        full = getattr(error, "errno", None) == errno.ENOSPC
        advice = ". Free some disk space, then run the command again." if full else ""
        sys.exit(f"error: {' '.join(str(error).splitlines())}{advice}")
    finally:
        gc.freeze()
