"""Numbers, cells and names, as every answer writes them."""

from datetime import datetime
from enum import IntEnum
from numbers import Integral, Real
from typing import Any

import pandas as pd


class YesNo(IntEnum):
    """A cell in a column of 0 and 1. It stays that number, and is written as its name."""

    no = 0
    yes = 1


def percent(share: float | None, digits: int = 1) -> str:
    """A percentage, with as many more digits as it takes not to round up to 100%."""
    if share is None:
        return ""
    while share < 1 and round(100 * share, digits) == 100 and digits < 4:
        digits += 1
    return f"{100 * share:.{digits}f}%"


def confidence(probability: float, digits: int = 1) -> str:
    if not 0.001 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return percent(probability, 1 if probability < 0.01 else digits)


def count(n: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{n:,} {noun if n == 1 else plural}"


def cell(value: Any, missing: str = "(missing)") -> str:
    """A value from the user's table, which its column has rounded."""
    if pd.isna(value):
        return missing
    if isinstance(value, YesNo):
        return value.name
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(str(value)):.15g}"  # As text first, or a float32 would show its noise.
    return str(value)


def rough(value: Any) -> str:
    """A cell that stands for many, such as a median."""
    if isinstance(value, int | float) and not isinstance(value, bool | YesNo) and value == value:
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"
    return cell(value, "missing")


def fixed(number: Any, places: int, sign: str = "") -> str:
    """With `sign` "+", a positive number has its sign too. There is no negative zero."""
    return f"{round(float(number), places) + 0.0:{sign},.{places}f}"


def fact(value: Any, sign: str = "") -> str:
    """A distance, a score or a setting."""
    if isinstance(value, float):
        return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"
    return str(value)


def listed(items: list[str], last: str = " and ") -> str:
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))


def printable(text: object) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def shorten(text: object, limit: int) -> str:
    """One line of at most `limit` characters. Both ends stay, since names often differ last."""
    line = printable(text)
    if len(line) <= limit:
        return line
    tail = limit // 3
    return f"{line[: limit - tail - 1]}…{line[-tail:]}"
