"""What the text in a cell means: a missing value, a number or a date.

Each cell is read on its own. Only `1,234`, `1.234` and `01/02/2024` need more: they get it from
the table's `Spelling`, and stay unread where it is silent or their column contradicts it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import filterfalse
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbflow.data.tables.zones import local
from rbflow.errors import RBFlowError
from rbflow.findings import report

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", r"\n"}
    | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# What a spreadsheet shows for a failed formula, in any language: #VALUE!, #¿NOMBRE?, #N/D, Err:502.
_ERROR = (
    r"^(#[¡¿]?[\p{Lu}\p{Lo}][\p{Lu}\p{Lo}_./0 ]*[!?]|#\p{Lu}/\p{Lu}|#{3,}|Err:\d{3}"
    r"|#(NV|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|NEDOSTUPNÝ|GETTING_DATA)"
    r"|#(?i:(value|div/0|ref|num|null|type)!|name\?|error!?))$"
)
_USUAL_MISSING = pa.array([*MISSING_WORDS, *map(str.upper, MISSING_WORDS)])

_EXPONENT = r"([eE][+-]?\d+)?"
_NUMBER = {
    ".": rf"^[+-]?((\d+|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}})(\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[+-]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$",
}
CURRENCY_CODES = (
    r"USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|BRL"
    r"|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|KRW|IDR|MYR|PHP|THB|VND|PKR|kr\.?|Rs\.?|Rp\.?"
    r"|Fr\.|zł|Kč"
)
_CURRENCY = rf"([A-Z]{{0,3}}\p{{Sc}}[A-Z]{{0,3}}|{CURRENCY_CODES})"
_REWRITES = (
    (r"\x{2212}", "-"),
    (rf"^([+(-]?){_CURRENCY}\p{{Z}}*", r"\1"),
    (rf"\p{{Z}}*{_CURRENCY}(\)?)$", r"\2"),
    (r"\p{Z}*(\p{Sc}|%)\p{Z}*", ""),
    (r"(\d)[\p{Z}'\x{2019}](\d{3})", r"\1\2"),
    (r"(\d)[\p{Z}'\x{2019}](\d{3})", r"\1\2"),  # matches cannot overlap: 1 234 567 takes two
    (r"^\(([\d.,]+)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
)
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-](\d{4}|\d\d)(?:$|[ ,T])"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_CLOCK = r"(,?[ T]\d\d?:\d\d.*)?$"
_YEAR_LAST = rf"^{_WEEKDAY}({_MONTH} +\d\d?) (\d\d:\d\d.*) (\d{{4}})$"  # As `date` prints it.
_COMPACT = r"^(\d{4})([01]\d)([0-3]\d)T([0-2]\d)([0-5]\d)"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-(0[1-9]|1[0-2])|\d\d?[/-]\d\d?[/-](\d{4}|\d\d)"
    r"|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|({_WEEKDAY})?(\d\d?\.?[ -]{_MONTH}[ -](\d{{4}}|\d\d)|{_MONTH}( \d\d?,? |[ -])\d{{4}}))"
    + _CLOCK
    + rf"|{_YEAR_LAST}|{_COMPACT}(\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?$"
)


_MAY_BE_VALUE = re.compile(
    r"[\W\d]|(?i:inf)|Err:"
    rf"|(?=.*\d)({CURRENCY_CODES}|[A-Z]{{0,3}}[^\w ]|P[\dT]|(?i:{_MONTH}|{_WEEKDAY}))"
)


@dataclass(frozen=True)
class Spelling:
    """How a table was written. None means that the table did not show it.

    The readers leave it in `DataFrame.attrs`, and the encoder keeps it for the files to come.
    """

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    target_position: int | None = None
    last_year: int | None = None  # That two digits can mean. None is next year.
    captioned: bool = False  # Whether rows of captions, such as units, followed the header.
    notations: dict[str, list[str]] | None = None  # Of the columns that have any.

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Spelling":
        return cls(**{**stored, "missing": tuple(stored["missing"])})


class CellTypeError(RBFlowError, TypeError):
    """A cell holds a list, a dict or another object. scikit-learn expects a TypeError for it."""


def as_text(value: object, column: object = None) -> str:
    """A value as a file would hold it: 3.0 is '3', and a missing value is ''."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if not isinstance(value, Number | date | time | timedelta) and not pd.api.types.is_scalar(
        value
    ):
        raise CellTypeError(
            f"A cell{'' if column is None else f' of column {str(column)!r}'} holds a "
            f"{type(value).__name__}, but each cell of the table argument must be "
            "a string, a date or a number. Spread it over columns, or drop its column."
        )
    if pd.isna(value):
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def is_word(text: str) -> bool:
    """Whether a cell is plainly no number, date or duration.

    Arrow compiles a pattern for each call, which on thousands of columns of words takes minutes.
    """
    return not _MAY_BE_VALUE.match(text) and text.lower() not in MISSING_WORDS


