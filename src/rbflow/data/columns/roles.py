"""What a column is: a number, date, duration or category, or an id, a constant or free text."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from rbflow.data.columns.categories import MAX_OWN_CATEGORIES, CategoryColumn
from rbflow.data.columns.numbers import Column, NumberColumn, UnusedColumn
from rbflow.data.columns.scaling import Scaling
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.durations import duration_unit, looks_like_duration
from rbflow.data.tables.values import MAGNITUDES, distinct, read_numbers, without_magnitudes

Wish = Literal["auto", "no_ids", "keep", "categorical"]

MANY_VALUES = 12  # more different numbers than this are measurements, not grades

FAR = 10  # Times the range of a column's other values.

_CODE = re.compile(r"-?(99+[78]?(\.9+)?|88+|77+|3276[78]|65535|214748364[78])")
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
        if column.dtype.kind == "m":
            return _fit_numbers(column, "duration", spelling, scaling, wish)
        if is_numeric_dtype(column.dtype):
            return _fit_numbers(column, "number", spelling, scaling, wish)
    counts = _count(column, spelling)
    if wish == "categorical":
        return CategoryColumn.fit(name, counts)
    filled = {text: n for text, n in counts.items() if text.lower() not in cells.MISSING_WORDS}
    unused = _unused_text(name, filled) if wish == "auto" else None
    declared = isinstance(column.dtype, pd.CategoricalDtype) and not unused
    if not declared and (spelled := _spelled_role(filled, codes_are_numbers=wish == "keep")):
        return _fit_numbers(column, spelled[0], spelling, scaling, wish, spelled[1])
    if unused:
        return unused
    fitted = CategoryColumn.fit(name, counts)
    if wish != "keep" and fitted.width == 1 and not fitted.rare:
        return _constant(name, fitted.categories[0])
    return fitted


def _count(column: pd.Series, spelling: Spelling) -> dict[str, int]:
    codes, values = distinct(column)
    counts: Counter[str] = Counter()
    for text, count in zip(map(cells.as_text, values), np.bincount(codes).tolist(), strict=True):
        counts["" if text in spelling.missing else text] += count
    return counts


def _spelled_role(counts: dict[str, int], codes_are_numbers: bool) -> tuple[str, str] | None:
    """The role and unit of text that is numbers, dates or durations, but for a few strays.

    The user should hear of those. A few values with a word among them, such as 0, 1, 2 and 3+, are
    categories.
    """
    if 2 * sum(n for text, n in counts.items() if cells.is_word(text)) >= sum(counts.values()):
        return None
    text, rows = pa.array(list(counts), pa.string()), np.array(list(counts.values()))

    def mostly(good: NDArray[np.bool_]) -> bool:
        share = rows[good].sum() / max(rows.sum(), 1)
        slip = rows[~good].sum() <= max(1, rows.sum() // 100)
        measured = good.sum() > MANY_VALUES and (share >= 0.9 or (~good).sum() <= 3)
        return bool(share > 0.5 and (slip or measured))

    if mostly(cells.looks_like_number(text)) and (codes_are_numbers or not cells.has_codes(text)):
        return "number", ""
    if mostly(cells.looks_like_date(text)):
        return "date", ""
    if len(counts) <= MANY_VALUES:
        return ("duration", "") if cells.matches(text, r"^\d+:[0-5]\d:[0-5]\d$").all() else None
    if unit := cells.shared_unit(text):
        return "number", unit
    if mostly(looks_like_duration(text)):
        return "duration", duration_unit(text)
    # A flat's 12B is no twelve billion, so there must be thousands or money too.
    amounts = cells.matches(text, r"(?i)\d ?k$|\p{Sc}").any()
    return (
        ("number", MAGNITUDES)
        if amounts and mostly(cells.looks_like_number(without_magnitudes(text)))
        else None
    )


def _fit_numbers(
    column: pd.Series, role: str, spelling: Spelling, scaling: Scaling, wish: Wish, unit: str = ""
) -> Column:
    name = str(column.name)
    numbers = read_numbers(column, spelling, role, unit)
    known = numbers[~np.isnan(numbers)]
    if wish != "keep" and (len(known) == 0 or (numbers == numbers[0]).all()):
        return _constant(name, cells.as_text(column.iloc[0]))
    if wish == "keep" or role != "number":
        return NumberColumn.fit(name, role, numbers, scaling, unit, [])
    values, counts = np.unique(known, return_counts=True)
    if wish == "auto" and (values == values.round()).all():
        if _named_id(name, len(values), len(known)) or _counts_rows(numbers, values, column):
            return UnusedColumn(name, "id", _spread(len(values), len(known)))
        if _ID_NAME.search(_words(name)):  # store 7 is no nearer to store 8 than to store 1
            return CategoryColumn.fit(name, _count(column, spelling))
    return NumberColumn.fit(name, role, numbers, scaling, unit, _missing_codes(values, counts))


def _counts_rows(
    whole: NDArray[np.float64], values: NDArray[np.float64], column: pd.Series
) -> bool:
    """Whether whole numbers fill their range with no repeat, in the rows' order.

    Years may do that too. A column that starts at 0 or 1 and has no real name may be in any order.
    n measurements over a range of r repeat about n^2 / 2r times, and so avoid it by chance with a
    probability of exp(-n^2 / 2r) at most.
    """
    n, span, index = len(whole), np.ptp(values) + 1, column.index
    if len(values) < n or span > 5 * n or n * (n - 1) / (2 * span) <= 7:
        return False
    orders = [whole, whole[index.argsort()]] if is_numeric_dtype(index) else [whole]
    counted = any(abs(np.sign(np.diff(order)).sum()) > 0.9 * (n - 1) for order in orders)
    years = values[0] >= 1500 and values[-1] <= 2200
    nameless = re.fullmatch(r"x|column \d+|unnamed \d+", _words(str(column.name)))
    return bool((counted and not years) or (nameless and 0 <= values[0] <= 3 * span / n))


def _missing_codes(values: NDArray[np.float64], counts: NDArray[np.intp]) -> list[float]:
    """Extreme values that recur, far from all the others. A usual code need not be as far."""
    ends = sorted({*range(min(3, len(values))), *range(max(len(values) - 3, 0), len(values))})
    usual = [j for j in ends if counts[j] > 1 and _CODE.fullmatch(f"{values[j]:.12g}")]
    low, high = values[len(values) // 4], values[3 * len(values) // 4]
    common = [
        j
        for j in ends
        if len(values) > MANY_VALUES
        and counts[j] >= max(3, counts.sum() / 100)
        and max(low - values[j], values[j] - high) > FAR * (high - low)
    ]
    if not usual + common or len(rest := np.delete(values, usual + common)) < 3:
        return []
    beyond = np.maximum(rest[0] - values, values - rest[-1]) / (rest[-1] - rest[0])
    return [
        float(values[j])
        for j in ends
        if beyond[j] > (2 if j in usual else FAR) and j in usual + common
    ]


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
