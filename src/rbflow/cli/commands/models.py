"""Commands that use a trained model."""

from typing import Annotated, Any

import typer

from rbflow.cli import arguments as arg
from rbflow.cli.arguments import open_model, parse_costs
from rbflow.cli.outputs import output
from rbflow.cli.sources import Source


def predict(
    model: arg.ModelFolder,
    source: arg.Input,
    out: arg.Csv = None,
    ids: arg.Ids = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column p_CLASS for each class.")
    ] = False,
    flag_novel: Annotated[
        bool, typer.Option("--flag-novel", help="Add is_novel: novelty above the model's limit.")
    ] = False,
    min_confidence: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Leave the label empty below this."),
    ] = None,
    abstain_on_novel: Annotated[
        bool, typer.Option("--abstain-on-novel", help="Leave a novel input's answer empty.")
    ] = False,
    threshold: arg.Threshold = None,
    positive: arg.Positive = None,
    costs: arg.CostsText = None,
    margin: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Leave the label empty this near a boundary."),
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Add an interval (low, high), or a set of classes, that holds the truth this "
            "often, such as 0.9.",
        ),
    ] = None,
    per_class: Annotated[
        bool, typer.Option("--per-class", help="Reach --coverage within each class.")
    ] = False,
    reasons: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Add up to N columns that count most toward the class of interest, or raise the "
            "number, with their values and amounts.",
        ),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Give the --reasons for this class.")
    ] = None,
    skip_broken: Annotated[
        bool, typer.Option("--skip-broken", help="Leave out a folder's unreadable images.")
    ] = False,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Write a label and its confidence, or a number, and a novelty score for each row or image.

    A table's columns may come in any order, with others among them.
    A file of any length is read block by block. Images get a column `file`.
    """
    from rbflow.cli.inputs import batches
    from rbflow.cli.predictions import write_predictions

    with output(out, force, source, ".csv") as out:
        summary = write_predictions(
            loaded := open_model(model),
            batches(loaded, Source(source, model, reading or [], ids or [], skip_broken)),
            out,
            flag_novel=flag_novel,
            reasons=reasons,
            label=label,
            probabilities=probabilities,
            min_confidence=min_confidence,
            abstain_on_novel=abstain_on_novel,
            threshold=threshold,
            positive=positive,
            coverage=coverage,
            per_class=per_class,
            costs=parse_costs(costs),
            margin=margin,
        )
    typer.echo(summary, err=True)


def explain(
    model: arg.ModelFolder,
    source: arg.Input,
    rows: arg.Rows = None,
    ids: arg.Names = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Explain the case for this class.")
    ] = None,
    threshold: arg.Threshold = None,
    positive: arg.Positive = None,
    costs: arg.CostsText = None,
    top: Annotated[int, typer.Option(min=1, max=10, metavar="N", help="Prototypes to show.")] = 3,
    out: arg.Page = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Show the prototypes behind a prediction, and the columns or regions that mattered."""
    from rbflow.cli import inputs, inspections
    from rbflow.inspection.explainer import Explainer
    from rbflow.views.report.render import write_page

    with output(out, force, source, ".html") as out:
        loaded = open_model(model)
        X, names = inputs.chosen(
            loaded, Source(source, model, reading or [], ids or []), rows or []
        )
        rules: dict[str, Any] = {"label": label, "threshold": threshold, "positive": positive}
        found = Explainer(loaded).explain(X, top, names, costs=parse_costs(costs), **rules)
        inspections.show(answers := [why.answer for why in found])
        if out:
            examples = loaded.has_examples
            write_page("explanations", out, title=source.name, answers=answers, examples=examples)


def similar(
    model: arg.ModelFolder,
    source: arg.Input,
    rows: arg.Rows = None,
    ids: arg.Names = None,
    count: arg.Count = 5,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Search within this class only.")
    ] = None,
    farthest: Annotated[bool, typer.Option("--farthest", help="The least similar ones.")] = False,
    out: arg.Listing = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """List the training examples nearest to an input, under the learned metric."""
    from rbflow.cli import inputs, inspections
    from rbflow.inspection import listings
    from rbflow.inspection.examples import ExampleIndex

    with output(out, force, source, ".csv", ".html") as out:
        loaded = open_model(model)
        chosen = inputs.chosen(loaded, Source(source, model, reading or [], ids or []), rows or [])
        found = listings.similar(
            ExampleIndex(loaded), *chosen, count, label=label, farthest=farthest
        )
        inspections.show_examples(
            loaded, "Training examples, by their learned distance", found, out
        )


def typical(
    model: arg.ModelFolder,
    label: Annotated[
        str | None, typer.Argument(metavar="[CLASS]", help="The default is every class.")
    ] = None,
    count: arg.Count = 5,
    least: Annotated[bool, typer.Option("--least", help="The least typical ones.")] = False,
    out: arg.Listing = None,
    force: arg.Force = False,
) -> None:
    """List the most typical training examples of a class, or the least."""
    from rbflow.cli import inspections
    from rbflow.inspection import listings
    from rbflow.inspection.examples import ExampleIndex

    with output(out, force, model, ".csv", ".html") as out:
        found = listings.typical(ExampleIndex(loaded := open_model(model)), label, count, least)
        inspections.show_examples(loaded, "Training examples, by how typical they are", found, out)


COMMANDS = {"Using a model": (predict, explain, similar, typical)}
