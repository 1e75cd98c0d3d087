"""The `rbflow` command. Heavy imports wait until a command runs."""

import gc
import io
import sys
from typing import Annotated

import typer

from rbflow import __version__
from rbflow.cli.commands import app as live_page
from rbflow.cli.commands import comparing, editing, exporting, models, questions, stages
from rbflow.errors import NO_ROOM, ListingError, RBFlowError, naming_exhaustion, naming_keys
from rbflow.findings import collected
from rbflow.progress import show_progress

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in stages, models, live_page, exporting, questions, editing, comparing:
    for title, commands in module.COMMANDS.items():
        for command in commands:
            app.command(rich_help_panel=title)(command)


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
    """Radial-basis-function networks for tables and images that show their reasons.

    Start with `rbflow fit DATA --target COLUMN --out DIR`.
    """


def main() -> None:
    """Run a command. Bad input and a failing disk end in one message, not a traceback."""
    # Importing torch or MLflow makes a million objects that never die. Collecting them over and
    # over, and once more at exit, would take a quarter of a small stage's time.
    gc.set_threshold(100_000)
    for stream in sys.stdout, sys.stderr:  # Windows redirects them in a code page of few letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    try:
        with naming_keys(), collected(_warn), naming_exhaustion(), show_progress():
            app(prog_name="rbflow")
    except ListingError as error:
        sys.exit(f"error: {error}")
    except (RBFlowError, OSError, MemoryError) as error:
        sys.exit(f"error: {_line(error)}")
    finally:
        gc.freeze()


def _warn(finding: str) -> None:
    from rbflow.inspection.display.wording import printable

    print(f"Warning: {printable(finding)}", file=sys.stderr)


def _line(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        where = f"Cannot write {error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Free some disk space, then run the command again."
    return " ".join(str(error).splitlines())
