"""A table's training and test rows, drawn from its cells before anything is fitted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.registry import kin_of
from rbflow.data.copies import can_be_spared, cell_hashes, count_pieces, find_copies
from rbflow.data.detection import groups_of, times_of
from rbflow.data.hashes import Hashes
from rbflow.data.splits import Split
from rbflow.data.structure import Structure
from rbflow.data.tables.names import find_column
from rbflow.data.units import time_units
from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace.params import Params
from rbflow.tasks import Task

MAX_CROSS_VALIDATED_ROWS = 20_000


class Parts(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    test_units: NDArray[np.intp] | None = None  # None if each test row is a unit.
    given: bool = False  # Whether the test rows came with the data.


class Splitter(NamedTuple):
    """It knows what is predicted, and the names of the columns that are no inputs."""

    task: type[Task]
    target: str
    weight: str | None
    structure: Structure
    params: Params

    def drawn(self, table: pd.DataFrame) -> Parts:
        rows, split = self._cases(table)
        tested = split.test_rows(self.params.prepare.test_size, self.params.seed)
        return self._parts(table, rows, split, tested)

    def resamples(self, table: pd.DataFrame) -> Iterator[tuple[str, Parts]]:
        """Every row tests once in each repeat. In time order, each stretch follows the earlier."""
        if len(table) > MAX_CROSS_VALIDATED_ROWS:
            raise RBFlowError(
                f"Cross-validation is for tables of up to {MAX_CROSS_VALIDATED_ROWS:,} rows. With "
                f"{len(table):,}, one split says enough: set cross_validation.repeats to 0."
            )
        (rows, split), settings = self._cases(table), self.params.cross_validation
        if split.ordered:
            folds = split.folds(settings.n_folds + 1)
            for fold in range(1, folds.max() + 1):
                yield f"000-{fold:03}", self._ordered(table[folds < fold], table[folds == fold])
            return
        for repeat in range(settings.repeats):
            folds = split.folds(settings.n_folds, seed=self.params.seed + repeat)
            for fold in range(folds.max() + 1):
                yield f"{repeat:03}-{fold:03}", self._parts(table, rows, split, folds == fold)

    def given(self, train: pd.DataFrame, test: pd.DataFrame) -> Parts:
        """The user's own test rows, and the training rows that are no copies of them."""
        both, count = pd.concat([train, test], join="inner"), len(train)
        copies = self._copies(both, self._hashes(both, train))
        if copies is not None:
            copied = np.isin(copies[:count], copies[count:])
            if not can_be_spared(copied, train.index, "row"):
                return self.drawn(train)
            train, copies = train[~copied], copies[count:]
        if self.structure.forward and self.structure.time in (None, *test):
            return self._ordered(train, test)._replace(given=True)
        split = Split.of(test[self.target], groups_of(test, self.structure), copies)
        return Parts(train, test, split.units if split.grouped else None, True)

    def _cases(self, table: pd.DataFrame) -> tuple[NDArray[np.intp], Split]:
        """The row behind each case. If the weights are counts, the cases are split one by one."""
        labels, rows = self.task.split_labels(table[self.target]), np.arange(len(table))
        times, groups = times_of(table, self.structure), groups_of(table, self.structure)
        if times is not None and not self.structure.ordered:  # As `Targets.of` does.
            return rows, Split.of(labels, groups, times=times)
        hashes = self._hashes(table, table)
        if hashes and self.weight and groups is None and times is None:
            y, weights = table[self.target].to_numpy(), table[self.weight].to_numpy()
            if (pieces := count_pieces(hashes, y, weights)) is not None:
                return rows.repeat(pieces), Split.of(labels.repeat(pieces))
        copies = self._copies(table, hashes)
        kin = kin_of(self._inputs(table, table))
        return rows, Split.of(labels, groups, copies, *kin, times=times)

    def _parts(
        self, table: pd.DataFrame, rows: NDArray[np.intp], split: Split, tested: NDArray[np.bool_]
    ) -> Parts:
        if split.ordered:
            return self._ordered(table[~tested], table[tested])
        shares = np.bincount(rows, ~tested) / np.bincount(rows)
        train = table[shares > 0]
        if self.weight:
            train = train.assign(**{self.weight: train[self.weight] * shares[shares > 0]})
        units = pd.factorize(split.units[tested])[0] if split.grouped else None
        return Parts(train, table.iloc[rows[tested]], units)

    def _ordered(self, train: pd.DataFrame, test: pd.DataFrame) -> Parts:
        """With the test rows in time order."""
        both = pd.concat([train, test], join="inner")
        both.attrs = train.attrs
        times = np.asarray(times_of(both, self.structure))[len(train) :]
        order = np.argsort(times, kind="stable")
        return Parts(train, test.iloc[order], time_units(times[order]))

    def _hashes(self, table: pd.DataFrame, train: pd.DataFrame) -> list[Hashes]:
        return cell_hashes(self._inputs(table, train), train)

    def _inputs(self, table: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
        file = train.attrs.get("file", self.params.data.source)
        drop = (find_column(n, list(train), "prepare.drop", file) for n in self.params.prepare.drop)
        unused = [self.target, self.weight, *drop]
        return table.drop(columns=unused, errors="ignore")

    def _copies(self, table: pd.DataFrame, hashes: list[Hashes]) -> NDArray[np.int64] | None:
        y = table[self.target].to_numpy()
        return find_copies(hashes, y, self.task.split_labels(y)) if hashes else None
