"""Charts as plain data. A page draws them in HTML, where their text keeps its size on a phone and
its color in the dark, and `drawing.py` draws them with matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from rbflow.views.wording import class_color

BLUE, ORANGE, GRAY = class_color(0), class_color(1), "#8792a2"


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


@dataclass(frozen=True)
class Bars:
    """`label` says what is measured."""

    title: str
    label: str
    bars: Sequence[Bar]
    note: str = ""
