"""Columns of which one never exceeds another, as a loan does not exceed its price.

Among many columns, a row that breaks such an order can still be near a training row.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbflow.data.columns.base import OrderedColumn
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix

MOST_COLUMNS = 200  # The search takes the square of their number.
EXCEPTIONS = 0.002  # The share of the rows that may break an order.
BY_CHANCE = 25  # Rows that would break it if the two columns were unrelated.


@dataclass(frozen=True)
class Constraints:
    """In training, each of the `columns` at `lower` was at most its partner at `upper`."""

    columns: list[tuple[OrderedColumn, slice]]
    lower: NDArray[np.intp]
    upper: NDArray[np.intp]

    @classmethod
    def of(cls, encoder: TableEncoder, rows: Matrix) -> "Constraints":
        columns = [
            (c, encoder.groups[c.name]) for c in encoder.used if isinstance(c, OrderedColumn)
        ]
        columns = columns if len(columns) <= MOST_COLUMNS else []
        values, pairs = _values(columns, rows), []
        shuffled = np.random.default_rng(0).permutation(values)
        for low in range(len(columns)):
            broken, by_chance = ((values[:, [low]] > other).sum(0) for other in (values, shuffled))
            holds = (broken <= EXCEPTIONS * len(rows)) & (by_chance >= BY_CHANCE + 10 * broken)
            pairs += [(low, high) for high in np.flatnonzero(holds) if high != low]
        ordered, places = np.unique(np.array(pairs, np.intp), return_inverse=True)
        return cls([columns[j] for j in ordered], *places.reshape(-1, 2).T)

    def kept(self, rows: Matrix, original: Matrix) -> NDArray[np.bool_]:
        """Whether each row keeps every order that the original does."""
        values = _values(self.columns, np.vstack([original, rows]))
        broken = values[:, self.lower] > values[:, self.upper]
        return ~(broken[1:] & ~broken[0]).any(1)


def _values(columns: list[tuple[OrderedColumn, slice]], rows: Matrix) -> NDArray[np.float64]:
    values = np.empty((len(rows), len(columns)))
    for j, (column, part) in enumerate(columns):
        own = column.cells_of(rows[:, part])
        values[:, j] = np.where(np.isin(own, column.outlying), np.nan, own)
    return values
