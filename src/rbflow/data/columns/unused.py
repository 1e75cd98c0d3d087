"""Columns that are set aside: on request, or as ids, personal data, paths, noise or constants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from rbflow.data.columns.base import FEWEST_ROWS, Column
from rbflow.data.columns.categories import MAX_OWN_CATEGORIES, spelling_groups
from rbflow.data.columns.personal import PHONE_NAME, is_personal
from rbflow.data.columns.raw import MANY_CATEGORIES, RawColumn, thirds
from rbflow.data.tables.names import AMOUNT_NAME, listing
from rbflow.errors import setting

_THING = (
    "(sample|serial|record|row|case|account|customer|client|patient|employee|order|invoice|phone)"
)
ID_NAME = re.compile(rf"^id |(^| )(id|uuid|guid)$|(^| ){_THING}( code)? ?(id|number|num|no|nr)$")
_COUNTER_NAME = re.compile(r"^(index|idx|row|rownames|key|no|nr|unnamed 0|)$")
# Enough to make an id of whole numbers that are sorted and never repeat.
_SERIAL_NAME = re.compile(
    rf"\b(id|number|num|no|nr|key|code|seq|sequence|obs|ref|{_THING})$"
    r"|(?<!ac|um|ip|qu|al|ol|lu|ap)id$|^unnamed"
)
_PATH = re.compile(
    r"(?:[a-z]+:/)?[^\s/\\]*(?:[/\\][^/\\]{1,80})*[/\\][^/\\]{1,120}\.[A-Za-z][A-Za-z\d]{1,3}"
)


@dataclass(frozen=True)
class UnusedColumn(Column):
    reason: str

    noun: ClassVar[str]

    @property
    def detail(self) -> str:
        return self.reason

    @classmethod
    def findings(cls, columns: Sequence[Any]) -> list[str]:
        return [
            f"Set aside {listing([column.name for column in columns])} as {cls.noun}. To use a "
            f"column all the same, list it in {setting('prepare.keep')}, and to confirm that it "
            f"goes, in {setting('prepare.drop')}."
        ]

    @classmethod
    def counted(cls, raw: RawColumn) -> Self:
        values, rows = len(raw.filled), sum(raw.filled.values())
        return cls(raw.name, f"set aside: {values:,} different values in {rows:,} rows")


class DroppedColumn(UnusedColumn):
    role = "dropped"

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        reasons = {"drop": "set aside on request", "group": "set aside: it names the groups"}
        return cls(raw.name, reasons[raw.override]) if raw.override in reasons else None

    @classmethod
    def findings(cls, columns: Sequence[Any]) -> list[str]:
        return []


class PersonalColumn(UnusedColumn):
    role, noun = "personal", "people's names, addresses or phone numbers"
    identifying = True

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        many = raw.seldom_repeats or len(raw.filled) > MANY_CATEGORIES
        if raw.override != "auto" or raw.has_type("fiubmM") or not many or raw.words[-2:] == "id":
            return None
        return cls.counted(raw) if is_personal(raw.words, raw.sample, raw.seldom_repeats) else None


class PathColumn(UnusedColumn):
    """A path often spells the label, and a new file's will not."""

    role, noun = "path", "paths of files"
    identifying = True

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        if raw.override not in ("auto", "no_ids") or raw.has_type("fiubmM"):
            return None
        paths = sum(bool(_PATH.fullmatch(text)) for text in raw.sample)
        return cls.counted(raw) if 2 * paths > len(raw.sample) > 1 else None


class UnusedTextColumn(UnusedColumn):
    role, noun = "unused", "text that validation cannot show to help"
    identifying = True

    @classmethod
    def take(cls, raw: RawColumn) -> None:
        """A column of text becomes one when it learns nothing."""

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(name, "set aside: validation cannot show that this text helps")


class ClockColumn(UnusedColumn):
    """A number such as the year, in rows that are in time order. The trend takes its place."""

    role, noun = "clock", "counting the time, which the trend does already"

    @classmethod
    def take(cls, raw: RawColumn) -> None:
        """A column of numbers becomes one when it only follows the time."""

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(name, "set aside: it only rises with the time")


