"""Tables as plain data, whose numbers are worded already."""

from collections.abc import Sequence
from typing import NamedTuple


class Aside(NamedTuple):
    """JPEG pictures and a text that a terminal has no room for. `marks` are as in a `Remark`."""

    pictures: Sequence[bytes]
    text: str = ""
    pixels: int = 64
    marks: Sequence[tuple[str, float]] = ()

    @property
    def shaded(self) -> list[tuple[str, float]]:
        """The marks, as shares of the strongest. A faint one is 0."""
        most = max((abs(pull) for _, pull in self.marks), default=0) or 1
        return [
            (piece, round(pull / most, 2) * (abs(pull) > most / 8)) for piece, pull in self.marks
        ]


class Table(NamedTuple):
    """A cell that is a float is drawn as a bar. Only the `most` first rows are in view.

    Bars that have a sign come with a `key` to their colors.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | float | Aside]]
    most: int = 40
    key: str = ""

    @property
    def longest(self) -> float:
        """The size of the longest bar."""
        return max((abs(c) for row in self.rows for c in row if isinstance(c, float)), default=0)
