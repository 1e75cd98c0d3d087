"""The control that suits each column, and a cell as the text that a control holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import OrderedColumn, UsedColumn
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import Spelling, as_text
from rbflow.findings import collected
from rbflow.inspection.display.wording import cell
from rbflow.inspection.importance import ranked_columns
from rbflow.inspection.reference import evenly, reference_rows
from rbflow.model.fitted import Model

IMAGE = "image"  # The one control of a model of images.
SPELLING = Spelling(decimal=".")  # Of what is typed, whatever the training file's was.
STOPS = 100
SAMPLE = 2000
MOST_CHOICES = 40  # A longer list is searched by typing.


@dataclass(frozen=True)
class Control:
    """`options` are a slider's stops, or the values to choose from. `usual` is a typical one."""

    name: str
    kind: Literal["slider", "flag", "choice", "suggest", "text", "picture"]
    options: list[str] = field(default_factory=list)
    usual: str = ""
    movable: bool = False
    unit: str = ""
    positions: Any = None  # Of the stops, in the column's first feature.


def controls_of(model: Model) -> list[Control]:
    """The most important column comes first."""
    if not isinstance(encoder := model.encoder, TableEncoder):
        return [Control(IMAGE, "picture")]
    with collected():
        rows, ends = evenly(reference_rows(model), SAMPLE), model.summary.feature_range
    parts = zip(encoder.used, encoder.groups.values(), strict=True)
    found = {c.name: _control(c, rows[:, part], ends[:, part]) for c, part in parts}
    return [found[name] for name in ranked_columns(model)]


def entries(column: UsedColumn, cells: NDArray[Any]) -> list[str]:
    """Texts that the column reads as these cells."""
    if column.textual:
        return list(cells)
    column.encode(cells, features := np.zeros((len(cells), column.width), np.float32))
    shown = pd.Series(column.shown(cells, features))
    if shown.dtype.kind in "fiu":  # Those are rounded.
        return list(map(as_text, cells.tolist()))
    return [cell(value, "") for value in shown]


def as_input(column: UsedColumn, text: str) -> float | str:
    """A control's text, checked. A number is given as one, which is much quicker to encode."""
    if column.textual:
        return text
    [read] = cells = column.read(pd.Series([text], name=column.name, dtype=object), SPELLING)
    return float(read) if entries(column, cells) == [as_text(read)] else text


def _control(column: UsedColumn, rows: Matrix, ends: Matrix) -> Control:
    if column.names_files:
        return Control(column.name, "picture")
    if isinstance(column, OrderedColumn):
        return _slider(column, rows, ends)
    if not column.movable:
        return Control(column.name, "text")
    slots = np.array(list(column.levels), int)
    slots = slots[column.proposable(np.eye(column.width, dtype=np.float32)[slots], ends)]
    names = [column.levels[slot] for slot in slots]
    usual = names[rows[:, slots].sum(0).argmax()] if names else ""
    if further := column.named_values():
        names = sorted({*names, *further.names})
    is_whole = len(names) <= MOST_CHOICES and not column.pools
    return Control(column.name, "choice" if is_whole else "suggest", names, usual, column.movable)


def _slider(column: OrderedColumn, rows: Matrix, ends: Matrix) -> Control:
    known = rows[~column.missing(rows), 0]
    middle = np.quantile(known if len(known) else ends[:, 0], [0.5], method="lower")
    stops = column.between(np.r_[np.linspace(ends[0, 0], ends[1, 0], STOPS + 1), middle])
    options, [usual] = (entries(column, column.cells_of(f)) for f in (stops, column.at(middle)))
    kind: Any = "flag" if options == ["0", "1"] else "slider"
    unit = getattr(column, "unit", "")
    return Control(column.name, kind, options, usual, column.movable, unit, stops[:, 0])
