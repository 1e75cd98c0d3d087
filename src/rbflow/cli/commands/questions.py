"""Commands that ask a model what matters, what would change an answer, and what has changed."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli import arguments as arg
from rbflow.cli.arguments import open_model, parse_costs
from rbflow.cli.outputs import output
from rbflow.cli.sources import SHOWN_BY_DEFAULT, Source
from rbflow.errors import RBFlowError

DRIFTED = 3  # The exit status. 1 is an error, and 2 a wrong option.
_OUTPUTS = (".csv", ".png", ".svg", ".pdf")

Table = Annotated[Path, typer.Argument(metavar="FILE", help="A table of rows.")]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FILE", help="Also save a .csv table or a .png, .svg or .pdf plot."
    ),
]
Label = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The class in question. The default is the second of two."),
]


def importance(model: arg.ModelFolder, out: Out = None, force: arg.Force = False) -> None:
    """Rank the columns by how much the model needs them, measured on held-out rows."""
    from rbflow.cli import inspections
    from rbflow.inspection.importance import importances

    with output(out, force, model, *_OUTPUTS) as out:
        inspections.show([importances(open_model(model))], out)


def effect(
    model: arg.ModelFolder,
    column: Annotated[str, typer.Argument(metavar="COLUMN")],
    label: Label = None,
    out: Out = None,
    force: arg.Force = False,
) -> None:
    """Show how the prediction moves with one column, or with the one-hot set that it is in."""
    from rbflow.cli import inspections
    from rbflow.inspection.effects import shown_effect

    with output(out, force, model, *_OUTPUTS) as out:
        inspections.show([shown_effect(open_model(model), column, label)], out)


def contributions(
    model: arg.ModelFolder,
    source: Table,
    out: arg.Csv = None,
    ids: arg.Ids = None,
    label: Label = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Split every row's prediction over the columns, as Shapley values.

    A row sums to the class's log-odds, or to the number. `rbflow explain` puts a few rows in words.
    """
    from rbflow.cli import inputs, inspections
    from rbflow.inspection.reference import table_encoder

    with output(out, force, source, ".csv") as out:
        table_encoder(loaded := open_model(model), "Contributions")
        batches = inputs.batches(loaded, Source(source, model, reading or [], ids or []))
        inspections.write_contributions(loaded, batches, label, out)


def counterfactual(
    model: arg.ModelFolder,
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
    rows: arg.Rows = None,
    ids: arg.Names = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every row, and not the first five.")
    ] = False,
    costs: arg.CostsText = None,
    exact: Annotated[
        bool,
        typer.Option("--exact", help="Stop at a class's boundary, and not at 60% where 50% does."),
    ] = False,
    out: Out = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Find a small change to a row that gets it another answer."""
    from rbflow.cli import inputs, inspections
    from rbflow.inspection.counterfactuals.changes import ADVISED, find_changes
    from rbflow.inspection.reference import table_encoder
    from rbflow.model.costs import Costs
    from rbflow.tasks import Classification

    with output(out, force, source, *_OUTPUTS) as out:
        table_encoder(loaded := open_model(model), "Counterfactuals")
        given = Source(source, model, reading or [], ids or [])
        table, names = inputs.chosen(loaded, given, rows or [], every)
        if isinstance(loaded.task, Classification) and costs:
            loaded = replace(loaded, costs=Costs.of(loaded.task, parse_costs(costs)))
        elif costs:
            raise RBFlowError("For a number, --to says what is wanted. Leave out --costs.")
        # A comma parts names, unless it is in one.
        vary = vary and [n for one in vary for n in ([one] if one in table else one.split(","))]
        wanted = to if loaded.task.has_classes else _numbers(to)
        found = find_changes(loaded, table, wanted, vary, names, 0 if exact else ADVISED)
        inspections.show([found], out, "file_row" if "row" in table else "row")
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


def prototypes(model: arg.ModelFolder, out: Out = None, force: arg.Force = False) -> None:
    """List the prototypes as segments: how many they are, how they turned out, and their traits."""
    from rbflow.cli import inspections
    from rbflow.inspection.prototypes import describe_prototypes

    with output(out, force, model, *_OUTPUTS) as out:
        inspections.show([describe_prototypes(open_model(model))], out)


def groups(
    model: arg.ModelFolder,
    source: Annotated[Path, typer.Argument(metavar="FILE", help="New rows, with their targets.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Score each value of this column. Can be repeated."),
    ] = None,
    selected: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="The class that people hope for, of which --by gives the selection rate and the "
            "adverse-impact ratio. The default is the commoner of two.",
        ),
    ] = None,
    target: arg.Target = None,
    out: Out = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Show whom the model is worse for: each value of some columns, and its weakest segments."""
    from rbflow.cli import inputs, inspections
    from rbflow.inspection.groups import find_weak_segments, score_groups
    from rbflow.inspection.reference import table_encoder

    with output(out, force, source, *_OUTPUTS) as out:
        table_encoder(loaded := open_model(model), "Scores by group")
        given = inspections.with_groups(loaded, Source(source, model, reading or [], by or []))
        X, y = inputs.labelled_rows(loaded, given, target)
        scores = [score_groups(loaded, X, y, X[by], selected)] if by else []
        inspections.show([*scores, find_weak_segments(loaded, X, y)], out)


def drift(
    model: arg.ModelFolder,
    source: arg.Input,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Also save a .csv or an .html page."),
    ] = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Compare new rows or images with the training data.

    The exit status is 3 if they have drifted, 0 if they have not, and 1 on an error.
    """
    from rbflow.cli import inputs, inspections
    from rbflow.inspection.display.wording import printable
    from rbflow.inspection.drift import drift as drift_of
    from rbflow.inspection.explainer import Explainer
    from rbflow.views.report.render import write_page

    with output(out, force, source, ".html", ".csv") as out:
        loaded = open_model(model)
        given = inspections.with_groups(loaded, Source(source, model, reading or []))
        found = drift_of(loaded, (X for X, _ in inputs.batches(loaded, given)))
        print(printable(source.name), "has drifted." if found.drifted else "shows no drift.")
        page = out and out.suffix.lower() == ".html"
        inspections.show([found], None if page else out, "column")
        if out and page:
            write_page("drift", out, title=source.name, drift=found, explainer=Explainer(loaded))
    raise typer.Exit(DRIFTED if found.drifted else 0)


_QUESTIONS = importance, effect, contributions, counterfactual, prototypes, groups, drift
COMMANDS = {"Questions to a model": _QUESTIONS}
