"""Commands that find wrong labels, and edit a trained model."""

from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli import arguments as arg
from rbflow.cli.arguments import open_model, workspace_of
from rbflow.cli.outputs import output
from rbflow.cli.sources import Source
from rbflow.errors import RBFlowError

Copy = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FOLDER", help="Write the edited model here, and leave MODEL alone."
    ),
]
Chosen = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="A table of examples, as `rbflow suspects --out FILE` writes it."
    ),
]
Named = Annotated[
    list[str] | None,
    typer.Option(
        "--example",
        metavar="NAME",
        help="An example as the lists name it, such as 'row 12' or an image's path. Can be "
        "repeated.",
    ),
]
Indices = Annotated[
    list[int] | None,
    typer.Option(
        "--index", min=0, metavar="N", help="An example's index in Python. Can be repeated."
    ),
]


def suspects(
    model: arg.ModelFolder,
    count: arg.Count = 20,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The training file, for its ids. A workspace's own is found."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="Also save the list, as .csv, .xlsx or .html."
        ),
    ] = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """List the training examples most likely to be mislabelled, the likeliest first."""
    from rbflow.cli.suspect_lists import show_suspects

    with output(out, force, data or model, ".csv", ".xlsx", ".html") as out:
        source = Source(data, model, reading or []) if data else None
        show_suspects(open_model(model), model, count, source, out)
    if folder := workspace_of(model):
        typer.echo(
            f"Note: the test examples were not checked. To check all, run `rbflow app {model}`, "
            f"or run `rbflow refit` in {folder} and use its models/final.",
            err=True,
        )


def add(
    model: arg.ModelFolder,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A table of rows or of image paths, or a folder of class folders."
        ),
    ],
    target: arg.Target = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of weights.")
    ] = None,
    out: Copy = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Learn from more examples, which may be of new classes. The old data is not needed."""
    from rbflow.cli.additions import labelled_examples
    from rbflow.cli.model_edits import editing

    given = Source(source, model, reading or [])
    addition = source, given.options, target, weight
    with editing(model, out, force, addition) as estimator:
        X, y, groups, weights = labelled_examples(estimator.model_, given, target, weight)
        estimator.add(X, y, groups=groups, sample_weight=weights)


def remove(
    model: arg.ModelFolder,
    file: Chosen = None,
    names: Named = None,
    indices: Indices = None,
    out: Copy = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Forget training examples: all that FILE lists, or those that the options name."""
    from rbflow.cli.example_lists import ExampleNames
    from rbflow.cli.model_edits import editing

    if not (file or names or indices):
        raise RBFlowError("Name the examples to remove: in a FILE, with --example or with --index.")
    with editing(model, out, force) as estimator:
        known = ExampleNames(estimator.model_)
        chosen = known.chosen(names or [], indices or [])
        estimator.remove(chosen + (known.listed(file, reading or []) if file else []))


def relabel(
    model: arg.ModelFolder,
    file: Chosen = None,
    names: Named = None,
    indices: Indices = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The label for --example and --index.")
    ] = None,
    column: Annotated[
        str, typer.Option(metavar="NAME", help="FILE's column of right labels.")
    ] = "label",
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Accept labels that the model does not have.")
    ] = False,
    out: Copy = None,
    reading: arg.Reading = None,
    force: arg.Force = False,
) -> None:
    """Correct labels, from a copy of what `rbflow suspects` wrote with its labels put right."""
    from rbflow.cli.example_lists import ExampleNames
    from rbflow.cli.model_edits import editing

    if bool(file) == bool(names or indices) or bool(file) == (label is not None):
        raise RBFlowError("Give either a FILE, or else --label with --example or --index.")
    with editing(model, out, force) as estimator:
        known = ExampleNames(estimator.model_, new_classes)
        if file:
            changes = known.corrected(file, reading or [], column)
        else:
            changes = known.labelled(known.chosen(names or [], indices or []), str(label))
        estimator.relabel(*map(list, zip(*changes, strict=True)))


COMMANDS = {"Editing a model": (suspects, add, remove, relabel)}
