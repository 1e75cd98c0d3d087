"""Charts as plain data. A page draws them in HTML, where their text keeps its size on a phone and
its color in the dark, and views/drawing.py draws them with matplotlib."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

MAX_BARS = 15
_PALETTE: tuple[str, ...] = ("#3b6fb6", "#e8833a", "#3d9a6b", "#c9474d", "#8a68b8")
_PALETTE += ("#2aa5b8", "#d672a8", "#b5a21f", "#8c6450", "#6c7785")
BLUE, ORANGE, GRAY = _PALETTE[0], _PALETTE[1], "#8792a2"
# Of all that has a sign. They are not those of the first classes, whose bars may stand beside it.
UP, DOWN = "#7a4fc0", "#1fa39b"
_GOLDEN = 0.6180339887


def sign_key(what: str) -> str:
    return f"Purple raises {what}, and teal lowers it."


def class_color(code: int) -> str:
    """Ten colors that are easy to tell apart, then hues a golden angle from each other."""
    if code < len(_PALETTE):
        return _PALETTE[code]
    return _color(code * _GOLDEN % 1, (0.34, 0.48, 0.6)[code % 3])


def level_color(share: float) -> str:
    """From a light blue for the lowest targets to a dark one for the highest."""
    return _color(0.6, 0.8 - 0.55 * share)


def _color(hue: float, lightness: float) -> str:
    return "#" + "".join(f"{round(255 * c):02x}" for c in colorsys.hls_to_rgb(hue, lightness, 0.62))


class Series(NamedTuple):
    """A "guide" is a dashed line, and a "mark" a large dot. One with no name is not in the key."""

    name: str
    x: Any
    y: Any
    color: str = BLUE
    kind: Literal["line", "guide", "dots", "mark"] = "line"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def around(cls, label: str, *values: Any, shares: bool = False, whole: bool = False) -> "Axis":
        """With a few round ticks, which are percentages for `shares`."""
        from matplotlib.ticker import MaxNLocator  # A program that only predicts needs none of it.

        every = np.concatenate([np.ravel(part) for part in values]).astype(float)
        low, high = float(np.nanmin(every)), float(np.nanmax(every))
        margin = 0.03 * (high - low) or 0.05 * abs(high) or 1
        low, high = low - margin, high + margin
        found = MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
        scale, unit = (0.01, "%") if shares else (1, "")
        for size, letter in (1e3, "k"), (1e6, "M"), (1e9, "G"):
            if found[1] - found[0] >= size and np.abs(found).max() >= 1e4:
                scale, unit = size, letter
        ticks = [(float(t), 0.0 if abs(t) < margin / 1e3 else t / scale) for t in found]
        named = [(t, f"{n:.10g}{unit if n or shares else ''}") for t, n in ticks]
        return cls(label, low, high, [tick for tick in named if low <= tick[0] <= high])

    def place(self, values: Any) -> Any:
        """In percent of the axis."""
        return np.round(100 * (np.asarray(values, float) - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Chart:
    """`backdrop` is a PNG that fills the axes."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""
    backdrop: bytes | None = None

    def path(self, series: Series) -> str:
        """For SVG, in a box of 100 by 100. A dot is a line of no length with round ends."""
        points = zip(self.x.place(series.x), 100 - self.y.place(series.y), strict=True)
        joint, end = ("L", "") if series.kind in ("line", "guide") else ("h0M", "h0")
        return "M" + joint.join(f"{x:g} {y:.4g}" for x, y in points) + end


class Bar(NamedTuple):
    """`text` is the value in words. With `ends`, it is a dot within its interval."""

    name: str
    value: float
    text: str
    color: str = BLUE
    ends: tuple[float, float] | None = None

    @classmethod
    def signed(cls, name: str, value: float, text: str) -> "Bar":
        return cls(name, value, text, UP if value > 0 else DOWN)


@dataclass(frozen=True)
class Bars:
    """`label` says what is measured."""

    title: str
    label: str
    bars: Sequence[Bar]
    note: str = ""
