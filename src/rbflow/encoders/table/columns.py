"""How one column becomes features, and back. The fields here are the stored format."""

import unicodedata
from dataclasses import astuple, dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from rbflow.data.limits import MAX_CATEGORIES
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.names import listing
from rbflow.encoders.table.scaling import Scale, Scaling
from rbflow.errors import RBFlowError, setting

MAX_OWN_CATEGORIES = 100
BLOCK_CELLS = 250_000
POOLED, UNSEEN = "(rare)", "(unseen)"
LARGEST_VALUE = 1e100
LARGEST_FEATURE = 1e12  # its square, summed over all features, is still finite in float32


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """(codes, values) with column == values[codes]. Text is parsed once for each value."""
    try:
        codes, values = pd.factorize(column.array, use_na_sentinel=False)
    except TypeError:  # an unhashable cell, which as_text names
        return np.arange(len(column)), [cells.as_text(value) for value in column]
    return codes, list(np.asarray(values, dtype=None if is_numeric_dtype(values) else object))


def as_cells(values: list[Any], spelling: Spelling) -> pa.Array:
    texts = map(cells.as_text, values)
    return pa.array(["" if text in spelling.missing else text for text in texts], pa.string())


def read_numbers(
    column: pd.Series, spelling: Spelling, date: bool, unit: str = "", remedy: str = ""
) -> NDArray[np.float64]:
    """The column as numbers or days, NaN for a missing value. Any other cell is an error.

    `remedy` replaces the advice that suits an input column.
    """
    if unit and not is_numeric_dtype(column.dtype):
        column = column.map(lambda cell: cells.as_text(cell).removesuffix(unit))
    if date and is_datetime64_any_dtype(column.dtype):
        return cells.to_days(column)
    if not date and is_numeric_dtype(column.dtype):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if spelling.missing:
            words = cells.parse_numbers(pa.array(spelling.missing), spelling.decimal)[0]
            numbers = np.where(np.isin(numbers, words), np.nan, numbers)
    elif not date and isinstance(column.dtype, pd.StringDtype):
        # A streamed file's numbers seldom repeat, so they never become Python strings.
        text = pa.table({"": column})[0].combine_chunks()
        text = cells.blanked(pc.utf8_trim_whitespace(text.fill_null("")), spelling)
        numbers, unread = cells.parse_numbers(text, spelling.decimal)
        _refuse_unread(column, unread, spelling, date, remedy)
    else:
        codes, values = distinct(column)
        text = as_cells(values, spelling)
        if date:
            parsed, unread = cells.parse_dates(text, spelling.date_order)
        else:
            parsed, unread = cells.parse_numbers(text, spelling.decimal)
            # A float among text is already a number, whatever the decimal mark.
            ready = np.array([isinstance(value, Real) for value in values], bool)
            if ready.any():
                parsed = np.where(ready, cells.parse_numbers(text, ".")[0], parsed)
                unread &= np.isnan(parsed)
        _refuse_unread(column, unread[codes], spelling, date, remedy)
        numbers = parsed[codes]
    huge = np.abs(numbers) > LARGEST_VALUE
    if huge.any():
        kind = "infinite" if np.isinf(numbers[huge][0]) else "too large"
        raise cell_error(column, huge, f"is {kind}. Correct the cell, or leave it empty.")
    return numbers


def _refuse_unread(
    column: pd.Series, unread: NDArray, spelling: Spelling, date: bool, remedy: str
) -> None:
    if unread.any():
        cell = as_cells([column.iloc[unread.argmax()]], spelling)
        if remedy and not cells.looks_like_number(cell)[0]:
            raise cell_error(column, unread, f"is not a number. {remedy}")
        raise cell_error(column, unread, _why_unread(cell, spelling, date))


