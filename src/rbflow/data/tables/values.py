"""A column's cells as numbers, with an error that names any cell that is none."""

from itertools import compress
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import is_complex_dtype, is_datetime64_any_dtype, is_numeric_dtype

from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.durations import parse_durations
from rbflow.data.tables.notations import CLOCK, LOCAL, ZONED, notations
from rbflow.data.tables.zones import turned
from rbflow.errors import RBFlowError, setting

Values = NDArray[np.float64]

LARGEST_VALUE = 1e100
MAGNITUDES = "k, M or B"  # The unit of a column such as 625K and $1.2M.
_POWERS = {"k": 1e3, "m": 1e6, "bn?": 1e9}


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """(codes, values) with column == values[codes]. Text is parsed once for each value."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # an unhashable cell, which as_text names
        return np.arange(len(column)), [cells.as_text(value, column.name) for value in column]
    return codes, list(np.asarray(values, dtype=None if is_numeric_dtype(values) else object))


def as_cells(values: list[Any], spelling: Spelling) -> pa.Array:
    texts = map(cells.as_text, values)
    return pa.array(["" if text in spelling.missing else text for text in texts], pa.string())


def read_numbers(column: pd.Series, spelling: Spelling, unit: str = "", remedy: str = "") -> Values:
    """NaN is a missing value, and any other cell that is no number is an error.

    `remedy` replaces the advice that suits an input column.
    """
    if is_complex_dtype(column.dtype):
        problem = "is a complex number. Split the column into its real and imaginary parts."
        raise cell_error(column, np.ones(len(column), bool), problem)
    if is_numeric_dtype(column.dtype):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        numbers, unread = _parsed(column, spelling, unit)
        if unread.any():
            why = f"is not a number. {remedy}" if remedy else _unlike("a number")
            if cells.looks_like_number(as_cells([column.iloc[unread.argmax()]], spelling))[0]:
                why = "can be read two ways. " + setting(
                    "Set data.decimal to '.' or ',' and use it in every column.",
                    "Convert the column to numbers, or read the file with options.decimal.",
                )
            raise cell_error(column, unread, why)
    if spelling.missing:
        numbers = np.where(np.isin(numbers, missing_numbers(spelling)), np.nan, numbers)
    huge = np.abs(numbers) > LARGEST_VALUE
    if huge.any():
        kind = "infinite" if np.isinf(numbers[huge][0]) else "too large"
        raise cell_error(column, huge, f"is {kind}. Correct the cell, or leave it empty.")
    return numbers


def read_dates(column: pd.Series, spelling: Spelling, zone: str = "") -> Values:
    """As days since 1970, on the clock that `zones.local` gives."""
    if is_datetime64_any_dtype(column.dtype):
        written = column.dt.tz_localize(None)
        return cells.to_days(turned(column, written, zone) if column.dt.tz else written)
    codes, _, text = _distinct_cells(column, spelling)
    days, unread = cells.parse_dates(text, spelling.date_order, spelling.last_year, zone)
    if unread.any():
        raise cell_error(column, unread[codes], _why_no_date(text.filter(unread)[:1], spelling))
    return np.asarray(days[codes])


def read_durations(column: pd.Series, spelling: Spelling, unit: str = "") -> Values:
    """As seconds."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(np.float64)
    codes, _, text = _distinct_cells(column, spelling)
    seconds, unread = parse_durations(text, unit)
    if unread.any():
        raise cell_error(column, unread[codes], _unlike("a duration"))
    return np.asarray(seconds[codes])


def column_notations(column: pd.Series) -> set[str]:
    if column.dtype.kind == "M":
        timed = (column.dropna() != column.dropna().dt.normalize()).any()
        return {ZONED} if column.dt.tz else {LOCAL} if timed else set()
    return {CLOCK} if column.dtype.kind == "m" else notations(column.tolist())


def missing_numbers(spelling: Spelling) -> list[float]:
    """The user's words for a missing value that are numbers: -999 stands for -999.0 too."""
    words = [pa.array([word], pa.string()) for word in spelling.missing]
    numbers = (cells.parse_numbers(word, spelling.decimal)[0][0] for word in words)
    return [float(number) for number in numbers if not np.isnan(number)]


