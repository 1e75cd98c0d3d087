"""Charts drawn by matplotlib."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import fill
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.image import imread

from rbflow.inspection.display.charts import Bars, Chart
from rbflow.inspection.display.wording import shorten

INK, MUTED, LINE = "#1c2430", "#5d6877", "#d9dee5"
BAND: Any = "band"  # The kind of a series that is the outline of a shaded area.
_FONT = "DejaVu Sans"  # Ships with matplotlib, so the pictures are the same everywhere.
_IN_A_KEY = 25  # The names in one column of a map's key.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.family": _FONT,
    "font.size": 9,
    "axes.edgecolor": LINE,
    "axes.formatter.use_mathtext": False,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.01,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "xtick.color": LINE,
    "xtick.labelcolor": MUTED,
    "ytick.color": LINE,
    "ytick.labelcolor": MUTED,
}
_LOOKS: dict[str, dict[str, Any]] = {
    "line": {},
    BAND: {"alpha": 0.2, "lw": 0},
    "guide": {"ls": "--", "lw": 1},
    "dots": {"ls": "", "marker": "o", "ms": 3.5, "mew": 0, "alpha": 0.6},
    "mark": {"ls": "", "marker": "o", "mec": INK, "mew": 0.6},
}


@contextmanager
def style() -> Iterator[None]:
    """Settings for one picture, as a decorator. A label such as `$5-$10` is not mathematics."""
    with matplotlib.rc_context(_STYLE):
        yield


def inches(chart: Chart | Bars) -> tuple[float, float]:
    if isinstance(chart, Bars):
        return 8.5, 1.3 + 0.34 * max(len(chart.bars), 2)
    return (8.5, 5.6) if chart.backdrop else (6, 3.8)


@style()
def draw(chart: Chart | Bars, axes: Axes) -> Axes:
    if isinstance(chart, Bars):
        _bars(chart, axes)
    else:
        _lines(chart, axes)
    axes.set_title(shorten(chart.title, 70), parse_math=False)
    return axes


@style()
def side_by_side(*charts: Chart | Bars) -> bytes:
    width, height = inches(charts[0])
    figure = Figure((width * len(charts), height))
    for chart, axes in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        draw(chart, axes)
    return png(figure)


def png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, dpi=160, format="png", bbox_inches="tight", metadata={"Software": None})
    return file.getvalue()


def drawable(label: str, code: int, limit: int = 26) -> str:
    """A short form of the label, or its number where the font would draw empty boxes."""
    font, short = get_font(findfont(_FONT)), shorten(label, limit)
    return short if all(font.get_char_index(ord(letter)) for letter in short) else f"#{code + 1}"


def _lines(chart: Chart, axes: Axes) -> None:
    lines = [
        (axes.fill if s.kind == BAND else axes.plot)(s.x, s.y, color=s.color, **_LOOKS[s.kind])[0]
        for s in chart.series
    ]
    named = [(line, one.name) for line, one in zip(lines, chart.series, strict=True) if one.name]
    ends = chart.x.low, chart.x.high, chart.y.low, chart.y.high
    place: dict[str, Any] = {}
    if chart.backdrop:
        shades = imread(io.BytesIO(chart.backdrop))
        axes.imshow(shades, extent=ends, aspect="auto", interpolation="bilinear")
        place = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "ncols": 1 + len(named) // _IN_A_KEY,
        }
    axes.axis(ends)
    for axis, own in (axes.xaxis, chart.x), (axes.yaxis, chart.y):
        axis.set_ticks([at for at, _ in own.ticks], [text for _, text in own.ticks])
        axis.set_label_text(shorten(own.label, 60), parse_math=False)
    axes.grid(axis="y")
    if named:  # Passed to legend(), a label that starts with _ can be dropped.
        key = axes.legend([line for line, _ in named], ["."] * len(named), **place)
        for code, text in enumerate(key.get_texts()):
            text.set_text(drawable(named[code][1], code, 40))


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
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    label = "\n".join(shorten(line, 90) for line in (chart.label, chart.note) if line)
    axes.xaxis.set_label_text(label, parse_math=False)
    if any(bar.value < 0 for bar in chart.bars):
        axes.axvline(0, color=MUTED, lw=0.8)
    if not chart.bars:
        axes.set_xticks([])