def _why_unread(cell: pa.Array, spelling: Spelling, date: bool) -> str:
    if not date and cells.looks_like_number(cell)[0]:
        return "can be read two ways. " + setting(
            "Set data.decimal to '.' or ',' and use it in every column.",
            "Convert the column to numbers, or read the file with options.decimal.",
        )
    if date and any(not cells.parse_dates(cell, order)[1][0] for order in ("dmy", "mdy")):
        remedy = setting(
            "set data.date_order to dmy or mdy",
            "convert the column to dates, or read the file with options.date_order",
        )
        if spelling.date_order is None:
            return f"can be read two ways. Please {remedy}."
        return f"is not a date in the order {spelling.date_order}. Correct the cell, or {remedy}."
    return (
        f"is not a {'date' if date else 'number'} like the rest of the column. Correct or empty "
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


@dataclass(frozen=True)
class NumberColumn:
    """A scaled number, or a date's days, then a 0/1 flag if training had missing values."""

    name: str
    role: str
    scale: Scale
    median: float
    decimals: int | None
    gaps: int  # How many training values were missing.
    unit: str = ""

    @classmethod
    def fit(
        cls, name: str, role: str, numbers: NDArray, scaling: Scaling, unit: str
    ) -> "NumberColumn":
        known = numbers[~np.isnan(numbers)]
        median = float(np.median(known)) if len(known) else 0.0
        scale = Scale.fit(known, scaling)
        return cls(name, role, scale, median, _decimals(known), len(numbers) - len(known), unit)

    @property
    def width(self) -> int:
        return 2 if self.gaps else 1

    @property
    def detail(self) -> str:
        parts = ["as days since 1970"] if self.role == "date" else []
        if self.unit:
            parts.append(f"in {self.unit}")
        if self.gaps:
            parts.append(f"{self.gaps:,} missing, filled with the median and flagged")
        return "; ".join(parts)

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        return read_numbers(column, spelling, self.role == "date", self.unit)

    def encode(self, column: pd.Series, spelling: Spelling, out: NDArray[np.float32]) -> None:
        numbers = self.read(column, spelling)
        missing = np.isnan(numbers)
        scaled = self.scale.apply(np.where(missing, self.median, numbers))
        out[:, 0] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE)
        if self.gaps:
            out[:, 1] = missing

    def decode(self, features: NDArray) -> NDArray:
        values = self.scale.invert(features[:, 0].astype(np.float64))
        if self.decimals is not None:
            values = values.round(self.decimals) + 0.0  # no negative zero
        elif self.role == "number":
            values = np.array([float(f"{value:.6g}") for value in values])
        if self.gaps:
            values = np.where(features[:, 1] > 0.5, np.nan, values)
        if self.role == "date":
            return cells.from_days(np.round(values * 86_400) / 86_400)
        whole = self.decimals == 0 and not self.gaps and (np.abs(values) < 2**53).all()
        return values.astype(np.int64) if whole else values

    def as_read(self, column: pd.Series, spelling: Spelling, features: NDArray) -> NDArray:
        missing = np.isnan(self.read(column, spelling))
        return pd.Series(self.decode(features)).mask(missing).to_numpy()


class NumberBlock:
    """`NumberColumn.encode` for many columns in one step, their scales broadcast over the rows."""

    def __init__(self, columns: list[NumberColumn], slots: list[int]) -> None:
        """The columns' scales are all of one form; `slots` are their first features."""
        self.columns, self.slots = columns, np.array(slots)
        self.medians = np.array([column.median for column in columns])
        self.flagged = np.array([column.gaps > 0 for column in columns])
        fields = zip(*(astuple(column.scale) for column in columns), strict=True)
        stacked: list[Any] = [None if None in field else np.array(field) for field in fields]
        self.scale = Scale(*stacked)

    def encode(self, table: pd.DataFrame, out: NDArray[np.float32]) -> None:
        """`table` holds these columns, all of a numeric type."""
        step = max(1, BLOCK_CELLS // len(self.columns))
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            numbers = table.iloc[rows].to_numpy(np.float64)
            if not np.abs(numbers).max() <= LARGEST_VALUE:  # a NaN lands here too
                for j in np.flatnonzero((np.abs(numbers) > LARGEST_VALUE).any(axis=0)):
                    read_numbers(table.iloc[:, j], Spelling(), date=False)  # names the cell
                missing = np.isnan(numbers)
                numbers = np.where(missing, self.medians, numbers)
                out[rows, self.slots[self.flagged] + 1] = missing[:, self.flagged]
            scaled = self.scale.apply(numbers)
            out[rows, self.slots] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE)


