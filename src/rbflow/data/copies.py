"""Which equal rows are copies, and which are separate cases that happen to be alike.

A copy vouches for its original, so the two must stay on one side of every split. Rows that are
equal by chance are evidence, and must not. Chance also makes near misses, which differ in a single
column, and copying makes none. So the near misses tell how many repeats to expect.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.hashes import Hashes
from rbflow.findings import report

EXCESS = 3  # A class with this many times the repeats that chance explains has copies.
FEW_CASES, OFTEN = 50, 8  # So few distinct inputs, each seen so often, are all that there are.
MOST_PIECES = 20_000
REFUSED = "so they cannot test the model"  # The report knows the note by these words.
_NO_ID = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d{8}T|(\S+\s+){3}")  # A date, or a text.


def cell_hashes(table: pd.DataFrame, train: pd.DataFrame) -> list[Hashes]:
    """A code of each row, for each column. Whole numbers or names that never repeat in `train` may
    be ids, which a copy can get anew, so they take no part."""

    def may_be_id(column: pd.Series) -> bool:
        if column.dtype.kind in "fM":
            return bool(column.dtype.kind == "f" and not (column % 1).any() and column.is_unique)
        return column.is_unique and not _NO_ID.match(str(column.iloc[0]))

    return [_codes(table[name]) for name in table if not may_be_id(train[name])]


def find_copies(
    columns: Sequence[Hashes], y: NDArray[Any], classes: NDArray[Any]
) -> NDArray[np.int64] | None:
    """A code that each row shares with its copies alone, or None if there are no copies.

    Copies may differ in one column, such as the month of an export.
    """
    whole = combined(columns := [*columns, _codes(y)])
    counts = [len(pd.unique(whole - _mixed(own, place))) for place, own in enumerate(columns[:-1])]
    if len(counts) > 2 and min(counts) < 0.9 * len(pd.unique(whole)):
        place = int(np.argmin(counts))
        if (found := _exact_copies(columns[:place] + columns[place + 1 :], classes)) is not None:
            return found
    return _exact_copies(columns, classes)


def _exact_copies(columns: Sequence[Hashes], classes: NDArray[Any]) -> NDArray[np.int64] | None:
    """The last column is the target. Each class is judged apart, as one may be oversampled."""
    whole, n = combined(columns), len(classes)
    _, first, codes, counts = np.unique(whole, True, True, True)
    if len(first) == n or _all_cases_are_known(columns[:-1]):
        return None
    labels = pd.factorize(np.asarray(classes)[first])[0]

    def total(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(labels, values)[labels]

    # How many equal rows chance would add to each row, and to all the rows of its class.
    expected, in_all = np.full(len(first), 1e-9), np.zeros(len(first))
    for place, column in enumerate(columns):
        alike = _sizes(column)[first] / n
        near = _sizes(whole - _mixed(column, place))[first] - counts
        rate = near * alike / np.maximum(1 - alike, 1e-9)
        expected, in_all = np.maximum(expected, rate), np.maximum(in_all, total(rate))
    chance = -np.expm1(-expected)
    lone = total(expected * np.exp(-expected) / chance)
    # One row that makes up much of a table is its commonest case, such as an idle customer.
    common = counts > np.maximum(n / 50, 10 * pd.Series(counts).groupby(labels).transform("median"))
    too_many = total(counts > 1) > EXCESS * total(chance)
    too_often = total((counts - 1) * ~common) > EXCESS * (in_all + total(chance))
    never_alone = EXCESS * (total(counts == 1) + 2) < lone
    if not (
        copied := np.asarray((too_many | too_often | never_alone) & (counts > 1) & ~common)
    ).any():
        return None
    return pd.factorize(np.where(copied[codes], codes, -1 - np.arange(n)))[0]


def equal_embeddings(features: NDArray[np.float32]) -> NDArray[np.int64] | None:
    """As `find_copies`, for images. Two batches may embed one image a rounding error apart."""
    order = np.argsort(features @ np.random.default_rng(0).normal(size=features.shape[1]))
    steps = np.linalg.norm(np.diff(features[order], axis=0), axis=1)
    apart = steps > 1e-4 * np.linalg.norm(features[order[1:]], axis=1)
    return None if apart.all() else np.cumsum([0, *apart])[np.argsort(order)]


def count_pieces(
    columns: Sequence[Hashes], y: NDArray[Any], weights: NDArray[np.float64]
) -> NDArray[np.int64] | None:
    """How many cases each row stands for, if the weights are the counts of a summary table.

    Such a table lists an input once for each of its targets. Held out whole, a row would be judged
    by a model that saw only the other targets of that input.
    """
    inputs, targets = combined(columns), _codes(y)
    repeated = _sizes(combined([inputs, targets]))
    mixed = (_sizes(inputs) > repeated) & (repeated == 1)
    if np.average(mixed, weights=weights) < 0.5 or targets.max() >= len(y) / 2:
        return None
    counts = weights / weights.min() if (weights % 1).any() else weights
    counts = counts * min(1, max(MOST_PIECES, 2 * len(y)) / counts.sum())
    return None if counts.max() < 1.5 else counts.round().clip(min=1).astype(np.int64)


def can_be_spared(copied: NDArray[np.bool_], names: Any, unit: str) -> bool:
    """Whether training can do without the examples that a given test set has `copied`."""
    if copied.mean() > 0.5:
        report(
            f"The test {unit}s repeat most of the training {unit}s, {REFUSED}. "
            f"Some of the training {unit}s are set aside for that instead."
        )
    elif copied.any():
        report(
            f"Left out {copied.sum():,} training {unit}(s) that are also test {unit}s, the first "
            f"being {unit} {np.asarray(names)[copied][0]}."
        )
    return bool(copied.mean() <= 0.5)


def _codes(values: Any) -> Hashes:
    """A copy may have passed through float32."""
    coarse = values.astype(np.float32) if values.dtype.kind == "f" else values
    return pd.factorize(coarse)[0].astype(np.uint64)


def _all_cases_are_known(inputs: Sequence[Hashes]) -> bool:
    counts = np.unique_counts(combined(inputs)).counts
    return bool(np.median(counts) >= OFTEN and (len(counts) <= FEW_CASES or len(inputs) <= 2))


def _mixed(column: Hashes, place: int) -> Hashes:
    return pd.util.hash_array(pd.util.hash_array(column) + np.uint64(place))


def combined(columns: Sequence[Hashes]) -> Hashes:
    """A sum, so that one column can be taken out again."""
    return sum(map(_mixed, columns, range(len(columns))), np.zeros_like(columns[0]))


def _sizes(hashes: Hashes) -> NDArray[np.int64]:
    codes = pd.factorize(hashes)[0]
    return np.bincount(codes)[codes]