class IdColumn(UnusedColumn):
    role, noun = "id", "ids"
    identifying = True

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        if raw.override != "auto" or len(raw.filled) < 2:
            return None
        named = _named_id(raw.words, len(raw.filled), sum(raw.filled.values()))
        return cls.counted(raw) if raw.scattered or named else None

    @classmethod
    def among_numbers(cls, raw: RawColumn, whole: NDArray[np.float64]) -> Self | None:
        known = whole[~np.isnan(whole)]
        values = np.unique(known)
        named = _named_id(raw.words, len(values), len(known))
        found = named or _counts_rows(raw, whole, values) or _are_phones(raw, whole, values)
        return cls.counted(raw) if found else None


@dataclass(frozen=True)
class ConstantColumn(UnusedColumn):
    """Its cells are kept, so that it can be used once an added row brings a second value."""

    value: str = ""

    role, noun = "constant", "constant"
    keeps_cells = True

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        wanted = raw.override in ("keep", "categorical")
        return cls.of(raw) if not wanted and len(spelling_groups(raw)) == 1 else None

    @classmethod
    def of(cls, raw: RawColumn) -> Self:
        value, count = max(raw.counts.items(), key=lambda item: item[1])
        if count < FEWEST_ROWS:
            return cls(raw.name, "set aside: always the same")
        return cls(raw.name, f"set aside: always {repr(value) if value else 'empty'}", value)

    def refit(self, raw: RawColumn) -> None:
        return None

    def absent(self, rows: int) -> NDArray[Any]:
        return np.full(rows, self.value, object)


def _named_id(words: str, values: int, rows: int) -> bool:
    if ID_NAME.search(words):
        return values > min(MAX_OWN_CATEGORIES, max(rows / 4, 20), 0.9 * rows)
    return values == rows and bool(_COUNTER_NAME.search(words))


def _counts_rows(raw: RawColumn, whole: NDArray[np.float64], values: NDArray[np.float64]) -> bool:
    """Whether whole numbers fill their range with no repeat, and count from 0 or 1 in order.

    A column with no real name may be in any order, and one named like an id may start anywhere.
    n measurements over a range of r repeat about n^2 / 2r times, and so avoid it by chance with a
    probability of exp(-n^2 / 2r) at most.
    """
    n, span, index = len(whole), np.ptp(values) + 1, raw.cells.index
    if len(values) < n or span > 5 * n or n * (n - 1) / (2 * span) <= 7:
        return False
    numbered = is_numeric_dtype(index)
    orders = [whole, whole[index.argsort()]] if numbered else [whole]
    ordered = any(abs(np.sign(np.diff(order)).sum()) > 0.9 * (n - 1) for order in orders)
    # A split may have taken the first rows. Where the values follow the index, that tells.
    offsets = np.unique(whole - index.to_numpy(float)) if numbered else whole
    indexed = len(offsets) == 1 and -2 <= offsets[0] <= 1
    from_start = 0 <= values[0] <= 1 + 15 * (span / n - 1) * (len(offsets) > 1)
    nameless = re.fullmatch(r"x|column \d+|unnamed \d+", raw.words)
    counter = ordered and (from_start or indexed or _SERIAL_NAME.search(raw.words))
    return bool(counter or (nameless and 0 <= values[0] <= 3 * span / n))


def _are_phones(raw: RawColumn, whole: NDArray[np.float64], values: NDArray[np.float64]) -> bool:
    """Long numbers that are named so, or are all of one length and say nothing of the target.

    Amounts are often round, and times since 1970 lie between 0.9 and 2 billion seconds.
    """
    if values[-1] < 1e6 or AMOUNT_NAME.search(raw.words):
        return False
    digits = np.floor(np.log10(values.clip(min=1))) + 1
    usual, rows = np.quantile(digits, 0.5, method="lower"), np.flatnonzero(~np.isnan(whole))
    if PHONE_NAME.search(raw.words) and (digits >= 7).mean() > 0.9:
        return True
    times = any(0.9 * unit < values[0] and values[-1] < 2 * unit for unit in (1e9, 1e12, 1e15))
    alike = 9 <= usual <= 16 and (digits == usual).mean() > 0.97 and not times
    if not alike or len(values) < max(20, len(rows) / 2) or (values % 10 == 0).mean() > 0.5:
        return False
    return raw.p_value(rows, thirds(whole[rows])) > 0.001
