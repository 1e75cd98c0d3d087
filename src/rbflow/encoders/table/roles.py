"""What a column is: a number, a date or a category, or else an id, a constant or free text."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.encoders.table.columns import (
    MAX_OWN_CATEGORIES,
    CategoryColumn,
    Column,
    NumberColumn,
    UnusedColumn,
    as_cells,
    distinct,
    read_numbers,
)
from rbflow.encoders.table.scaling import Scaling

Wish = Literal["auto", "no_ids", "keep", "categorical"]

MANY_VALUES = 12  # more different numbers than this are measurements, not grades

_ID_NAME = re.compile(
    r"^id |(^| )(id|uuid|guid)$|(^| )(sample|serial|record|row|case|account|customer|client"
    r"|patient|employee|order|invoice|phone)( code)? ?(id|number|num|no|nr)$"
)
_COUNTER_NAME = re.compile(r"^(index|idx|row|rownames|key|no|nr|unnamed 0|)$")


def fit_column(column: pd.Series, spelling: Spelling, scaling: Scaling, wish: Wish) -> Column:
    """Choose the column's role from its training values, and fit its encoding."""
    name = str(column.name)
    if wish != "categorical" and not is_bool_dtype(column.dtype):
        if is_datetime64_any_dtype(column.dtype):
            return _fit_numbers(column, "date", spelling, scaling, wish)
        if is_numeric_dtype(column.dtype):
            return _fit_numbers(column, "number", spelling, scaling, wish)
    counts = _count(column, spelling)
    if wish == "categorical":
        return CategoryColumn.fit(name, counts)
    filled = {text: n for text, n in counts.items() if text.lower() not in cells.MISSING_WORDS}
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and (role := _spelled_role(filled, codes_are_numbers=wish == "keep")):
        return _fit_numbers(column, role, spelling, scaling, wish)
    if (
        not declared
        and len(filled) > MANY_VALUES
        and (unit := cells.shared_unit(pa.array([*filled])))
    ):
        return _fit_numbers(column, "number", spelling, scaling, wish, unit)
    if wish == "auto" and (unused := _unused_text(name, filled)):
        return unused
    fitted = CategoryColumn.fit(name, counts)
    if wish != "keep" and fitted.width == 1 and not fitted.rare:
        return _constant(name, fitted.categories[0])
    return fitted


def _count(column: pd.Series, spelling: Spelling) -> dict[str, int]:
    codes, values = distinct(column)
    counts: Counter[str] = Counter()
    texts = as_cells(values, spelling).to_pylist()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        counts[text] += count
    return counts


def _spelled_role(counts: dict[str, int], codes_are_numbers: bool) -> str | None:
    """'number' or 'date' for text that is one, but for strays that the user should hear of.

    A few values with a word among them, such as 0, 1, 2 and 3+, are categories.
    """
    text, rows = pa.array(list(counts), pa.string()), np.array(list(counts.values()))
    for role, fits in (("number", cells.looks_like_number), ("date", cells.looks_like_date)):
        good = fits(text)
        share = rows[good].sum() / max(rows.sum(), 1)
        slip = rows[~good].sum() <= max(1, rows.sum() // 100)
        measured = good.sum() > MANY_VALUES and (share >= 0.9 or (~good).sum() <= 3)
        coded = role == "number" and not codes_are_numbers and cells.has_codes(text)
        if share > 0.5 and (slip or measured) and not coded:
            return role
    return None


def _fit_numbers(
    column: pd.Series, role: str, spelling: Spelling, scaling: Scaling, wish: Wish, unit: str = ""
) -> Column:
    name = str(column.name)
    numbers = read_numbers(column, spelling, role == "date", unit)
    known = numbers[~np.isnan(numbers)]
    if wish != "keep" and (len(known) == 0 or (numbers == numbers[0]).all()):
        return _constant(name, cells.as_text(column.iloc[0]))
    if wish == "auto" and role == "number" and (known == known.round()).all():
        values = len(np.unique(known))
        if _named_id(name, values, len(known)) or _counts_rows(known, values):
            return UnusedColumn(name, "id", _spread(values, len(known)))
        if _ID_NAME.search(_words(name)):  # store 7 is no nearer to store 8 than to store 1
            return CategoryColumn.fit(name, _count(column, spelling))
    return NumberColumn.fit(name, role, numbers, scaling, unit)


def _counts_rows(whole: NDArray[np.float64], values: int) -> bool:
    """Whether whole numbers fill their range with no repeat, in any order, as a counter's do.

    n measurements over a range of r repeat about n^2 / 2r times, and so avoid it with a
    probability of exp(-n^2 / 2r) at most.
    """
    n, span = len(whole), np.ptp(whole) + 1
    return bool(values == n and span <= 5 * n and n * (n - 1) / (2 * span) > 7)


def _named_id(name: str, values: int, rows: int) -> bool:
    words = _words(name)
    if _ID_NAME.search(words):
        return values > min(MAX_OWN_CATEGORIES, max(rows / 4, 20), 0.9 * rows)
    return values == rows and bool(_COUNTER_NAME.search(words))


def _unused_text(name: str, counts: dict[str, int]) -> UnusedColumn | None:
    values, rows = len(counts), sum(counts.values())
    if values < 2:
        return None
    words = np.mean([len(text.split()) for text in counts])
    once = sum(count == 1 for count in counts.values())
    scattered = values > max(rows / 2, 20) or values == rows >= 10
    if (scattered and words >= 2) or (words >= 4 and once >= max(3, values / 4)):
        return UnusedColumn(name, "text", _spread(values, rows))
    if scattered or _named_id(name, values, rows):
        return UnusedColumn(name, "id", _spread(values, rows))
    return None


def _words(name: str) -> str:
    """'customerID' and 'Customer_Id' as 'customer id'."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).lower()


def _spread(values: int, rows: int) -> str:
    return f"set aside: {values:,} different values in {rows:,} rows"


def _constant(name: str, text: str) -> UnusedColumn:
    return UnusedColumn(name, "constant", f"set aside: always {repr(text) if text else 'empty'}")
