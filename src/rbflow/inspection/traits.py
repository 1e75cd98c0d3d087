"""What sets a segment of a table's rows apart from all of them."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.features import Matrix
from rbflow.inspection.display import cell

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
    widths = [column.width for column in encoder.used]
    owners, starts = np.repeat(np.arange(len(widths)), widths), np.cumsum(widths) - widths
    amounts = [at for at, c in zip(starts, encoder.used, strict=True) if c.role != "category"]
    scores[:, amounts] = np.abs(
        scores[:, amounts]
    )  # A flag counts only where it is more often set.
    scores[scores < np.maximum(LEAST_SIZE, LEAST_ERRORS / np.sqrt(sizes.clip(min=1e-9)))] = 0
    scores[(sizes == 0)[:, 0]] = 0

    @cache
    def overall(start: int, stop: int) -> float:
        return _median(X[:, start:stop])

    def trait(segment: int, feature: int) -> Trait | None:
        column = encoder.used[owners[feature]]
        part, name = encoder.groups[column.name], column.name
        both = np.stack([means[segment, part], usual[part]])
        if feature == part.start and not isinstance(column, CategoryColumn):
            own = X[members.indices[members.indptr[segment] : members.indptr[segment + 1]], part]
            both[:] = 0
            both[:, 0] = _median(own), overall(part.start, part.stop)
            value, others = column.decode(both).tolist()
            text = f"{name} around {cell(value)} (usually {cell(others)})"
            # Where most rows have one value, the means differ and the medians do not.
            return None if cell(value) == cell(others) else Trait(name, value, others, text)
        both[0] = np.arange(part.start, part.stop) == feature
        value, others = column.decode(both).tolist()
        value = value if isinstance(column, CategoryColumn) else None
        shares = f"{means[segment, feature]:.0%} of them, usually {usual[feature]:.0%}"
        return Trait(
            name, value, None if others != others else others, f"{name} is {cell(value)} ({shares})"
        )

    found = []
    for segment, row in enumerate(scores):
        best: dict[int, int] = {}
        for feature in np.argsort(-row, kind="stable")[: min(np.count_nonzero(row), 4 * TRAITS)]:
            best.setdefault(owners[feature], feature)
        every = (trait(segment, feature) for feature in best.values())
        found.append(list(islice(filter(None, every), TRAITS)))
    return found


def _median(features: Matrix) -> float:
    """Of a number column, without its missing values unless there is nothing else."""
    known = features[~features[:, 1:].any(1), 0]
    return float(np.quantile(known if len(known) else features[:, 0], 0.5, method="lower"))
