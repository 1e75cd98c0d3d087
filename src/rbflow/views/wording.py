"""Names, numbers and colors as the page and its pictures show them."""

import colorsys
from numbers import Integral, Real
from typing import Any

import pandas as pd

_MODELS = {
    "rbf": "RBF network",
    "svm": "SVM",
    "knn": "KNN",
    "mlp": "MLP",
    "boosting": "gradient boosting",
    "linear": "linear model",
    "softmax": "softmax head",
}
_REGRESSORS = {"svm": "SVR", "linear": "ridge regression"}
_PALETTE: tuple[str, ...] = ("#3b6fb6", "#e8833a", "#3d9a6b", "#c9474d", "#8a68b8")
_PALETTE += ("#2aa5b8", "#d672a8", "#b5a21f", "#8c6450", "#6c7785")
_GOLDEN = 0.6180339887


def model_name(key: str, task: str = "classification") -> str:
    return (_MODELS | _REGRESSORS if task == "regression" else _MODELS).get(key, key)


def class_color(code: int) -> str:
    """Ten colors that are easy to tell apart, then hues a golden angle from each other."""
    if code < len(_PALETTE):
        return _PALETTE[code]
    channels = colorsys.hls_to_rgb(code * _GOLDEN % 1, (0.34, 0.48, 0.6)[code % 3], 0.62)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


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


def size(n_bytes: float | None) -> str:
    if n_bytes is None:
        return ""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:.{int(n_bytes < 10 * scale)}f} {unit}"
    return f"{n_bytes:.0f} B"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, scale, start in (("h", 3600, 7200), ("min", 60, 120), ("s", 1, 1)):
        if seconds >= start:
            return f"{seconds / scale:.{int(seconds < 10 * scale)}f} {unit}"
    return f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"


def cell(value: Any) -> str:
    """A value from the user's table, which its column has rounded."""
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(str(value)):.15g}"  # As text first, or a float32 would show its noise.
    return str(value)


def score(number: float | None) -> str:
    return "" if number is None else f"{number:.3f}"


def signed(number: float, places: int = 2) -> str:
    return f"{round(number, places) + 0.0:+.{places}f}"


def than(cost: float, other: float) -> str:
    """Such as "20% less than"."""
    if other <= 0:
        return "the same as" if cost == other else "more than"
    gap = percent(abs(cost - other) / other, 0)
    return (
        "about the same as" if gap == "0%" else f"{gap} {'less' if cost < other else 'more'} than"
    )


def listed(items: list[str], last: str = " and ") -> str:
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))


def level_color(share: float) -> str:
    """From a light blue for the lowest targets to a dark one for the highest."""
    channels = colorsys.hls_to_rgb(0.6, 0.8 - 0.55 * share, 0.62)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def fact(value: Any) -> str:
    """A distance, a score or a setting."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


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
