"""Durations and times of day, as seconds: 8:50:03, 8:50 PM, 1 day, 2:00:00, 2h 30m or PT2H30M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbflow.data.tables.cells import is_missing, matches

MINUTES = "m:ss"  # The unit of a column in which 50:03 is minutes and seconds.

_CLOCK = (
    r"(?i)^(?P<minus>-?)(?:(?P<days>\d+) days?,? \+?)?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?(?: ?(?P<half>[ap])\.?m\.?)?$"
)
_UNIT = r"(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
_WORDS = rf"(?i)^(\d+(\.\d+)? ?{_UNIT},? ?)+$|^P(\d+D)?T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?$"


def looks_like_duration(cells: pa.Array) -> NDArray[np.bool_]:
    return matches(cells, _CLOCK) | matches(cells, _WORDS)


def duration_unit(cells: pa.Array) -> str:
    """`MINUTES` if short times leave out their hour, as a race's do: 59:10 beside 1:02:30."""
    hours, short = (matches(cells, rf"^{form}:\d\d([.,]\d+)?$") for form in (r"\d+:\d\d", r"\d+"))
    racing = hours.any() and short.any() and not matches(cells, r"^0+:\d\d:").any()
    return MINUTES if racing and not matches(cells, r"^0*([6-9]|\d\d+):\d\d:").any() else ""


def parse_durations(cells: pa.Array, unit: str = "") -> tuple[NDArray, NDArray[np.bool_]]:
    """(seconds, unread), in the manner of `parse_numbers`."""
    parts = pc.extract_regex(cells, _CLOCK)

    def has(name: str, pattern: str = ".") -> NDArray[np.bool_]:
        return matches(parts.field(name).fill_null(""), pattern)

    def number(name: str) -> NDArray:
        text = pc.replace_substring(parts.field(name), ",", ".")
        return pc.cast(pc.if_else(has(name), text, "0"), pa.float64()).to_numpy()

    hours = np.where(has("half"), number("first") % 12 + 12 * has("half", "[pP]"), number("first"))
    clock = 3600 * hours + 60 * number("second") + number("third")
    short = ~has("third") & ~has("half") & (has("fraction") | (unit == MINUTES))
    clock = np.where(short, clock / 60, clock) + number("fraction")
    # Python writes a negative duration as negative days and a positive time.
    sign = np.where(has("minus"), -1, 1)
    seconds = np.where(has("days"), sign * 86_400 * number("days") + clock, sign * clock)
    seconds[~matches(cells, _CLOCK)] = np.nan
    if (worded := matches(cells, _WORDS)).any():
        text = pc.utf8_lower(cells.filter(worded))
        for letter, size in ("d", 86_400), ("h", 3600), ("m", 60), ("s", 1):
            found = pc.extract_regex(text, rf"(?P<count>[\d.]+) ?{letter}").field("count")
            counts = pc.cast(pc.if_else(matches(found, "."), found, "0"), pa.float64()).to_numpy()
            seconds[worded] = np.nan_to_num(seconds[worded]) + size * counts
    return seconds, np.isnan(seconds) & ~is_missing(cells)


def as_clock(seconds: float) -> str | None:
    """The inverse, as h:mm:ss."""
    if np.isnan(seconds):
        return None
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{'-' * (seconds < 0)}{hours}:{minutes:02}:" + f"{rest:06.3f}".removesuffix(".000")
