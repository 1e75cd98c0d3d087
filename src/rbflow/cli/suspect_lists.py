"""The list that `rbflow suspects` shows and writes."""

from dataclasses import replace
from pathlib import Path

from rbflow.cli import inspections
from rbflow.cli.sources import Source
from rbflow.cli.spreadsheet import write_xlsx
from rbflow.cli.training_rows import FileRows
from rbflow.errors import RBFlowError
from rbflow.inspection import listings
from rbflow.inspection.examples import ExampleIndex
from rbflow.model.fitted import Model
from rbflow.training.cross_fitting import cross_fit

_OWN_COLUMNS = ("example", "label", "suggested", "doubt")


def show_suspects(
    model: Model, folder: Path, count: int, data: Source | None, out: Path | None
) -> None:
    rows = _training_rows(model, folder, data)
    found = listings.suspects(index := ExampleIndex(model, cross_fit), count)
    if rows and rows.example_ids:
        name = str(rows.id_column)
        name += " (id)" * (name.lower() in _OWN_COLUMNS)
        ids = (rows.example_ids.get(at, "") for at in index.suspects(count)["index"])
        pairs = zip(found.examples, ids, strict=True)
        found = replace(found, examples=[replace(e, facts={name: i} | e.facts) for e, i in pairs])
    if out and out.suffix.lower() == ".xlsx":
        inspections.show([found])
        write_xlsx(found.frame(), out)
    else:
        inspections.show_examples(model, "Labels worth a second look", [found], out)


def _training_rows(model: Model, folder: Path, data: Source | None) -> FileRows | None:
    model.examples  # noqa: B018  A model without them refuses before any work.
    if data is None:
        unused = set(getattr(model.encoder, "input_names", ())) - set(model.encoder.groups)
        return FileRows.of_workspace(model, folder) if unused else None
    if not model.encoder.groups:
        raise RBFlowError("--data is for tables. Images are named by their paths.")
    if not (rows := FileRows.read(model, data)).positions:
        raise RBFlowError(
            f"{data.path.name} lacks most of the model's examples. Give its training file."
        )
    if rows.id_column is None:
        raise RBFlowError(f"{data.path.name} has no column of ids. Leave out --data.")
    return rows
