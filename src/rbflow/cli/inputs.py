"""The INPUT of a command: a table's rows, an image, or a folder of images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rbflow.cli.image_inputs import chosen_images, image_batches
from rbflow.cli.sources import SHOWN_BY_DEFAULT, Batch, Chosen, Source
from rbflow.data.columns.identifiers import id_column
from rbflow.data.encoder import TableEncoder
from rbflow.data.images.decoding import is_image
from rbflow.data.tables.formats import open_table
from rbflow.data.tables.names import locate
from rbflow.data.tables.reading import iter_rows
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.identities import by_id
from rbflow.model.fitted import Model
from rbflow.progress import progress

MOST_CHOSEN = 200


def batches(model: Model, source: Source) -> Iterator[Batch]:
    if model.encoder.kind == "image":
        return image_batches(model, source)
    frames = progress(_frames(model, source), "Predicting blocks")
    return ((frame, frame[list(dict.fromkeys(source.ids))]) for frame in frames)


def chosen(model: Model, source: Source, rows: list[int], every: bool = False) -> Chosen:
    """The inputs that `rows` number or the ids name, or else the first few.

    Without ids, a row is called by the column that was an id in training, if the file has it.
    """
    if model.encoder.kind == "image":
        return chosen_images(model, source, rows)
    pairs = [name.partition("=") for name in source.ids]
    ids = list(dict.fromkeys(column for column, _, _ in pairs))
    own = [] if ids else _id_in(model, source)
    frames, file = _frames(model, replace(source, ids=ids or own)), source.path.name
    if wanted := [(column, value.strip()) for column, equals, value in pairs if equals]:
        if rows:
            raise RBFlowError("Choose the rows by --row or by --id COLUMN=VALUE, and not by both.")
        table = _rows_with(frames, wanted, file)
    else:
        table = pd.concat(frames) if every and not rows else _rows_at(frames, rows, file)
    names = [", ".join(f"{c} {cells[c]}" for c in ids if cells[c]) for _, cells in table.iterrows()]
    names = [name or f"row {row}" for name, row in zip(names, table.index, strict=True)]
    return table.drop(columns=own), by_id(model.encoder, table, names) if own else names


def _id_in(model: Model, source: Source) -> list[str]:
    encoder, path = model.encoder, source.path
    assert isinstance(encoder, TableEncoder)
    if (name := id_column(encoder.columns)) is None or not path.is_file() or is_image(path):
        return []
    known, captions = list(encoder.groups), encoder.spelling.captioned
    with collected(), open_table(path, source.options, known, captions) as table:
        return list(locate([name], table.names)) if table.has_header else []


def _rows_with(
    frames: Iterator[pd.DataFrame], wanted: list[tuple[str, str]], file: str
) -> pd.DataFrame:
    table = pd.concat(f[np.any([f[c] == value for c, value in wanted], axis=0)] for f in frames)
    for column, value in wanted:
        if value not in table[column].to_numpy():
            raise RBFlowError(f"No row of {file} has {value!r} in {column!r}. Change --id.")
    if len(table) > MOST_CHOSEN:
        raise RBFlowError(
            f"--id chooses {len(table):,} rows of {file}; the limit is {MOST_CHOSEN}."
        )
    return table


def _rows_at(frames: Iterator[pd.DataFrame], rows: list[int], file: str) -> pd.DataFrame:
    found, first = [], None
    for frame in frames:
        first, last = first or frame.index[0], frame.index[-1]
        rows = rows or list(frame.index[:SHOWN_BY_DEFAULT])
        found.append(frame[frame.index.isin(rows)])
        if first <= min(rows) and last >= max(rows):
            break
    table = pd.concat(found)
    if missing := [row for row in rows if row not in table.index]:
        span = f"run from {first} to {last}" if last < max(rows) else f"start at {first}"
        raise RBFlowError(
            f"{file} has no data in row {missing[0]}. Numbered as in a spreadsheet, its rows "
            f"{span}. Change --row."
        )
    return table.loc[rows]


def labelled_rows(
    model: Model, source: Source, target: str | None
) -> tuple[pd.DataFrame, pd.Series]:
    """A whole table, with the columns that the model uses and the `ids`, and its targets."""
    if (target := target or model.target) is None:
        raise RBFlowError("This model does not know its target's name. Give it in --target.")
    table = pd.concat(_frames(model, replace(source, ids=[*source.ids, target])))
    return table.drop(columns=target), table[target]


def _frames(model: Model, source: Source) -> Iterator[pd.DataFrame]:
    if (path := source.path).is_dir() or is_image(path):
        what = "a folder" if path.is_dir() else "an image"
        raise RBFlowError(
            f"This model was trained on a table, but {path} is {what}. "
            "Give a file of rows, such as a CSV."
        )
    assert isinstance(model.encoder, TableEncoder)
    return iter_rows(path, model.encoder, source.options, keep_text=source.ids)
