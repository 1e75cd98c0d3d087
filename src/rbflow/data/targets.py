"""The columns that are no inputs: a target of measurements, and the rows' weights."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import as_cells, cell_error, distinct, read_numbers
from rbflow.errors import RBFlowError

_SAMPLE = 100_000  # Distinct values that are enough to tell.


def measurements(column: pd.Series, remedy: str) -> NDArray[np.float64]:
    """The column as numbers, with NaN where one is missing. A word is an error, with `remedy`."""
    spelling, unit = Spelling.from_dict({"missing": (), **column.attrs.get("spelling", {})}), ""
    if not is_numeric_dtype(column.dtype):
        written = [value for value in distinct(column)[1][:_SAMPLE] if isinstance(value, str)]
        text = as_cells(written, spelling)
        decimal = cells.shown_decimal([text], spelling.decimal or ".")
        spelling = Spelling(decimal=decimal, missing=spelling.missing)
        unit = cells.shared_unit(text.filter(~cells.is_missing(text))) if written else ""
    return read_numbers(column, spelling, unit, remedy)


def row_weights(given: Any, rows: int, name: str) -> NDArray[np.float64]:
    """One weight for each of the `rows`, none of them missing or negative."""
    given = given if isinstance(given, pd.Series) else np.asarray(given)
    if given.ndim == 0:
        given = np.full(rows, given)
    if given.shape != (rows,):
        raise RBFlowError(f"{name} needs one weight for each of {rows:,} rows; got {given.shape}.")
    column = given if isinstance(given, pd.Series) else pd.Series(given)
    column, remedy = column.rename(column.name or name), "Give it a weight of 0 or more."
    weights = measurements(column, remedy)
    if (wrong := ~(weights >= 0)).any():
        raise cell_error(column, wrong, f"is no weight. {remedy}")
    if not weights.any():
        raise RBFlowError(f"Every weight in {name} is zero, which leaves no rows to learn from.")
    return weights
