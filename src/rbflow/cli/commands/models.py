"""Commands that use a trained model."""

from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli.arguments import (
    CostsText,
    Count,
    Input,
    Listing,
    ModelFolder,
    Names,
    Page,
    Positive,
    Reading,
    Rows,
    Threshold,
    check_output,
    open_model,
    parse_costs,
    workspace_of,
)
from rbflow.progress import show_progress


def register(app: typer.Typer) -> None:
    for command in (predict, explain, similar, typical, suspects):
        app.command(rich_help_panel="Using a model")(command)


def predict(
    model: ModelFolder,
    source: Input,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE.csv", help="The default is standard output."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="Copy this column across. Can be repeated."),
    ] = None,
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
    threshold: Threshold = None,
    positive: Positive = None,
    costs: CostsText = None,
    margin: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="P",
            help="Leave the label empty this near the decision's boundary.",
        ),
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
    skip_broken: Annotated[
        bool, typer.Option("--skip-broken", help="Leave out a folder's unreadable images.")
    ] = False,
    reading: Reading = None,
) -> None:
    """Write a label and its confidence, or a number, and a novelty score for each row or image.

    A table's columns may come in any order, with others among them.
    A file of any length is read block by block. Images get a column `file`.
    """
    check_output(out, source, ".csv")
    from rbflow.cli.inputs import BATCHES, naming_the_option
    from rbflow.cli.predictions import write_predictions
    from rbflow.cli.sources import Source

    loaded = open_model(model)
    with show_progress(), naming_the_option():
        summary = write_predictions(
            loaded,
            BATCHES[loaded.encoder.kind](
                loaded, Source(source, model, reading or [], ids or [], skip_broken)
            ),
            out,
            flag_novel=flag_novel,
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
    model: ModelFolder,
    source: Input,
    rows: Rows = None,
    ids: Names = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Explain the case for this class.")
    ] = None,
    threshold: Threshold = None,
    positive: Positive = None,
    costs: CostsText = None,
    top: Annotated[int, typer.Option(min=1, max=10, metavar="N", help="Prototypes to show.")] = 3,
    out: Page = None,
    reading: Reading = None,
) -> None:
    """Show the prototypes behind a prediction, and the columns or regions that mattered."""
    check_output(out, source, ".html")
    from rbflow.cli import terminal
    from rbflow.cli.inputs import CHOSEN, naming_the_option
    from rbflow.cli.sources import Source
    from rbflow.views.report.views import Viewer

    loaded = open_model(model)
    with naming_the_option():
        inputs, titles = CHOSEN[loaded.encoder.kind](
            loaded, Source(source, model, reading or [], ids or []), rows or []
        )
        rules = {
            "label": label,
            "threshold": threshold,
            "positive": positive,
            "costs": parse_costs(costs),
        }

        cases = Viewer(loaded).explain(inputs, titles, top, **rules)
    print("\n\n".join(map(terminal.explanation, cases)))
    if out:
        from rbflow.views.report.render import write_page

        write_page(
            "explanations", out, title=source.name, cases=cases, examples=loaded.has_examples
        )
        typer.echo(f"Wrote {out}.", err=True)


def similar(
    model: ModelFolder,
    source: Input,
    rows: Rows = None,
    ids: Names = None,
    count: Count = 5,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Search within this class only.")
    ] = None,
    farthest: Annotated[bool, typer.Option("--farthest", help="The least similar ones.")] = False,
    out: Listing = None,
    reading: Reading = None,
) -> None:
    """List the training examples nearest to an input, under the learned metric."""
    check_output(out, source, ".csv", ".html")
    from rbflow.cli import listings
    from rbflow.cli.inputs import CHOSEN, naming_the_option
    from rbflow.cli.sources import Source

    loaded = open_model(model)
    with naming_the_option():
        inputs, titles = CHOSEN[loaded.encoder.kind](
            loaded, Source(source, model, reading or [], ids or []), rows or []
        )
        found = listings.similar(loaded, inputs, titles, count, label, farthest)
    listings.show(loaded, "Training examples, by their learned distance", found, out)


def typical(
    model: ModelFolder,
    label: Annotated[
        str | None, typer.Argument(metavar="[CLASS]", help="The default is every class.")
    ] = None,
    count: Count = 5,
    least: Annotated[bool, typer.Option("--least", help="The least typical ones.")] = False,
    out: Listing = None,
) -> None:
    """List the most typical training examples of a class, or the least."""
    check_output(out, model, ".csv", ".html")
    from rbflow.cli import listings

    loaded = open_model(model)
    found = listings.typical(loaded, label, count, least)
    listings.show(loaded, "Training examples, by how typical they are", found, out)


def suspects(model: ModelFolder, count: Count = 20, out: Listing = None) -> None:
    """List the training examples most likely to be mislabelled, the likeliest first."""
    check_output(out, model, ".csv", ".html")
    from rbflow.cli import listings
    from rbflow.views.report.views import Viewer

    loaded = open_model(model)
    with show_progress():
        found = Viewer(loaded).suspects(count)
    listings.show(loaded, "Labels worth a second look", [found], out)
    if folder := workspace_of(model):
        typer.echo(
            f"Note: the test examples were not checked. To check all, run `rbflow refit` in "
            f"{folder}, and use its models/final.",
            err=True,
        )
