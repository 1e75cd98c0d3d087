"""Commands that ask a model what matters, what would change an answer, and what has changed."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli.arguments import (
    CostsText,
    Input,
    ModelFolder,
    Names,
    Reading,
    Rows,
    check_output,
    open_model,
    parse_costs,
)
from rbflow.errors import RBFlowError
from rbflow.progress import show_progress

DRIFTED = 3  # The exit status. 1 is an error, and 2 a wrong option.
_OUTPUTS = (".csv", ".png", ".svg", ".pdf")

Table = Annotated[Path, typer.Argument(metavar="FILE", help="A table of rows.")]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="Also save it, as a .csv table or a .png, .svg or .pdf plot.",
    ),
]
Label = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The class in question. The default is the second of two."),
]


def register(app: typer.Typer) -> None:
    for command in (importance, effect, contributions, counterfactual, prototypes, groups, drift):
        app.command(rich_help_panel="Questions to a model")(command)


def importance(model: ModelFolder, out: Out = None) -> None:
    """Rank the columns by how much the model needs them, measured on held-out rows."""
    check_output(out, model, *_OUTPUTS)
    from rbflow.cli import replies
    from rbflow.inspection.answers import importances

    replies.importances(importances(open_model(model)), out)


def effect(
    model: ModelFolder,
    column: Annotated[str, typer.Argument(metavar="COLUMN")],
    label: Label = None,
    out: Out = None,
) -> None:
    """Show how the prediction moves with one column."""
    check_output(out, model, *_OUTPUTS)
    from rbflow.cli import replies
    from rbflow.inspection import answers

    replies.effect(answers.effect(open_model(model), column, label), out)


def contributions(
    model: ModelFolder,
    source: Table,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE.csv", help="The default is standard output."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="Copy this column across. Can be repeated."),
    ] = None,
    label: Label = None,
    reading: Reading = None,
) -> None:
    """Split every row's prediction over the columns, as Shapley values.

    A row sums to the class's log-odds, or to the number. `rbflow explain` puts a few rows in words.
    """
    check_output(out, source, ".csv")
    from rbflow.cli import replies
    from rbflow.cli.inputs import BATCHES, naming_the_option
    from rbflow.cli.sources import Source
    from rbflow.inspection.reference import table_encoder

    table_encoder(loaded := open_model(model), "Contributions")
    with show_progress(), naming_the_option():
        batches = BATCHES["table"](loaded, Source(source, model, reading or [], ids or []))
        replies.contributions(loaded, batches, label, out)


def counterfactual(
    model: ModelFolder,
    source: Table,
    to: Annotated[
        str,
        typer.Option(metavar="ANSWER", help="The wanted class, a number to reach, or LOW..HIGH."),
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A column that may change. Can be repeated. The default is all."
        ),
    ] = None,
    rows: Rows = None,
    ids: Names = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every row, and not the first five.")
    ] = False,
    costs: CostsText = None,
    out: Out = None,
    reading: Reading = None,
) -> None:
    """Find a small change to a row that gets it another answer."""
    check_output(out, source, *_OUTPUTS)
    from rbflow.cli import replies
    from rbflow.cli.inputs import chosen_rows, naming_the_option
    from rbflow.cli.sources import SHOWN_BY_DEFAULT, Source
    from rbflow.inspection import answers
    from rbflow.inspection.reference import table_encoder
    from rbflow.model.costs import Costs
    from rbflow.tasks import Classification

    table_encoder(loaded := open_model(model), "Counterfactuals")
    with naming_the_option():
        given = Source(source, model, reading or [], ids or [])
        table, names = chosen_rows(loaded, given, rows or [], every)
        if isinstance(loaded.task, Classification) and costs:
            loaded = replace(loaded, costs=Costs.of(loaded.task, parse_costs(costs)))
        elif costs:
            raise RBFlowError("For a number, --to says what is wanted. Leave out --costs.")
        # A comma parts names, unless it is in one.
        vary = vary and [n for one in vary for n in ([one] if one in table else one.split(","))]
        wanted = _numbers(to) if loaded.task.name == "regression" else to
        found = answers.counterfactual(loaded, table, wanted, vary)
        replies.counterfactuals(loaded, table, found, names, to, out)
    if not (every or rows or "=" in "".join(ids or ())) and len(table) == SHOWN_BY_DEFAULT:
        typer.echo(
            "These are the first five rows. Choose others with --row, --id or --all.", err=True
        )


def _numbers(to: str) -> float | tuple[float, ...]:
    try:
        ends = tuple(map(float, to.split("..")))
    except ValueError:
        raise RBFlowError(
            f"--to must be a number such as 150000, or LOW..HIGH; got {to!r}."
        ) from None
    return ends[0] if len(ends) == 1 else ends


def prototypes(model: ModelFolder, out: Out = None) -> None:
    """List the prototypes as segments: how many they are, how they turned out, and their traits."""
    check_output(out, model, *_OUTPUTS)
    from rbflow.cli import replies
    from rbflow.inspection.prototypes import describe_prototypes

    replies.prototypes(describe_prototypes(open_model(model)), out)


def groups(
    model: ModelFolder,
    source: Annotated[Path, typer.Argument(metavar="FILE", help="New rows, with their targets.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Score each value of this column. Can be repeated."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The default is that of training.")
    ] = None,
    out: Out = None,
    reading: Reading = None,
) -> None:
    """Show whom the model is worse for: each value of some columns, and its weakest segments."""
    check_output(out, source, *_OUTPUTS)
    from rbflow.cli import replies
    from rbflow.cli.inputs import labelled_rows, naming_the_option
    from rbflow.cli.sources import Source
    from rbflow.inspection import answers
    from rbflow.inspection.reference import table_encoder

    table_encoder(loaded := open_model(model), "Scores by group")
    with naming_the_option():
        table, y = labelled_rows(loaded, Source(source, model, reading or [], by or []), target)
        scores = answers.group_scores(loaded, table, y, table[by]) if by else None
        replies.groups(scores, answers.weak_segments(loaded, table, y), out)


def drift(
    model: ModelFolder,
    source: Input,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="Also save an .html page or a .csv table."
        ),
    ] = None,
    reading: Reading = None,
) -> None:
    """Compare new rows or images with the training data.

    The exit status is 3 if they have drifted, 0 if they have not, and 1 on an error.
    """
    check_output(out, source, ".html", ".csv")
    from rbflow.cli import replies
    from rbflow.cli.inputs import BATCHES, naming_the_option
    from rbflow.cli.sources import Source
    from rbflow.inspection import answers

    loaded = open_model(model)
    with show_progress(), naming_the_option():
        batches = BATCHES[loaded.encoder.kind](loaded, Source(source, model, reading or []))
        found = answers.drift(loaded, (batch.inputs for batch in batches))
    replies.drift(loaded, found, source.name, out)
    raise typer.Exit(DRIFTED if found.attrs["drifted"] else 0)
