"""What a column can say of one cell, and of its values where those are too many for a grid."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from rbflow.data.features import Matrix


class Values(NamedTuple):
    """What a column of too many values shows in place of a grid, with their shares of the rows.

    Values that are `added`, as words are, have `features` that add to those of a row.
    """

    names: list[str]
    shares: Matrix
    features: Matrix
    verb: str = "is"
    added: bool = False


class Remark(NamedTuple):
    """What an explanation says of a cell. A `clause` follows the column's name, in place of "is"
    and the cell. `marks` are the cell's pieces, with how much each raises the prediction."""

    clause: str
    note: str = ""
    marks: Sequence[tuple[str, float]] = ()
    pictures: Sequence[bytes] = ()

    def words(self, sign: int, most: int) -> list[str]:
        """The marked words that count most in that direction."""
        pulls: dict[str, float] = {}
        faint = max((abs(pull) for _, pull in self.marks), default=0) / 4

        def side(mark: tuple[int, tuple[str, float]]) -> Any:
            """Where a script has no spaces, neighbours that agree are one word."""
            at, (piece, pull) = mark
            return (pull > 0,) if piece[0].isalpha() and abs(pull) > faint else at

        for _, run in groupby(enumerate(self.marks), side):
            pieces, parts = zip(*(mark for _, mark in run), strict=True)
            word = "".join(pieces).lower()
            pulls[word] = pulls.get(word, 0) + sign * sum(parts)
        least = max(map(abs, pulls.values()), default=0) / 5
        ranked = sorted(pulls, key=lambda word: -pulls[word])
        return [word for word in ranked if pulls[word] > least][:most]