def _distinct_cells(column: pd.Series, spelling: Spelling) -> tuple[NDArray, list[Any], pa.Array]:
    codes, values = distinct(column)
    cells.report_errors(column.name, text := as_cells(values, spelling))
    return codes, values, text


def _parsed(column: pd.Series, spelling: Spelling, unit: str) -> tuple[Values, NDArray[np.bool_]]:
    if isinstance(column.dtype, pd.StringDtype):
        # A streamed file's numbers seldom repeat, so they never become Python strings.
        text = pa.table({"": column})[0].combine_chunks()
        text = cells.blanked(pc.utf8_trim_whitespace(text.fill_null("")), spelling)
        cells.report_errors(column.name, text)
        return _numbers(text, spelling.decimal, unit)
    codes, values, text = _distinct_cells(column, spelling)
    # A float among text is already a number, whatever the decimal mark.
    ready = np.array([isinstance(value, Number | np.bool_) for value in values], bool)
    parsed, unread = _numbers(pc.if_else(ready, "", text), spelling.decimal, unit)
    if ready.any():
        pairs, parsed = compress(zip(values, text.to_pylist(), strict=True), ready), parsed.copy()
        parsed[ready] = [float(value) if filled else np.nan for value, filled in pairs]
    return parsed[codes], unread[codes]


def _numbers(text: pa.Array, decimal: str | None, unit: str) -> tuple[NDArray, NDArray[np.bool_]]:
    """A column of nothing but true and false is ones and zeros, as a boolean one is."""
    scale: Any = 1
    if unit == MAGNITUDES:
        scale = np.select(
            [cells.matches(text, rf"(?i)\d ?{s}$") for s in _POWERS], [*_POWERS.values()], 1
        )
        text = without_magnitudes(text)
    elif unit:  # KG is kg and a day is days, but MW is not mW.
        flags, stem = (
            "" if unit[0] in "mM" else "(?i)",
            unit.removesuffix("s") if len(unit) > 3 else unit,
        )
        text = pc.replace_substring_regex(text, rf"{flags}\p{{Z}}*(\Q{unit}\E|\Q{stem}\E)$", "")
    values, unread = cells.parse_numbers(text, decimal)
    values = values * scale
    if unread.any() and (cells.matches(text, "(?i)^(true|false)$") | cells.is_missing(text)).all():
        return np.where(unread, cells.matches(text, "(?i)^t"), np.nan), np.zeros_like(unread)
    return values, unread


def without_magnitudes(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, rf"(?i)(\d) ?({'|'.join(_POWERS)})$", r"\1")


def _why_no_date(cell: pa.Array, spelling: Spelling) -> str:
    orders = [order for order in ("dmy", "mdy") if not cells.parse_dates(cell, order)[1][0]]
    if not orders:
        return _unlike("a date")
    remedy = setting(
        "set data.date_order to dmy or mdy",
        "convert the column to dates, or read the file with options.date_order",
    )
    if spelling.date_order is None and len(orders) == 2:
        return f"can be read two ways. Please {remedy}."
    order = spelling.date_order or "of the other dates"
    return f"is not a date in the order {order}. Correct the cell, or {remedy}."


def _unlike(what: str) -> str:
    return (
        f"is not {what} like the rest of the column. Correct or empty "
        f"the cell; or, before training, list {setting('the word in data.missing, or ', '')}the "
        f"column in {setting('prepare.categorical')} or {setting('prepare.drop')}."
    )


def cell_error(column: pd.Series, wrong: NDArray[np.bool_], problem: str) -> RBFlowError:
    first = int(wrong.argmax())
    more = f" (and {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
    file = f"{column.attrs['file']}, row" if "file" in column.attrs else "Row"
    value = cells.as_text(column.iloc[first])[:60]
    return RBFlowError(
        f"{file} {column.index[first]}{more}, column {str(column.name)!r}: {value!r} {problem}"
    )