def starts_with_words(cells: pa.Array) -> bool:
    """Whether most of the first cells are words, and so the column holds no values."""
    return 2 * sum(map(is_word, first := cells[:9].to_pylist())) > len(first)


def is_missing(cells: pa.Array) -> NDArray[np.bool_]:
    return _numpy(pc.is_in(pc.utf8_lower(cells), pa.array(list(MISSING_WORDS)))) | is_error(cells)


def is_error(cells: pa.Array) -> NDArray[np.bool_]:
    """Which cells are a spreadsheet's errors. Most columns need no pattern to tell."""
    found = _numpy(pc.or_(pc.starts_with(cells, "#"), pc.starts_with(cells, "Err:")))
    return matches(cells, _ERROR) if found.any() else found


def report_errors(column: object, cells: pa.Array) -> None:
    if len(errors := cells.filter(is_error(cells))):
        report(
            f"Column {str(column)!r} has spreadsheet errors such as {errors[0].as_py()}, which are "
            "read as missing values."
        )


def has_codes(cells: pa.Array) -> bool:
    """Whether some cell is digits that a number would not give back: 007, or 16 and more."""
    return bool(matches(cells, r"^(0\d+|0\d*( \d+)+|\d{16,})$").any())


def parse_numbers(cells: pa.Array, decimal: str | None) -> tuple[NDArray, NDArray[np.bool_]]:
    """(values, unread): NaN for a missing value, and also for a cell that is marked as unread."""
    if (plain := _plain_numbers(cells, decimal)) is not None:
        return plain, np.zeros(len(cells), bool)
    bare, point, comma = _readings(cells)
    two_ways = point & comma & matches(bare, "[.,]")
    only = {".": point & ~comma, ",": comma & ~point}
    if decimal is None and only["."].any() != only[","].any():
        decimal = "." if only["."].any() else ","
    if decimal is None or (only["," if decimal == "." else "."].any() and not only[decimal].any()):
        point, comma = point & ~two_ways, comma & ~two_ways
    use_comma = comma & (~point | (decimal == ","))
    digits = pc.if_else(
        use_comma,
        pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", "."),
        pc.replace_substring(bare, ",", ""),
    )
    read = point | comma | matches(bare, r"(?i)^[+-]?inf(inity)?$")
    values = _numpy(pc.cast(pc.if_else(read, digits, None), pa.float64()))

    return np.where(matches(cells, "%"), values / 100, values), ~read & ~is_missing(cells)


