"""The command that says whether a new model should replace an old one."""

from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli import arguments as arg

NOT_BETTER = 3  # The exit status, as for drift. 1 is an error, and 2 a wrong option.
_MODEL = "A model's folder, or an MLflow address such as"


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help=f"{_MODEL} models:/churn@champion.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help=f"{_MODEL} models:/churn/2.")],
    source: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A table with targets, or a folder of class folders."),
    ],
    register: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Log the comparison to MLflow and, if NEW wins, make it models:/NAME@champion.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.html", help="Where to write the page.")
    ] = Path("comparison.html"),
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Compare within each value of this column. Can be repeated. The default is the "
            "most important columns.",
        ),
    ] = None,
    unseen: Annotated[
        bool,
        typer.Option(
            "--unseen", help="Vouch that a model saved without examples saw no row of FILE."
        ),
    ] = False,
    known_groups: Annotated[
        bool,
        typer.Option("--known-groups", help="Also score new rows of groups that a model knows."),
    ] = False,
    target: arg.Target = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Score two models on the rows of FILE that neither was trained on.

    The exit status is 0 if NEW is better beyond noise, 3 if it is not, and 1 on an error.
    """
    from rbflow.cli.comparisons import Request, run

    rows = source, reading or [], target, by or [], unseen, known_groups
    raise typer.Exit(0 if run(old, new, Request(*rows, out, force), register) else NOT_BETTER)


COMMANDS = {"Replacing a model": (compare,)}
