"""What sets a segment of a table's rows apart from all of them."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from rbflow.data.columns.base import OrderedColumn, UsedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.display.wording import rough

TRAITS = 3
LEAST_SIZE = 0.4  # Standard deviations between the segment's mean and that of all rows.
LEAST_ERRORS = 2.0  # Standard errors.


@dataclass(frozen=True)
class Trait:
    """One way in which a prototype's rows differ from all training rows.

    Attributes
    ----------
    column : str
        The column's name.
    value : object
        The rows' median, or a category that is common among them. None is a missing value.
        For text, and for many categories of which none stands out, a clause.
    usual : object
        The median, or the commonest category, of all rows.
    text : str
        The same in a phrase.
    """

    column: str
    value: Any
    usual: Any
    text: str


def segment_traits(encoder: Any, X: Matrix, members: Any) -> list[list[Trait]]:
    """`members` is a sparse (segments, rows) matrix of ones."""
    sizes = members.sum(1)[:, None]
    usual, spread = X.mean(0, np.float64), X[:: 1 + X.size // 2**22].std(0).clip(min=1e-6)
    means = (members @ X) / sizes.clip(min=1)
    scores = (means - usual) / spread
    parts = [
        (
            c.name,
            part.title,
            part.column,
            slice(at.start + part.features.start, at.start + part.features.stop),
        )
        for c, at in zip(encoder.used, encoder.groups.values(), strict=True)
        for part in c.parts
    ]
    columns = [column for _, _, column, _ in parts]
    widths = [column.width for column in columns]
    owners, starts = np.repeat(np.arange(len(widths)), widths), np.cumsum(widths) - widths
    for start, column in zip(starts, columns, strict=True):
        # A position counts in either direction, and a flag only where it is more often set.
        own = scores[:, start : start + column.width]
        position, leaning = np.abs(own[:, 0]), np.abs(own[:, column.learned][:, :1]).copy()
        own[:, column.amounts], own[:, column.learned] = 0, 0
        own[:, column.learned][:, :1] = leaning
        if isinstance(column, OrderedColumn):
            own[:, 0] = position
    scores[scores < np.maximum(LEAST_SIZE, LEAST_ERRORS / np.sqrt(sizes.clip(min=1e-9)))] = 0
    scores[(sizes == 0)[:, 0]] = 0

    @cache
    def overall(owner: int) -> float:
        return _median(columns[owner], X[:, parts[owner][-1]])

    def trait(segment: int, feature: int) -> Trait | None:
        owner, title, column, part = parts[owners[feature]]
        name = f"{owner}: {title}" if title else owner
        both = np.stack([means[segment, part], usual[part]])
        if feature - part.start in range(column.width)[column.learned]:
            clause = column.resembles(both[0])
            return Trait(owner, clause, None, f"{name} {clause}") if clause else None
        if feature == part.start and isinstance(column, OrderedColumn):
            own = X[members.indices[members.indptr[segment] : members.indptr[segment + 1]], part]
            both = column.at(np.array([_median(column, own), overall(owners[feature])]))
            value, others = column.decode(both).tolist()
            text = f"{name} around {rough(value)} (usually {rough(others)})"
            # Where most rows have one value, the means differ and the medians do not.
            return None if rough(value) == rough(others) else Trait(owner, value, others, text)
        both[0] = np.arange(part.start, part.stop) == feature
        value, others = column.decode(both).tolist()
        value = None if isinstance(column, OrderedColumn) or not column.movable else value
        shares = f"{means[segment, feature]:.0%} of them, usually {usual[feature]:.0%}"
        others = None if others != others else others
        return Trait(owner, value, others, f"{name} is {rough(value)} ({shares})")

    found = []
    for segment, row in enumerate(scores):
        best: dict[int, int] = {}
        for feature in np.argsort(-row, kind="stable")[: min(np.count_nonzero(row), 4 * TRAITS)]:
            best.setdefault(owners[feature], feature)
        every = (trait(segment, feature) for feature in best.values())
        found.append(list(islice(filter(None, every), TRAITS)))
    return found


def _median(column: UsedColumn, features: Matrix) -> float:
    """Of its position, without its missing values unless there is nothing else."""
    known = features[~column.missing(features), 0]
    return float(np.quantile(known if len(known) else features[:, 0], 0.5, method="lower"))
