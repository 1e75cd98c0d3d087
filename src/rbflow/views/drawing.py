"""Charts drawn by matplotlib."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbflow.views import canvas
from rbflow.views.charts import Bars, Chart
from rbflow.views.wording import shorten

_LOOKS: dict[str, dict[str, Any]] = {
    "line": {},
    "guide": {"ls": "--", "lw": 1},
    "dots": {"ls": "", "marker": "o", "ms": 3.5, "mew": 0, "alpha": 0.55},
    "mark": {"ls": "", "marker": "o"},
}


@canvas.style()
def draw(chart: Chart | Bars, axes: Axes) -> Axes:
    if isinstance(chart, Bars):
        _bars(chart, axes)
    else:
        _lines(chart, axes)
    axes.set_title(shorten(chart.title, 70), parse_math=False)
    return axes


@canvas.style()
def side_by_side(charts: Sequence[Chart]) -> bytes:
    figure, width = Figure((9, 3.8)), 9 / len(charts)
    for place, chart in enumerate(charts):
        draw(chart, canvas.panel(figure, place * width + 0.85, 0.55, width - 1, 2.85))
    return canvas.png(figure)


def _lines(chart: Chart, axes: Axes) -> None:
    named = []
    for one in chart.series:
        [line] = axes.plot(one.x, one.y, color=one.color, **_LOOKS[one.kind])
        named += [(line, shorten(one.name, 40))] if one.name else []
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    for axis, own in (axes.xaxis, chart.x), (axes.yaxis, chart.y):
        axis.set_ticks([at for at, _ in own.ticks], [text for _, text in own.ticks])
        axis.set_label_text(shorten(own.label, 60), parse_math=False)
    axes.grid(axis="y")
    if named:  # Passed to legend(), a label that starts with _ can be dropped.
        key = axes.legend([line for line, _ in named], ["."] * len(named))
        for text, (_, name) in zip(key.get_texts(), named, strict=True):
            text.set_text(name)


def _bars(chart: Bars, axes: Axes) -> None:
    for row, bar in enumerate(chart.bars):
        if bar.ends:
            axes.plot(bar.ends, (row, row), color=bar.color, alpha=0.35, lw=5)
            axes.plot(bar.value, row, "o", color=bar.color)
        else:
            axes.barh(row, bar.value, 0.65, color=bar.color)
        place = axes.get_yaxis_transform()
        axes.text(1.02, row, shorten(bar.text, 60), transform=place, va="center")
    names = [fill(shorten(bar.name, 72), 40) for bar in chart.bars]
    axes.set_yticks(np.arange(len(names)), names, parse_math=False)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.xaxis.set_label_text(shorten(chart.label, 70), parse_math=False)
    if any(bar.value < 0 for bar in chart.bars):
        axes.axvline(0, color=canvas.MUTED, lw=0.8)
    if not chart.bars:
        axes.set_xticks([])
        axes.text(0.5, 0.5, chart.note, transform=axes.transAxes, ha="center")
