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
    return None if _ATTRIBUTE.search(raw.words) else dates_in(raw)


def dates_in(raw: RawColumn) -> NDArray[np.float64] | None:
    some = replace(raw, cells=raw.cells.iloc[:: 1 + len(raw.cells) // _SAMPLE])
    with suppress(RBFlowError), collected():  # The fit itself will say what is wrong.
        if isinstance(column := DateColumn.take(some), DateColumn):
            return column.read(raw.cells, raw.spelling)
    return None


def times_in(raw: RawColumn) -> NDArray[np.float64] | None:
    """Of a column that the user named, which may hold dates or numbers."""
    if (days := dates_in(raw)) is not None:
        return days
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
    ranks = np.unique_inverse(own).inverse_indices[np.lexsort((own, pairs["time"]))]
    years = own.min() > 1900 and np.ptp(own) == 1 and own.max() < 2200
    # Within one time the values are sorted, so it is the depth of the falls that tells.
    steady = -np.diff(ranks).clip(max=0).sum() <= ranks.max() / 100
    return ClockColumn.of(column.name) if steady and ranks.max() >= 2 - years else None
