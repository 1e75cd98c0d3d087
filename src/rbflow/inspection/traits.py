"""What sets a segment of a table's rows apart from all of them."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from rbflow.data.columns.base import OrderedColumn, UsedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.display.wording import percent, rough
from rbflow.inspection.flags import Flags, member

TRAITS = 3
LEAST_SIZE = 0.4  # Standard deviations between the segment's mean and that of all rows.
LEAST_ERRORS = 2.0  # Standard errors.
LEAST_RANKS = 0.15  # The share of all rows that lies between the segment's median and theirs.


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


def segment_traits(flags: Flags, X: Matrix, members: Any) -> list[list[Trait]]:
    """`members` is a sparse (segments, rows) matrix of ones."""
    encoder: Any = flags.model.encoder
    sizes, sets = members.sum(1)[:, None], {name: own for own in flags.sets for name in own}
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
    for name in sets:  # Of a category, it is no news which ones the rows are not.
        rarer = flags.level(name, means) <= flags.level(name, usual)
        scores[rarer, encoder.groups[name]] = 0
    # A single row's value is a fact, and no estimate with an error.
    noise = LEAST_ERRORS / np.sqrt(sizes.clip(min=1)) * (sizes > 1)
    scores[scores < np.maximum(LEAST_SIZE, noise)] = 0
    scores[(sizes == 0)[:, 0]] = 0

    @cache
    def overall(owner: int) -> float:
        return _median(columns[owner], X[:, parts[owner][-1]])

    @cache
    def ranked(owner: int) -> Matrix:
        own = X[:: 1 + len(X) // 2**14, parts[owner][-1]]
        return np.sort(own[~columns[owner].missing(own), 0])

    def shares(segment: int, own: float, whole: float) -> str:
        among = f"{percent(whole, 0)} of all rows"
        if sizes[segment, 0] == 1:
            return f"(as for {among})"
        return f"for {'all' if own > 1 - 1e-6 else percent(own, 0)} of them ({among})"

    def rows_of(segment: int) -> Any:
        return members.indices[members.indptr[segment] : members.indptr[segment + 1]]

    @cache
    def matches(name: str) -> Any:
        """(2, rows): which have no, and which yes. A missing value has neither."""
        return np.isclose(X[:, encoder.groups[name]], flags.states[name][:, None], atol=1e-4).all(2)

    def flag(segment: int, column: UsedColumn) -> Trait:
        name = column.name
        own, whole = matches(name)[:, rows_of(segment)].mean(1), matches(name).mean(1)
        state = int(np.argmax(own - whole))
        value, others = column.decode(flags.states[name][[state, whole.argmax()]]).tolist()
        term = member(sets[name], name) if name in sets else flags.term(name, value)
        among = shares(segment, own[state], whole[state])
        return Trait(name, value, others, f"{term.clause if term.name else term.value} {among}")

    def trait(segment: int, feature: int) -> Trait | None:
        owner, title, column, part = parts[owners[feature]]
        name = f"{owner}: {title}" if title else owner
        if owner in flags.states and feature - part.start not in column.blanks:
            return flag(segment, column)
        both = np.stack([means[segment, part], usual[part]])
        if feature - part.start in range(column.width)[column.learned]:
            clause = column.resembles(both[0])
            return Trait(owner, clause, None, f"{name} {clause}") if clause else None
        if feature == part.start and isinstance(column, OrderedColumn):
            own = X[rows_of(segment), part]
            medians = np.array([_median(column, own), overall(owners[feature])], np.float32)
            value, others = column.decode(column.at(medians)).tolist()
            known = ranked(owners[feature])
            ranks = sum(np.searchsorted(known, medians, side) for side in ("left", "right")) / 2
            # A few far rows move the mean, and leave the median where it was.
            if rough(value) == rough(others) or np.ptp(ranks) < LEAST_RANKS * len(known):
                return None
            text = f"their median {name} is {rough(value)} ({rough(others)} over all rows)"
            if sizes[segment, 0] == 1:
                text = f"{name} is {rough(value)} (the median of all rows is {rough(others)})"
            return Trait(owner, value, others, text)
        both[0] = np.arange(part.start, part.stop) == feature
        value, others = column.decode(both).tolist()
        value = None if isinstance(column, OrderedColumn) or not column.movable else value
        among = shares(segment, means[segment, feature], usual[feature])
        others = None if others != others else others
        return Trait(owner, value, others, f"{name} is {rough(value)} {among}")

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
