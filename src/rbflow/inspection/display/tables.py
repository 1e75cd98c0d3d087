"""Tables as plain data, whose numbers are worded already."""

from collections.abc import Sequence
from typing import NamedTuple


class Aside(NamedTuple):
    """JPEG pictures and a text that a terminal has no room for."""

    pictures: Sequence[bytes]
    text: str = ""
    pixels: int = 64


class Table(NamedTuple):
    """A cell that is a float is drawn as a bar. Only the `most` first rows are shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | float | Aside]]
    most: int = 40

    @property
    def longest(self) -> float:
        """The size of the longest bar."""
        return max((abs(c) for row in self.rows for c in row if isinstance(c, float)), default=0)
