"""A table in memory, from any library, as a pandas frame that keeps its columns' names."""

import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_string_dtype

from rbflow.data.limits import check_columns, check_memory
from rbflow.data.tables import cells, names
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import as_cells
from rbflow.errors import RBFlowError

_TELLING = re.compile(r"[.,/-]\d|\d[.,]")
_DENSE_BYTES = 16  # For each cell: its value, its feature, and a working copy of that.


def as_frame(X: Any) -> pd.DataFrame:
    """Columns that have no names are labelled by their positions, from 0."""
    if (frame := named_frame(X)) is not None:
        return frame
    array = as_array(X)
    if array.ndim != 2:
        raise RBFlowError(
            f"Expected a table of rows and columns; got an array of shape {array.shape}. "
            "Reshape your data: one row is [[a, b, c]]."
        )
    frame = pd.DataFrame(array, copy=False)
    if array.dtype.kind == "U":
        return frame.apply(restore_numbers)
    return frame.infer_objects() if array.dtype == object else frame


def as_array(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        check_columns(X.shape[-1], "The sparse matrix")
        size = " x ".join(f"{side:,}" for side in X.shape)
        remedy = "Select fewer rows or columns, or reduce it first, as with TruncatedSVD."
        needed = _DENSE_BYTES * int(np.prod(X.shape, dtype=object))
        check_memory(needed, f"Making the sparse {size} matrix dense", remedy)
        return X.toarray()
    # In a list, one text cell would turn every number into text.
    return np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)


def named_frame(X: Any) -> pd.DataFrame | None:
    """X as a frame, if it is of a kind that can hold names."""
    if isinstance(X, pd.DataFrame):
        return _plain(X)
    if hasattr(X, "toarray") or (isinstance(X, np.ndarray) and X.dtype.names is None):
        return None
    if isinstance(X, pd.Series) and pd.api.types.is_string_dtype(X.index):  # One row of a frame.
        return X.to_frame().T.infer_objects()
    if isinstance(X, Mapping):
        return pd.DataFrame(X if any(map(np.ndim, X.values())) else [X])
    first = X[0] if isinstance(X, list | tuple) and X else None
    if isinstance(first, Mapping | pd.Series) or hasattr(first, "_fields"):
        return pd.DataFrame(list(X))
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X)
    other = nw.from_native(
        pa.table(X) if isinstance(X, pa.RecordBatch | pa.RecordBatchReader) else X,
        pass_through=True,
    )
    if isinstance(other, nw.LazyFrame):
        other = other.collect()
    return _converted(other) if isinstance(other, nw.DataFrame) else None


def has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))


def with_names(X: Any) -> pd.DataFrame:
    """X as a frame whose column names are unique text."""
    X = as_frame(X)
    header = [str(name) for name in X.columns] if has_names(X) else names.numbered(X.shape[1])
    if len(set(header)) < len(header):
        header = names.unique(header)
    return X if header == list(X.columns) else X.set_axis(header, axis="columns")


def spelling_of(frame: pd.DataFrame) -> Spelling | None:
    return Spelling.from_dict(frame.attrs["spelling"]) if "spelling" in frame.attrs else None


def shown_spelling(frame: pd.DataFrame) -> Spelling:
    text = []
    for name, dtype in frame.dtypes.items():
        # Only a column of objects can hold what cannot be hashed.
        column = frame[name].unique() if isinstance(dtype, pd.StringDtype) else frame[name]
        written = column.tolist() if is_string_dtype(dtype) else []
        values = list(dict.fromkeys(v for v in written if isinstance(v, str) and len(v) < 100))
        if any(map(_TELLING.search, values)):
            text.append(as_cells(values, Spelling()))
    return Spelling(decimal=cells.shown_decimal(text, "."), date_order=cells.shown_date_order(text))


def restore_numbers(column: pd.Series) -> pd.Series:
    """NumPy writes a mixed list's floats as text, and among decimal commas 2.125 is 2125."""
    floats = column.str.fullmatch(r"-?[1-9]\d{0,2}\.\d\d[1-9]")
    return (
        column.astype(object).mask(floats, column[floats].astype(float)) if floats.any() else column
    )


def _converted(frame: nw.DataFrame[Any]) -> pd.DataFrame:
    check_columns(len(frame.columns), "The table")
    columns = {}
    for name, dtype in frame.schema.items():
        if dtype in (nw.Int128, nw.UInt128, nw.Object):  # Arrow has no such types.
            columns[name] = pd.Series(frame[name].to_list())
        else:
            columns[name] = _from_arrow(frame[name].to_arrow())
    table = pd.DataFrame(columns)
    unnamed = {f"column_{position}": position for position in range(len(columns))}  # By Polars.
    return table.rename(columns=unnamed) if unnamed.keys() == columns.keys() else table


def _from_arrow(column: Any) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        # pandas takes only signed codes, and Arrow cannot look up the string views of Polars.
        values = column.type.value_type
        values = pa.large_string() if pa.types.is_string_view(values) else values
        plain = column.cast(pa.dictionary(pa.int64(), values)).cast(values)
        return plain.to_pandas().astype("category")
    return column.to_pandas()


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With NumPy's types in place of Arrow's and sparse ones, which behave otherwise."""
    odd = {
        j: t for j, t in enumerate(frame.dtypes) if isinstance(t, pd.ArrowDtype | pd.SparseDtype)
    }
    if odd:
        remedy = "Select fewer rows or columns."
        check_memory(_DENSE_BYTES * len(odd) * len(frame), "Converting the table's columns", remedy)
        frame = frame.copy(deep=False)
    for j, dtype in odd.items():
        column = frame.iloc[:, j]
        sparse = isinstance(dtype, pd.SparseDtype)
        plain = column.sparse.to_dense() if sparse else _from_arrow(pa.array(column))
        frame.isetitem(j, plain.array)
    return frame
