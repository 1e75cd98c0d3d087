"""Any column as a few named sets of rows: ranges of its numbers, or its common categories."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import OrderedColumn
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.durations import parse_durations
from rbflow.data.tables.values import as_cells, distinct
from rbflow.model.fitted import Model

MISSING, OTHER = "(missing)", "(other)"
OWN_NUMBERS = 10  # With more distinct numbers than this, they are put into ranges.
OWN_CATEGORIES = 30
LEAST_ROWS = 10


@dataclass(frozen=True)
class Bins:
    """Each row's position among the `names`. The first of those are ranges, with these `ends`."""

    codes: NDArray[np.int8]
    names: list[str]
    ends: list[tuple[str, str]]


def binned(model: Model, column: pd.Series, ranges: int) -> Bins:
    """A column that the model takes for categories stays so, even if they are numbers."""
    stored = column.attrs.get("spelling")
    spelling = Spelling.from_dict(stored) if stored else getattr(model.encoder, "spelling", None)
    used = {own.name: own for own in getattr(model.encoder, "used", ())}.get(str(column.name))
    codes, values = distinct(column)
    numbers = None
    if isinstance(used, OrderedColumn):
        numbers = used.read(column, spelling or Spelling())
    elif used is None and column.dtype.kind in "fiu":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    elif used is None:
        numbers = _parsed(values, spelling or Spelling())
        numbers = numbers if numbers is None else numbers[codes]
    if numbers is not None and not np.isnan(numbers).all():
        return _ranges(column, numbers, ranges)
    texts = pd.Series(as_cells(values, spelling or Spelling()).to_pylist(), dtype=object)
    texts = texts.replace("", MISSING).take(codes)
    counts = texts.value_counts()
    rare = (counts < LEAST_ROWS) | (np.arange(len(counts)) >= OWN_CATEGORIES)
    rare &= counts.index != MISSING
    if rare.sum() > 1:
        texts = texts.mask(texts.isin(counts.index[rare]), OTHER)
    names = sorted(texts.unique(), key=lambda text: (text == MISSING, text == OTHER, text))
    return Bins(pd.Index(names).get_indexer(texts).astype(np.int8), names, [])


def _parsed(values: list, spelling: Spelling) -> NDArray[np.float64] | None:
    """The values, if all are numbers, dates or durations."""
    text = as_cells(values, spelling)
    if cells.has_codes(text):
        return None
    for parse in (
        lambda: cells.parse_numbers(text, spelling.decimal),
        lambda: cells.parse_dates(text, spelling.date_order),
        lambda: parse_durations(text),
    ):
        numbers, unread = parse()
        if not unread.any():
            return numbers
    return None


def _ranges(column: pd.Series, numbers: NDArray[np.float64], count: int) -> Bins:
    """A range is named by its lowest and highest cells, as the user wrote them."""
    known = np.flatnonzero(~np.isnan(numbers))
    known = known[numbers[known].argsort(kind="stable")]
    ordered = numbers[known]
    tops = np.unique(ordered)
    if len(tops) > OWN_NUMBERS:
        cuts = np.quantile(ordered, np.arange(1, count + 1) / count, method="lower")
        # A value that fills whole ranges gets one to itself.
        filled = np.searchsorted(tops, cuts[1:][cuts[1:] == cuts[:-1]])
        tops = np.union1d(cuts, tops[filled[filled > 0] - 1])
    stops = np.searchsorted(ordered, tops, "right")

    def shown(position: int) -> str:
        cell = column.iloc[known[position]]
        if isinstance(cell, float | np.floating) and abs(float(cell)) < 1e6:
            cell = float(f"{cell:.7g}")
        return cells.as_text(cell).removesuffix(" 00:00:00").removesuffix(".0")

    ends = [(shown(a), shown(b - 1)) for a, b in zip([0, *stops[:-1]], stops, strict=True)]
    names = [low if low == high else f"{low} to {high}" for low, high in ends]
    codes = np.searchsorted(tops, numbers).astype(np.int8)  # A NaN sorts last.
    return Bins(codes, names + [MISSING] * (len(known) < len(numbers)), ends)
