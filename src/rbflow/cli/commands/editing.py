"""Commands that edit a trained model."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rbflow.atomic import locked
from rbflow.cli import arguments as arg
from rbflow.cli.arguments import cache_of, naming_options, workspace_of
from rbflow.cli.outputs import check_no_edited_model
from rbflow.cli.sources import Source
from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace import Workspace

Copy = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FOLDER", help="Write the edited model here, and leave MODEL alone."
    ),
]
Chosen = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="A table of examples, as `rbflow suspects --out FILE.csv` writes."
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

    given = Source(source, model, reading or [])
    addition = source, given.options, target, weight
    with _editing(model, out, force, addition) as estimator:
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

    if not (file or names or indices):
        raise RBFlowError("Name the examples to remove: in a FILE, with --example or with --index.")
    with _editing(model, out, force) as estimator:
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

    if bool(file) == bool(names or indices) or bool(file) == (label is not None):
        raise RBFlowError("Give either a FILE, or else --label with --example or --index.")
    with _editing(model, out, force) as estimator:
        known = ExampleNames(estimator.model_, new_classes)
        if file:
            changes = known.corrected(file, reading or [], column)
        else:
            changes = known.labelled(known.chosen(names or [], indices or []), str(label))
        estimator.relabel(*map(list, zip(*changes, strict=True)))


COMMANDS = {"Editing a model": (add, remove, relabel)}


@contextmanager
def _editing(model: Path, out: Path | None, force: bool, addition: Any = None) -> Iterator[Any]:
    """Load the estimator, and save it after the block. Any other edit of the folder waits."""
    from rbflow.cli.example_lists import describe_edit
    from rbflow.estimators.loading import load
    from rbflow.pipeline.recording import recording
    from rbflow.storage import check_replaceable, save_model

    folder = out or model
    in_place = folder.resolve() == model.resolve()
    if not model.exists():
        load(model)  # Its error comes before the lock makes any folder.
    with locked(folder):
        estimator = load(model)
        before = estimator.model_
        if cache := cache_of(model):
            estimator.cache = cache
        before.examples  # noqa: B018  A model without them refuses before any work.
        check_replaceable(folder)
        if not (in_place or force):
            check_no_edited_model(folder)
        with naming_options("data."):
            yield estimator
        root = workspace_of(folder)
        edit = before, estimator.model_, addition
        with recording(Workspace(root, root), *edit, in_place) if root else nullcontext():
            save_model(estimator.model_, folder)
            print(describe_edit(before, estimator.model_, folder))
