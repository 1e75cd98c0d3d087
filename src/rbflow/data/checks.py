"""What a table's cells were like in training, and where new rows break with that."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbflow.data.tables.names import listing

Mask = NDArray[np.bool_]

OPEN_ENDED = 0.03  # Where more of the training rows held rare categories, a new one is ordinary.
CHANCE = 1e-3  # So many missing values are less likely than this before they are reported.
FEW_ROWS = 10  # With fewer, values beyond the training range are a matter for novelty alone.


@dataclass(frozen=True)
class Encoded:
    """Features and, for each column that has any, the rows whose cell is missing or unseen."""

    features: NDArray[np.float32]
    missing: dict[str, Mask] = field(default_factory=dict)
    unseen: dict[str, Mask] = field(default_factory=dict)
    samples: dict[str, str] = field(default_factory=dict)  # One unseen category of each.


class Span(NamedTuple):
    """The number columns, their features, and the range of those in training."""

    names: list[str]
    features: list[int]
    low: NDArray[np.float32]
    high: NDArray[np.float32]


@dataclass(frozen=True)
class TrainingStatistics:
    """The share of each column that was missing, and the columns that seldom get new categories."""

    missing: dict[str, float] = field(default_factory=dict)
    closed: frozenset[str] = frozenset()
    span: Span | None = None

    @property
    def blank_rules(self) -> list[tuple[list[str], float]]:
        """A row is blank if more than so many of these columns are missing.

        That is all of them, or most of those that training always had.
        """
        full = [name for name, share in self.missing.items() if not share]
        rules = [(full, max(len(full) / 2, 1.0))] if full else []
        usual = min(self.missing.values(), default=1) < 0.5
        return rules + [(list(self.missing), len(self.missing) - 1.0)] * usual

    def unfamiliar(self, encoded: Encoded) -> Mask:
        """The rows that are novel whatever their distance: blank, or with an unseen category."""
        found = np.zeros(len(encoded.features), bool)
        for name in self.closed & encoded.unseen.keys():
            found |= encoded.unseen[name]
        for names, most in self.blank_rules if encoded.missing else ():
            found |= sum(encoded.missing.get(name, 0) for name in names) > most
        return found


class InputChecks:
    """Counts odd cells over any number of blocks, so that each finding is made once."""

    def __init__(self, statistics: TrainingStatistics) -> None:
        self.statistics, self.rows = statistics, 0
        self.missing: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.beyond: Counter[str] = Counter()
        self.samples: dict[str, str] = {}

    def add(self, encoded: Encoded) -> None:
        self.rows += len(encoded.features)
        self.samples = encoded.samples | self.samples
        for counts, masks in (self.missing, encoded.missing), (self.unseen, encoded.unseen):
            counts.update({name: int(mask.sum()) for name, mask in masks.items()})
        if (span := self.statistics.span) and len(encoded.features):
            sample = encoded.features[:: 1 + encoded.features.size // 2**18, span.features]
            shares = ((sample < span.low) | (sample > span.high)).mean(0)
            for j in np.flatnonzero(shares):
                self.beyond[span.names[j]] += round(shares[j] * len(encoded.features))

    def findings(self) -> list[str]:
        rows, usual = self.rows, self.statistics.missing
        found = []
        if unseen := self.unseen.most_common():
            (name, count), others = unseen[0], [name for name, _ in unseen[1:]]
            found.append(
                f"The model ignores what it has not seen: in {count:,} row{'s' * (count > 1)}, "
                f"column {name!r} holds a category that training did not have"
                + (f", such as {self.samples[name]!r}." if self.samples else ".")
                + (f" There are unseen categories in {listing(others)} too." if others else "")
            )
        if empty := [
            name
            for name, count in self.missing.most_common()
            if count / rows > 0.5 + usual[name] / 2 and _improbable(count, rows, usual[name])
        ]:
            name, *others = empty
            found.append(
                f"Column {name!r} is missing in {self.missing[name]:,} of {rows:,} "
                f"row{'s' * (rows > 1)}, against {usual[name]:.0%} in training. The model answers "
                "without it, which can change the answers a lot. Check where the column comes from."
                + (f" The same goes for {listing(others)}." if others else "")
            )
        if moved := [
            name for name, n in self.beyond.items() if n > 0.8 * rows and rows >= FEW_ROWS
        ]:
            found.append(
                f"Nearly all values of {listing(moved)} lie beyond their range in training. Check "
                "that they are in the same unit."
            )
        return found


def _improbable(count: int, rows: int, share: float) -> bool:
    from scipy.special import bdtrc

    return bool(bdtrc(count - 1, rows, share) < CHANCE)
