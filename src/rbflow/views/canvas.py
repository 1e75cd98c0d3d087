"""The look of the pictures, and users' text made safe to draw."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path

from rbflow.views.wording import shorten

INK, MUTED, LINE, ACCENT, CONTRAST = "#1c2430", "#5d6877", "#d9dee5", "#2456a6", "#e8833a"
_FONT = "DejaVu Sans"  # Ships with matplotlib, so the pictures are the same everywhere.
_LONGEST_LABEL = 26


@contextmanager
def style() -> Iterator[None]:
    """Settings for one picture, as a decorator. A label such as `$5-$10` is not mathematics."""
    with matplotlib.rc_context(
        {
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
    ):
        yield


def panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes placed in inches. An automatic layout would draw every picture twice."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def png(figure: Figure) -> bytes:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=160, facecolor="white", metadata={"Software": None})
    return encoded.getvalue()


def can_draw(label: str) -> bool:
    return all(ord(letter) in _glyphs() for letter in shorten(label, _LONGEST_LABEL))


def drawn(label: str, code: int) -> str:
    """A short form of the label, or its number where the font would draw empty boxes."""
    return shorten(label, _LONGEST_LABEL) if can_draw(label) else f"#{code + 1}"


def inches(texts: Sequence[str], points: float) -> float:
    """The width of the widest text."""
    font = FontProperties(family=[_FONT], size=points)
    return max(text_to_path.get_text_width_height_descent(t, font, False)[0] for t in texts) / 72


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FontProperties(family=[_FONT]))).get_charmap())