def _plain_numbers(cells: pa.Array, decimal: str | None) -> NDArray | None:
    """The values if all cells are bare numbers or missing, as most are: ten times quicker."""
    if decimal != ".":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".") if decimal else cells
    cells = pc.if_else(pc.is_in(cells, _USUAL_MISSING), None, cells)
    try:
        pc.cast(cells[:100], pa.float64())  # Arrow is slow to fail on a long column of words
        return _numpy(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None


def blanked(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """With the user's own words for a missing value emptied."""
    if not spelling.missing:
        return cells
    return pc.if_else(pc.is_in(cells, pa.array(spelling.missing)), "", cells)


def parse_dates(
    cells: pa.Array, order: str | None, last_year: int | None = None, zone: str = "UTC"
) -> tuple[NDArray, NDArray[np.bool_]]:
    """(days since 1970, unread), in the manner of `parse_numbers`. `zone` is as in `local`.

    Without an `order`, the cells' own is used or, failing that, only dates like 03/03 are read.
    """
    days = np.full(len(cells), np.nan)
    dated, order = matches(cells, _DATE), order or shown_date_order([cells])
    if order is None:
        alike = "|".join(f"^0?{month}[/-]0?{month}[/-]" for month in range(1, 13))
        dated &= ~matches(cells, _DAY_AND_MONTH) | matches(cells, alike)
    if dated.any():
        text = _with_centuries(cells.filter(dated), last_year or date.today().year + 1)
        for pattern, replacement in (
            (_COMPACT + r"(\d\d)", r"\1-\2-\3T\4:\5:\6"),
            (_COMPACT, r"\1-\2-\3T\4:\5"),
            (f"(?i){_YEAR_LAST}", r"\2 \5 \4"),
            (r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1"),
            (r"^(\d\d?)[/-](\d\d?)[/-](\d{4})", r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        possible = ~matches(text, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")  # pandas would swap these
        text = pc.if_else(possible, text, None).to_pylist()
        days[dated] = to_days(local(text, zone))
    return days, np.isnan(days) & ~is_missing(cells)


def _with_centuries(dates: pa.Array, last_year: int) -> pa.Array:
    def ending_in(years: range) -> str:
        return (
            r"^((?:[A-Za-z]+,? )?\d\d?\.?[-/. ]\w+\.?[-/. ])("
            + "|".join(f"{y % 100:02}" for y in years)
            + r")\b"
        )

    if matches(dates, r"^[^:]*\d{4}").all():
        return dates
    turn = last_year // 100 * 100
    if matches(dates, ending_in(range(last_year + 1, last_year + 11))).any():
        report(
            f"Years of two digits are read as {last_year - 99} to {last_year}. If some dates lie "
            "further ahead, write their years in full."
        )
    for years in range(turn, last_year + 1), range(last_year - 99, turn):
        dates = pc.replace_substring_regex(dates, ending_in(years), rf"\1{years[0] // 100}\2")
    return dates


def to_days(moments: pd.Series) -> NDArray[np.float64]:
    if moments.dt.tz is not None:
        moments = moments.dt.tz_convert(None)
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def from_days(days: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.round(days * 86_400_000).astype("datetime64[ms]")


def looks_like_number(cells: pa.Array) -> NDArray[np.bool_]:
    _, point, comma = _readings(cells)
    return point | comma | matches(cells, r"(?i)^[+-]?inf(inity)?$")


def looks_like_date(cells: pa.Array) -> NDArray[np.bool_]:
    return matches(cells, _DATE)


def shared_unit(cells: pa.Array) -> str:
    """'mm' if all the cells are like '36.7 mm', and otherwise ''."""
    if not matches(cells, r"^[+-]?[\d.,]").all():  # The next pattern is slow to compile.
        return ""
    parts = pc.extract_regex(cells, r"^[+-]?[\d.,]*\d ?(?P<unit>[\pL°][\pL°/²³]{0,9})$")
    units = [] if parts.null_count else pc.unique(parts.field("unit")).to_pylist()
    return units[0] if len(units) == 1 else ""


def shown_decimals(columns: Iterable[pa.Array]) -> set[str]:
    """Each column's mark, where it has numbers that can be read only one way, such as 5,1."""
    marks = set()
    for cells in filterfalse(starts_with_words, columns):
        _, point, comma = _readings(cells.filter(matches(cells, "[.,]"))[:1000])
        if (point != comma).any() and (point | comma).mean() > 0.5:
            marks.add("." if point.sum() >= comma.sum() else ",")
    return marks


def shown_decimal(columns: Iterable[pa.Array], otherwise: str | None = None) -> str | None:
    """The mark that the columns agree on, None if they differ, or `otherwise` if none shows one."""
    if not (marks := shown_decimals(columns)):
        return otherwise
    return marks.pop() if len(marks) == 1 else None


def shown_date_order(columns: Iterable[pa.Array]) -> str | None:
    """'dmy' or 'mdy', from the dates with a day past the 12th."""
    votes: Counter[str] = Counter()
    for cells in filterfalse(starts_with_words, columns):
        dates = cells.filter(matches(cells, _DAY_AND_MONTH))
        votes["dmy"] += int(matches(dates, r"^(1[3-9]|[23]\d)").sum())
        votes["mdy"] += int(matches(dates, r"^\d+[/-](1[3-9]|[23]\d)").sum())
    return votes.most_common(1)[0][0] if votes.total() else None


def _readings(cells: pa.Array) -> tuple[pa.Array, NDArray[np.bool_], NDArray[np.bool_]]:
    """The cells without currency and spacing, and which are numbers with each decimal mark."""
    if matches(cells, r"[^\w.,+-]|-$|\d[A-Za-z]{2}|[A-Za-z]{2}\.?\d").any():
        for pattern, replacement in _REWRITES:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells, matches(cells, _NUMBER["."]), matches(cells, _NUMBER[","])


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return _numpy(pc.match_substring_regex(cells, pattern))


def _numpy(values: pa.Array) -> NDArray:
    return values.to_numpy(zero_copy_only=False)
