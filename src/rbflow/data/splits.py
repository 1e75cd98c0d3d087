"""Which rows test a model, and which validate its choices.

Rows move in units: a row, or a whole group. The result depends on which rows share a label and
not on what the labels are, so codes and names give the same split.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rbflow.errors import RBFlowError

FEW_ROWS = 2_500
MAX_VALIDATION_ROWS = 20_000


def split_rows(
    labels: ArrayLike,
    *,
    test_fraction: float = 0.3,
    seed: int = 0,
    groups: ArrayLike | None = None,
    ordered: bool = False,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """(training positions, test positions), each ascending.

    The split is stratified and leaves every class in training, unless `ordered` takes the last
    rows. A whole number for `test_fraction` is a count of rows.
    """
    units = _Units.of(labels, groups)
    n = len(units.of_row)
    counted = isinstance(test_fraction, Integral) or test_fraction > 1
    if not 0 < test_fraction < (n if counted else 1) or (counted and test_fraction % 1):
        raise RBFlowError(
            f"prepare.test_size must be between 0 and 1, or a count of rows below {n:,}; "
            f"got {test_fraction!r}."
        )
    count = int(test_fraction) if counted else min(max(1, round(n * test_fraction)), n - 1)
    test = units.hold_out(count, seed, ordered)
    if not test.any():
        unit = "row" if groups is None else "group"
        raise RBFlowError(
            f"No {unit} can be spared for testing: each class needs at least two {unit}s. "
            f"Check {'data.target' if groups is None else 'prepare.group'}."
        )
    return np.flatnonzero(~test), np.flatnonzero(test)


def make_folds(
    y: ArrayLike,
    *,
    n_folds: int | Literal["auto"] = "auto",
    validation_fraction: float = 0.2,
    seed: int = 0,
    groups: ArrayLike | None = None,
    ordered: bool = False,
) -> NDArray[np.int64]:
    """For each row, the fold that it validates, counted from 0, or -1 for none.

    One fold is a holdout, and none is no validation. "auto" is five folds for few rows, else a
    holdout; ordered rows always get a holdout, as folds would train on the future.
    """
    units = _Units.of(y, groups)
    n = len(units.of_row)
    count = max(1, round(n * validation_fraction))
    if n_folds == "auto":
        n_folds = 5 if n <= FEW_ROWS and not ordered else 1
        count = min(count, MAX_VALIDATION_ROWS)
    if n_folds == 0 or validation_fraction == 0:
        return np.full(n, -1)
    if n_folds == 1:
        folds = np.where(units.hold_out(count, seed, ordered), 0, -1)
    else:
        folds = units.deal(n_folds, seed, ordered)
    # A class that lies wholly in one fold could not be learned when that fold is held out.
    spread = pd.Series(folds).groupby(units.row_class).transform("nunique").to_numpy()
    folds[spread == 1] = -1
    held = folds >= 0
    folds[held] = np.unique(folds[held], return_inverse=True)[1]
    return folds


def joined(groups: ArrayLike | None, copies: NDArray[np.int64] | None) -> ArrayLike | None:
    """Groups that also keep each row with its copies, unless that would chain most into one."""
    if groups is None or copies is None:
        return copies if groups is None else groups
    units = _Units.of(copies, groups).of_row
    size = units.max() + copies.max() + 2
    links = coo_array((np.ones(len(units)), (units, units.max() + 1 + copies)), (size, size))
    merged = connected_components(links, directed=False)[1][units]
    return groups if np.bincount(merged).max() > len(units) / 2 else merged


def kept_together(count: int, groups: ArrayLike | None, ordered: bool) -> NDArray[np.int64] | None:
    """A group for each row that later folds must keep whole: the user's, or a stretch of time."""
    if groups is None and not ordered:
        return None
    units = _Units.of(np.zeros(count), groups)
    return (units.deal(5, 0, ordered) if ordered else units.of_row).astype(np.int64)


def complete_folds(
    y: ArrayLike, holdout: NDArray[np.int64], *, seed: int = 0, groups: ArrayLike | None = None
) -> NDArray[np.int64]:
    """The holdout as fold 0, and the other rows dealt into four more."""
    folds, rest = holdout.copy(), holdout < 0
    own = None if groups is None else np.asarray(groups)[rest]
    dealt = make_folds(np.asarray(y)[rest], n_folds=4, seed=seed, groups=own)
    folds[rest] = np.where(dealt < 0, -1, dealt + 1)
    return folds


@dataclass(frozen=True)
class _Units:
    row_class: NDArray[np.intp]
    of_row: NDArray[np.intp]
    size: NDArray[np.intp]
    main_class: NDArray[np.intp]

    @classmethod
    def of(cls, labels: ArrayLike, groups: ArrayLike | None) -> "_Units":
        classes = pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]
        rows = np.arange(len(classes))
        if groups is None:
            return cls(classes, rows, np.ones_like(rows), classes)
        codes = pd.factorize(np.asarray(groups))[0]
        if len(codes) != len(classes):
            raise RBFlowError(f"There are {len(codes):,} groups for {len(classes):,} rows.")
        of_row = pd.factorize(np.where(codes < 0, -1 - rows, codes))[0]  # A missing one is alone.
        pairs = pd.DataFrame({"unit": of_row, "label": classes}).value_counts(sort=False)
        ranked = pairs.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        main = ranked.drop_duplicates("unit").sort_values("unit")["label"].to_numpy()
        return cls(classes, of_row, np.bincount(of_row), main)

    def _shuffled_by_class(self, seed: int) -> NDArray[np.intp]:
        order = np.random.default_rng(seed).permutation(len(self.size))
        return order[np.argsort(self.main_class[order], kind="stable")]

    def hold_out(self, count: int, seed: int, ordered: bool) -> NDArray[np.bool_]:
        """A mask of about `count` rows: exactly that many, where units and classes allow."""
        if ordered:
            queue = np.arange(len(self.size))[:0:-1]
        else:
            # Each unit's midpoint as a share of its class; taking the lowest keeps proportions.
            order = self._shuffled_by_class(seed)
            size, label = self.size[order], self.main_class[order]
            totals = np.bincount(label, size)
            through = np.cumsum(size) - (np.cumsum(totals) - totals)[label]
            share = (through - size / 2) / totals[label]
            spare = through < totals[label]
            ties = np.random.default_rng(seed).permutation(len(totals))[label]
            queue = order[spare][np.lexsort((ties[spare], share[spare]))]
        midpoints = np.cumsum(self.size[queue]) - self.size[queue] / 2
        return np.isin(self.of_row, queue[: max(1, int((midpoints < count).sum()))])

    def deal(self, n_folds: int, seed: int, ordered: bool) -> NDArray[np.int64]:
        turn = np.arange(len(self.size))
        if ordered:
            return (turn * n_folds // len(turn))[self.of_row]
        folds = np.empty_like(turn)
        folds[self._shuffled_by_class(seed)] = turn % n_folds
        return folds[self.of_row]
