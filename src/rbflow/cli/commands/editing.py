"""Commands that edit a trained model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rbflow.cli.arguments import ModelFolder, Reading, cache_of, workspace_of
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.progress import show_progress

if TYPE_CHECKING:
    from rbflow.estimators.base import RBFEstimator

LISTED = 20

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


def register(app: typer.Typer) -> None:
    for command in (add, remove, relabel):
        app.command(rich_help_panel="Editing a model")(command)


def add(
    model: ModelFolder,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A table of rows, a folder of class folders, or a table of image paths.",
        ),
    ],
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The default is the target's name in training."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of weights.")
    ] = None,
    out: Copy = None,
    reading: Reading = None,
) -> None:
    """Learn from more examples, which may be of new classes. The old data is not needed."""
    from rbflow.cli.additions import labelled_examples
    from rbflow.cli.inputs import naming_the_option
    from rbflow.cli.sources import Source

    estimator = _open(model, out)
    before = estimator.model_
    with show_progress(), naming_the_option():
        estimator.add(
            *labelled_examples(before, Source(source, model, reading or []), target, weight)
        )
    count = len(estimator.model_.examples.labels) - len(before.examples.labels)
    done = f"Added {_examples(count)}"
    if before.task.n_outputs > 1 and (new := set(estimator.classes_) - set(before.classes)):
        from rbflow.data.tables.names import listing

        done += f", among them the new {listing(sorted(new), LISTED)}"
    _save(estimator, out or model, done)


def remove(
    model: ModelFolder,
    file: Chosen = None,
    names: Named = None,
    indices: Indices = None,
    out: Copy = None,
    reading: Reading = None,
) -> None:
    """Forget training examples: all that FILE lists, or those that the options name."""
    from rbflow.cli.corrections import Catalogue
    from rbflow.cli.inputs import naming_the_option

    estimator = _open(model, out)
    catalogue = Catalogue(estimator.model_)
    with naming_the_option():
        chosen = catalogue.chosen(names or [], indices or [])
        chosen = list(
            dict.fromkeys(chosen + (catalogue.listed(file, reading or []) if file else []))
        )
    if not chosen:
        raise RBFlowError("Name the examples to remove: in a FILE, with --example or with --index.")
    with show_progress():
        estimator.remove(chosen)
    _list([f"{catalogue.titles[index]} ({catalogue.labels[index]})" for index in chosen])
    _save(estimator, out or model, f"Removed {_examples(len(chosen))}")


def relabel(
    model: ModelFolder,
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
    reading: Reading = None,
) -> None:
    """Correct labels, from a copy of what `rbflow suspects` wrote with its labels put right."""
    from rbflow.cli.corrections import Catalogue
    from rbflow.cli.inputs import naming_the_option

    if bool(file) == bool(names or indices) or bool(file) == (label is not None):
        raise RBFlowError("Give either a FILE, or else --label with --example or --index.")
    estimator = _open(model, out)
    catalogue = Catalogue(estimator.model_, new_classes)
    with naming_the_option():
        changes: list[tuple[int, Any]] = (
            catalogue.corrected(file, reading or [], column)
            if file
            else catalogue.labelled(catalogue.chosen(names or [], indices or []), str(label))
        )
    with show_progress():
        estimator.relabel(*map(list, zip(*changes, strict=True)))
    _list([f"{catalogue.titles[at]}: {catalogue.labels[at]} -> {new}" for at, new in changes])
    _save(estimator, out or model, f"Relabelled {_examples(len(changes))}")


def _open(model: Path, out: Path | None) -> "RBFEstimator":
    """What would fail after all the work is refused at once."""
    from rbflow.estimators.loading import load
    from rbflow.storage import check_replaceable

    estimator = load(model)
    check_replaceable(out or model)
    estimator.model_.examples  # noqa: B018
    if cache := cache_of(model):
        estimator.cache = cache
    return estimator


def _examples(count: int) -> str:
    return f"{count:,} example{'s' * (count != 1)}"


def _list(lines: list[str]) -> None:
    from rbflow.views.wording import printable

    rest = [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    print(*(f"  {printable(line)}" for line in lines[:LISTED] + rest), sep="\n")


def _save(estimator: "RBFEstimator", folder: Path, done: str) -> None:
    from rbflow.views.wording import printable

    estimator.save(folder)
    count = _examples(len(estimator.model_.examples.labels))
    print(f"{printable(done)}. Wrote {folder}, which has {count}.")
    if (workspace := workspace_of(folder)) and (workspace / "dvc.yaml").is_file():
        report(
            f"{folder} is an output of the pipeline, so the next `dvc repro` undoes this edit. "
            "The report, MLflow and DVC's cache still hold the model as it was. To keep the edit, "
            "copy the folder, or make the same change in the data."
        )
    elif workspace:
        report("The report and MLflow still hold the model as it was before any edit.")
