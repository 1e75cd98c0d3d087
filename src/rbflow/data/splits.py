"""Which rows belong together, which test a model, and which validate its choices.

Rows move in units: a row with its copies, or a whole group. Standard errors count the same units.
The result depends on which rows share a label and not on what the labels are, so codes and names
give the same split.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rbflow.data.tables.cells import as_text
from rbflow.errors import RBFlowError

FEW_ROWS = 2_500
MAX_VALIDATION_ROWS = 20_000
FORWARD_FOLDS, FORWARD_SHARE = 3, 0.2
_STREAM = 0x5B117


def group_keys(groups: ArrayLike, index: ArrayLike) -> NDArray[np.int64]:
    """A hash of each row's group, by which a row that is added later joins it. A row that has none
    gets -1 less its `index`."""
    codes, names = pd.factorize(np.asarray(groups))
    texts = np.array([*(as_text(n if np.isscalar(n) else str(n)) for n in names), ""], object)
    keys = (pd.util.hash_array(texts) >> np.uint64(1)).astype(np.int64)
    return np.where(codes < 0, -1 - np.asarray(index), keys[codes])


@dataclass(frozen=True)
class Split:
    """Each row's class and unit, counted from 0. If they are `ordered`, units count up in time."""

    classes: NDArray[np.intp]
    units: NDArray[np.intp]
    ordered: bool = False

    @classmethod
    def of(
        cls, labels: ArrayLike, *groups: ArrayLike | None, times: ArrayLike | None = None
    ) -> "Split":
        """Rows that share a value in any of the `groups` are one unit. A missing value is alone.

        A later grouping is ignored if it would chain most rows into one unit. With `times`, a unit
        is as late as its first row. Where there are no groups, it is the rows of one time.
        """
        classes = pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]
        units = rows = np.arange(n := len(classes))
        for group in (group for group in groups if group is not None):
            codes = pd.factorize(np.asarray(group))[0]
            if len(codes) != n:
                raise RBFlowError(f"There are {len(codes):,} groups for {n:,} rows.")
            ends = units, n + np.where(codes < 0, n + rows, codes)
            graph = coo_array((np.ones(n), ends), (3 * n, 3 * n))
            joined = pd.factorize(connected_components(graph, directed=False)[1][units])[0]
            if units is rows or np.bincount(joined).max() <= n / 2:
                units = joined
        if times is None:
            return cls(classes, units)
        known = pd.Series(np.asarray(times, np.float64)).fillna(-np.inf)
        keys = [known] if units is rows else [known.groupby(units).transform("min"), units]
        return cls(classes, known.groupby(keys).ngroup().to_numpy(), True)

    @property
    def grouped(self) -> bool:
        return bool(self.units.max(initial=-1) + 1 < len(self.units))

    def test_rows(self, fraction: float = 0.3, seed: int = 0) -> NDArray[np.bool_]:
        """A stratified mask that leaves every class in training, or the last of ordered rows.

        A whole number for `fraction` is a count of rows. When rows are appended to unordered ones,
        nearly all of the old test rows stay.
        """
        n, counted = len(self.units), isinstance(fraction, Integral) or fraction > 1
        if not 0 < fraction < (n if counted else 1) or (counted and fraction % 1):
            raise RBFlowError(
                f"prepare.test_size must be between 0 and 1, or a count of rows below {n:,}; "
                f"got {fraction!r}."
            )
        count = int(fraction) if counted else min(max(1, round(n * fraction)), n - 1)
        if not (test := self._hold_out(count, seed, stable=True)).any():
            unit = "group" if self.grouped else "row"
            raise RBFlowError(
                f"No {unit} can be spared for testing: each class needs at least two {unit}s. "
                + "The copies of a row are one group. " * self.grouped
                + f"Check data.target{' and prepare.group' * self.grouped}."
            )
        return test

    def folds(
        self, n_folds: int | Literal["auto"] = "auto", fraction: float = 0.2, seed: int = 0
    ) -> NDArray[np.int64]:
        """For each row, the fold that it validates, counted from 0, or -1 for none.

        One fold is a holdout of that `fraction`, and none is no validation. "auto" is five folds
        for few rows, else a holdout. Ordered rows get a holdout, as folds would see the future.
        """
        n = len(self.units)
        count = max(1, round(n * fraction))
        if n_folds == "auto":
            n_folds = 5 if n <= FEW_ROWS and not self.ordered else 1
            count = min(count, MAX_VALIDATION_ROWS)
        if n_folds == 0 or fraction == 0:
            return np.full(n, -1)
        folds = self._deal(n_folds, seed) if n_folds > 1 else self._hold_out(count, seed) - 1
        # A class that lies wholly in one fold could not be learned when that fold is held out.
        folds[pd.Series(folds).groupby(self.classes).transform("nunique").to_numpy() == 1] = -1
        held = folds >= 0
        folds[held] = np.unique(folds[held], return_inverse=True)[1]
        return folds

    def further_folds(self, holdout: NDArray[np.int64], seed: int = 0) -> NDArray[np.int64]:
        """The holdout as fold 0, and the other rows dealt into four more.

        Ordered rows get the stretches before it, each to be predicted from the still earlier rows.
        """
        folds, rest = holdout.copy(), holdout < 0
        if self.ordered:
            for _ in range(1, FORWARD_FOLDS):
                left = np.flatnonzero(folds < 0)
                earlier = Split.of(self.classes[left], times=self.units[left])
                folds[left[earlier.folds(1, FORWARD_SHARE) == 0]] = folds.max() + 1
            return folds
        dealt = Split.of(self.classes[rest], self.units[rest]).folds(4, seed=seed)
        folds[rest] = np.where(dealt < 0, -1, dealt + 1)
        return folds

    def covering_folds(self, folds: NDArray[np.int64], seed: int = 0) -> NDArray[np.int64]:
        """A fold for every row. Those that validate keep theirs, and a holdout gets four more."""
        found, rest, count = folds.copy(), folds < 0, folds.max() + 1
        if rest.any():
            others = Split.of(self.classes[rest], self.units[rest])
            found[rest] = others._deal(count if count > 1 else 5 - count, seed) + (count == 1)
        return found

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.units)

    @cached_property
    def _main_classes(self) -> NDArray[np.intp]:
        if not self.grouped:
            return self.classes
        pairs = pd.DataFrame({"unit": self.units, "label": self.classes}).value_counts(sort=False)
        ranked = pairs.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        return ranked.drop_duplicates("unit").sort_values("unit")["label"].to_numpy()

    def _shuffled_by_class(self, seed: int, stable: bool = False) -> NDArray[np.intp]:
        """If `stable`, a unit's lot does not depend on how many come after it."""
        order = np.random.default_rng(seed).permutation(len(self._sizes))
        if stable:  # A stream of its own, as made-up data often has the seed's first numbers.
            order = np.random.default_rng([seed, _STREAM]).random(len(order)).argsort()
        return order[np.argsort(self._main_classes[order], kind="stable")]

    def _hold_out(self, count: int, seed: int, stable: bool = False) -> NDArray[np.bool_]:
        """A mask of about `count` rows: exactly that many, where units and classes allow."""
        if self.ordered:
            queue = np.arange(len(self._sizes))[:0:-1]
        else:
            # Each unit's midpoint as a share of its class; taking the lowest keeps proportions.
            order = self._shuffled_by_class(seed, stable)
            size, label = self._sizes[order], self._main_classes[order]
            totals = np.bincount(label, size)
            through = np.cumsum(size) - (np.cumsum(totals) - totals)[label]
            share = (through - size / 2) / totals[label]
            spare = through < totals[label]
            ties = np.random.default_rng(seed).permutation(len(totals))[label]
            queue = order[spare][np.lexsort((ties[spare], share[spare]))]
        midpoints = np.cumsum(self._sizes[queue]) - self._sizes[queue] / 2
        return np.isin(self.units, queue[: max(1, int((midpoints < count).sum()))])

    def _deal(self, n_folds: int, seed: int) -> NDArray[np.int64]:
        turn = np.arange(len(self._sizes))
        if self.ordered:
            return (turn * n_folds // len(turn))[self.units]
        folds = np.empty_like(turn)
        folds[self._shuffled_by_class(seed)] = turn % n_folds
        return folds[self.units]
