"""The INPUT of a command: a table's rows, an image, or a folder of images."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd

from rbflow.cli.image_inputs import chosen_images, image_batches
from rbflow.cli.options import with_option
from rbflow.cli.sources import SHOWN_BY_DEFAULT, Batch, Chosen, Source
from rbflow.data.images.decoding import is_image
from rbflow.data.tables.reading import iter_rows
from rbflow.encoders.table.encoder import TableEncoder
from rbflow.errors import RBFlowError
from rbflow.progress import progress

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


def _table_batches(model: "Model", source: Source) -> Iterator[Batch]:
    for frame in progress(_frames(model, source), "Predicting blocks"):
        yield Batch(frame, frame[list(dict.fromkeys(source.ids))])


def _chosen_rows(model: "Model", source: Source, rows: list[int]) -> Chosen:
    found, first = [], None
    for frame in _frames(model, source):
        first, last = first or frame.index[0], frame.index[-1]
        rows = rows or list(frame.index[:SHOWN_BY_DEFAULT])
        found.append(frame[frame.index.isin(rows)])
        if first <= min(rows) and last >= max(rows):
            break
    table = pd.concat(found)
    if missing := [row for row in rows if row not in table.index]:
        span = f"run from {first} to {last}" if last < max(rows) else f"start at {first}"
        raise RBFlowError(
            f"{source.path.name} has no data in row {missing[0]}. Numbered as in a spreadsheet, "
            f"its rows {span}. Change --row."
        )
    return table.loc[rows], [f"row {row}" for row in rows]


# For each kind of encoder: all inputs in blocks, and those that `rows` number or the first few.
BATCHES = {"table": _table_batches, "image": image_batches}
CHOSEN = {"table": _chosen_rows, "image": chosen_images}


@contextmanager
def naming_the_option() -> Iterator[None]:
    try:
        yield
    except RBFlowError as error:
        raise with_option(error, {}, "data.") from None


def _frames(model: "Model", source: Source) -> Iterator[pd.DataFrame]:
    if (path := source.path).is_dir() or is_image(path):
        what = "a folder" if path.is_dir() else "an image"
        raise RBFlowError(
            f"This model was trained on a table, but {path} is {what}. "
            "Give a file of rows, such as a CSV."
        )
    assert isinstance(model.encoder, TableEncoder)
    return iter_rows(path, model.encoder, source.options, keep_text=source.ids)
