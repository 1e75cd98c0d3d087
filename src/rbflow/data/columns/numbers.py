"""How one column becomes features, and back. The fields here are the stored format."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.scaling import Scale, Scaling
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.durations import as_clock
from rbflow.data.tables.values import LARGEST_VALUE, read_numbers

BLOCK_CELLS = 250_000


LARGEST_FEATURE = 1e12  # its square, summed over all features, is still finite in float32


@dataclass(frozen=True)
class NumberColumn:
    """A scaled number, days or seconds, then a 0/1 flag if training had missing values."""

    name: str
    role: str
    scale: Scale
    median: float
    decimals: int | None
    gaps: int  # How many training values were missing.
    unit: str = ""
    codes: Sequence[float] = ()  # Numbers such as -9999, which stand for a missing value.

    @classmethod
    def fit(
        cls, name: str, role: str, numbers: NDArray, scaling: Scaling, unit: str, codes: list[float]
    ) -> "NumberColumn":
        known = numbers[~np.isnan(numbers) & ~np.isin(numbers, codes)]
        median = float(np.median(known)) if len(known) else 0.0
        scale = Scale.fit(known, scaling)
        return cls(
            name, role, scale, median, _decimals(known), len(numbers) - len(known), unit, codes
        )

    @property
    def width(self) -> int:
        return 2 if self.gaps else 1

    @property
    def blanks(self) -> list[int]:
        """The feature that flags a missing value, if there is one."""
        return [1] if self.gaps else []

    @property
    def detail(self) -> str:
        parts = {"date": ["as days since 1970"], "duration": ["as seconds"]}.get(self.role, [])
        if self.unit:
            parts.append(f"in {self.unit}")
        if self.codes:
            parts.append(f"{' and '.join(f'{code:.10g}' for code in self.codes)} taken for missing")
        if self.gaps:
            parts.append(f"{self.gaps:,} missing, filled with the median and flagged")
        return "; ".join(parts)

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        numbers = read_numbers(column, spelling, self.role, self.unit)
        return np.where(np.isin(numbers, self.codes), np.nan, numbers) if self.codes else numbers

    def encode(self, column: pd.Series, spelling: Spelling, out: NDArray[np.float32]) -> Mask:
        """Fill `out`, and give the rows that are missing."""
        numbers = self.read(column, spelling)
        missing = np.isnan(numbers)
        scaled = self.scale.apply(np.where(missing, self.median, numbers))
        out[:, 0] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE)
        if self.gaps:
            out[:, 1] = missing
        return missing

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
        if self.role == "duration":
            return np.array([as_clock(value) for value in values.tolist()], object)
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

    def encode(self, table: pd.DataFrame, out: NDArray[np.float32]) -> dict[str, Mask]:
        """`table` holds these columns, all of a numeric type. Gives any that have missing rows."""
        found = np.zeros(table.shape, bool)  # It takes no memory until it is written to.
        some = np.zeros(len(self.columns), bool)
        step = max(1, BLOCK_CELLS // len(self.columns))
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            numbers = table.iloc[rows].to_numpy(np.float64)
            if not np.abs(numbers).max() <= LARGEST_VALUE:  # a NaN lands here too
                for j in np.flatnonzero((np.abs(numbers) > LARGEST_VALUE).any(axis=0)):
                    read_numbers(table.iloc[:, j], Spelling())  # names the cell
                found[rows] = missing = np.isnan(numbers)
                some |= missing.any(axis=0)
                numbers = np.where(missing, self.medians, numbers)
                out[rows, self.slots[self.flagged] + 1] = missing[:, self.flagged]
            scaled = self.scale.apply(numbers)
            out[rows, self.slots] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE)
        return {self.columns[j].name: found[:, j] for j in np.flatnonzero(some)}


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
class UnusedColumn:
    """A column that was set aside, and why."""

    name: str
    role: str
    detail: str


Column = NumberColumn | CategoryColumn | UnusedColumn


def column_from_dict(stored: dict[str, Any]) -> Column:
    if stored["role"] in ("number", "date", "duration"):
        return NumberColumn(**{**stored, "scale": Scale(**stored["scale"])})
    return CategoryColumn(**stored) if stored["role"] == "category" else UnusedColumn(**stored)
