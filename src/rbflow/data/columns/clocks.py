"""The columns that tell the time: the one that orders the rows, and any that only follow it."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import Column
from rbflow.data.columns.dates import DateColumn
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.columns.quantities import QuantityColumn
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.unused import ClockColumn
from rbflow.errors import RBFlowError
from rbflow.findings import collected

FOLLOWS = 0.95  # A date of this rank correlation with the time is a clock too.
_SAMPLE = 200
# Such a date describes a person or a thing, and says little of when its row came about.
_ATTRIBUTE = re.compile(
    r"birth|\b(dob|born|hired?|hiring|joined|joining|founded|built|established|expir\w*)\b"
)


def event_dates(raw: RawColumn) -> NDArray[np.float64] | None:
    """The days since 1970, if the column may say when each row happened."""
    if raw.cells.dtype.kind not in "OM" or _ATTRIBUTE.search(raw.words):
        return None
    some = replace(raw, cells=raw.cells.iloc[:: 1 + len(raw.cells) // _SAMPLE])
    with suppress(RBFlowError), collected():  # The fit itself will say what is wrong.
        if isinstance(column := DateColumn.take(some), DateColumn):
            return column.read(raw.cells, raw.spelling)
    return None


def times_in(raw: RawColumn) -> NDArray[np.float64] | None:
    """Of a column that the user named, which may hold dates or numbers."""
    with collected():
        raw = replace(raw, override="keep")
        column: Any = NumberColumn.take(raw) or DateColumn.take(raw)
        return column.read(raw.cells, raw.spelling) if column else None


def following(column: Column, raw: RawColumn, times: NDArray[np.float64]) -> Column | None:
    """What becomes of a column that moves with the `times`, or None if it does not.

    Its later values would all lie beyond the training range. A date keeps its other parts.
    """
    if not isinstance(column, QuantityColumn) or raw.override not in ("auto", "no_ids"):
        return None
    pairs = pd.DataFrame({"time": times, "own": column.read(raw.cells, raw.spelling)}).dropna()
    if pairs["own"].nunique() < 2 or pairs["time"].nunique() < 2:
        return None
    if isinstance(column, DateColumn):
        return column if pairs.corr("spearman").iloc[0, 1] > FOLLOWS else None
    own = pairs["own"].to_numpy()
    steps = np.diff(own[np.lexsort((own, pairs["time"]))])
    years = own.min() > 1900 and np.ptp(own) == 1 and own.max() < 2200
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return ClockColumn.of(column.name) if rises >= 2 - years and falls <= rises / 100 else None