def _decimals(values: NDArray[np.float64]) -> int | None:
    """The decimal places that the values have, or None if float32 cannot give so many back."""
    sample = values[:: max(1, len(values) // 10_000)]
    spread = float(np.ptp(sample)) if len(sample) else 0.0
    for places in range(13):
        if places and spread * 10**places > 2e7:
            break
        if np.allclose(sample.round(places), sample, rtol=1e-13, atol=0):
            return places
    return None


@dataclass(frozen=True)
class CategoryColumn:
    """A 0/1 feature for each category, and one for all rare ones. An unseen one sets none."""

    name: str
    role: str
    categories: list[str]
    rare: list[str]

    @classmethod
    def fit(cls, name: str, counts: dict[str, int]) -> "CategoryColumn":
        if len(counts) > MAX_CATEGORIES:
            raise RBFlowError(
                f"Column {name!r} has {len(counts):,} categories; the limit is "
                f"{MAX_CATEGORIES:,}. Group them, or list the column in {setting('prepare.drop')}."
            )
        least = 3 if sum(counts.values()) >= 100 else 1
        # A stray 'LEEDS' joins 'Leeds'. Common or short spellings stay apart: Aa is not AA.
        common = {_likeness(text) for text, count in counts.items() if count >= 3}
        slips = {t for t, n in counts.items() if n < 3 and _is_word(t) and _likeness(t) in common}
        ranked = sorted(counts.keys() - slips, key=lambda text: (-counts[text], text))
        own = [text for text in ranked[:MAX_OWN_CATEGORIES] if counts[text] >= least]
        if len(own) == len(ranked) - 1:  # a pool of one would only lose its name
            own = ranked
        ordered = sorted(own, key=lambda text: (text.lower() in cells.MISSING_WORDS, text))
        return cls(name, "category", ordered, ranked[len(own) :])

    @property
    def width(self) -> int:
        return len(self.categories) + bool(self.rare)

    @property
    def detail(self) -> str:
        pooled = f"; {len(self.rare):,} rare ones pooled" if self.rare else ""
        return listing([text or "(empty)" for text in self.categories], most=4) + pooled

    @cached_property
    def _exact(self) -> dict[str, int]:
        pooled = dict.fromkeys(self.rare, len(self.categories))
        return {text: slot for slot, text in enumerate(self.categories)} | pooled

    @cached_property
    def _alike(self) -> dict[object, int]:
        slots: dict[object, set[int]] = {}
        for text, slot in self._exact.items():
            slots.setdefault(_likeness(text), set()).add(slot)
        return {key: min(found) for key, found in slots.items() if len(found) == 1}

    def _slot(self, value: object, spelling: Spelling) -> int:
        text = cells.as_text(value)
        text = "" if text in spelling.missing else text
        if text in self._exact:
            return self._exact[text]
        if isinstance(value, str) and text.isdigit():  # '1' is not the category '01'
            return self._exact.get(f"{text}.0", -1)
        return self._alike.get(_likeness(text), -1)

    def slots(self, column: pd.Series, spelling: Spelling) -> NDArray[np.intp]:
        """Each row's feature, or -1 for a category that training did not have."""
        codes, values = distinct(column)
        return np.array([self._slot(value, spelling) for value in values], np.intp)[codes]

    def encode(self, column: pd.Series, spelling: Spelling, out: NDArray[np.float32]) -> None:
        slots = self.slots(column, spelling)
        rows = np.flatnonzero(slots >= 0)
        out[rows, slots[rows]] = 1

    def decode(self, features: NDArray) -> NDArray:
        names = np.array([*(text or None for text in self.categories), POOLED], object)
        return np.where(features.max(axis=1) > 0, names[features.argmax(axis=1)], UNSEEN)

    def as_read(self, column: pd.Series, spelling: Spelling, features: NDArray) -> NDArray:
        names = self.decode(features)
        for row in np.flatnonzero((names == POOLED) | (names == UNSEEN)):
            names[row] = f"{cells.as_text(column.iloc[row]) or 'empty'} {names[row]}"
        return names


def _is_word(text: str) -> bool:
    return len(text) > 2 and isinstance(_likeness(text), str)


def _likeness(text: str) -> object:
    """What survives another program's reading: NA becomes missing, 1.50 1.5 and TRUE True."""
    if text.lower() in cells.MISSING_WORDS:
        return ""
    try:
        return float(text)
    except ValueError:
        return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


@dataclass(frozen=True)
class UnusedColumn:
    """A column that was set aside, and why."""

    name: str
    role: str
    detail: str


Column = NumberColumn | CategoryColumn | UnusedColumn


def column_from_dict(stored: dict[str, Any]) -> Column:
    if stored["role"] in ("number", "date"):
        return NumberColumn(**{**stored, "scale": Scale(**stored["scale"])})
    return CategoryColumn(**stored) if stored["role"] == "category" else UnusedColumn(**stored)
