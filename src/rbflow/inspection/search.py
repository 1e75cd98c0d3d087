"""The search for a small change to one row's features that reaches a goal.

A beam search changes one more column in each round, and stops in the first round that reaches the
goal with a row that is not too novel. Each move is then shortened as far as the goal allows. If the
beam finds nothing, the changes start from similar training rows that reach the goal.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rbflow.encoders.base import Matrix
from rbflow.encoders.table.columns import CategoryColumn, NumberColumn
from rbflow.inspection.reference import evenly, features_of, numbers_of, reference_rows
from rbflow.model.fitted import Model

BEAM = 6
ROUNDS = 8
QUANTILES = 16
STEPS = 24  # Of each scan along a move. Two scans place it within 1/500 of its length.
CHECKS = (16, 48, 192)  # Candidates whose novelty is measured, until enough of them pass.
DONORS = 2000
MARGIN = 1e-4  # In log-odds or standard deviations, so that rounding cannot undo a result.

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Goal:
    """Of outputs: `lead` is above 0 at the goal, and `past` also beyond a range's far end."""

    lead: Callable[[Array], Array]
    past: Callable[[Array], Array]


@dataclass(frozen=True)
class Moves:
    """The values that the `columns` may take, each as the features of a whole row."""

    model: Model
    columns: list[NumberColumn | CategoryColumn]

    @cached_property
    def parts(self) -> list[slice]:
        return [self.model.encoder.groups[column.name] for column in self.columns]

    @cached_property
    def masks(self) -> NDArray[np.bool_]:
        """(columns, features)."""
        at = np.arange(len(self.model.summary.mean_features))
        return np.array([(part.start <= at) & (at < part.stop) for part in self.parts])

    @cached_property
    def rows(self) -> Matrix:
        return evenly(reference_rows(self.model), DONORS)

    @cached_property
    def table(self) -> tuple[NDArray[np.intp], Matrix]:
        """Each move's column, and its features."""
        found = []
        for j, (column, part) in enumerate(zip(self.columns, self.parts, strict=True)):
            if isinstance(column, CategoryColumn):
                real = np.setdiff1d(np.arange(len(column.categories)), column.blanks)
                values = np.eye(column.width, dtype=np.float32)[real]
            else:
                levels = np.linspace(0, 1, QUANTILES + 1)
                low, high = self.model.summary.feature_range[:, part.start]
                even = np.linspace(low, high, 7)
                usual = np.quantile(self.rows[:, part.start], levels, method="lower")
                values = self.possible(j, np.concatenate([usual, even]))
            found.append(np.zeros((len(values), self.masks.shape[1]), np.float32))
            found[-1][:, part] = values
        return np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found)

    @cached_property
    def units(self) -> Matrix:
        """A move by one standard deviation costs 1, as does another category."""
        units = 1 / np.maximum(self.rows.std(0), np.ptp(self.model.summary.feature_range, 0) / 20)
        for column, part in zip(self.columns, self.parts, strict=True):
            units[part.start + isinstance(column, NumberColumn) : part.stop] = 0.5
        return np.nan_to_num(units, posinf=0)

    def possible(self, j: int, scaled: NDArray) -> Matrix:
        """The distinct values of a number column that these round to, within its range."""
        column = self.columns[j]
        assert isinstance(column, NumberColumn)
        low, high = self.model.summary.feature_range[:, self.parts[j].start]
        numbers = np.unique(numbers_of(column, scaled))
        values = features_of(column, numbers[(numbers[:, None] != column.codes).all(1)])
        return values[(low <= values[:, 0]) & (values[:, 0] <= high)]


@dataclass(frozen=True)
class Search:
    moves: Moves
    row: Matrix
    goal: Goal
    limit: float  # Of novelty.

    def run(self) -> tuple[Matrix | None, bool]:
        """The changed row or None, and whether any row reached the goal, however novel."""
        owners, values = self.moves.table
        beam, reached, best = self.row[None], False, -np.inf
        for _ in range(min(ROUNDS, len(self.moves.columns))):
            states, taken = np.nonzero(~self.changed(beam)[:, owners])
            rows = np.where(self.moves.masks[owners[taken]], values[taken], beam[states])
            if not len(rows := rows[(rows != beam[states]).any(1)]):
                break
            outputs = self.moves.model.outputs(rows)
            leads, past = self.goal.lead(outputs), self.goal.past(outputs)
            reached |= bool((leads > MARGIN).any())
            # A row that overshoots a range may fall within it when its moves are shortened.
            for wanted in leads > MARGIN, (past > MARGIN) & (leads <= MARGIN):
                if (found := self.finish(rows[wanted])) is not None:
                    return found, True
            beam = self.best(rows[np.argsort(-leads, kind="stable")])
            if not reached and leads.max() <= best:
                break
            best = leads.max()
        rows = self.borrowed()
        rows = rows[self.goal.lead(self.moves.model.outputs(rows)) > MARGIN]
        return self.finish(rows), reached or len(rows) > 0

    def changed(self, rows: Matrix) -> NDArray[np.bool_]:
        """(rows, columns)."""
        return (rows != self.row).astype(np.float32) @ self.moves.masks.T.astype(np.float32) > 0

    def familiar(self, rows: Matrix) -> Iterator[int]:
        """The positions of the first rows that are not too novel, which is slow to measure."""
        for start, stop in zip((0, *CHECKS), CHECKS, strict=False):
            if start < len(rows):
                novelty = self.moves.model.novelty_of(rows[start:stop])
                yield from (start + np.flatnonzero(novelty <= self.limit)).tolist()

    def best(self, ranked: Matrix) -> Matrix:
        """The first familiar rows that differ in their columns, and the first row of all."""
        changed, kept = self.changed(ranked[: CHECKS[-1]]), {b"": 0}
        for i in self.familiar(ranked):
            kept.setdefault(changed[i].tobytes(), i)
            if len(kept) > BEAM:
                break
        return ranked[sorted(set(kept.values()))]

    def finish(self, rows: Matrix) -> Matrix | None:
        """The nearest of these that is familiar and, once shortened, at the goal."""
        rows = rows[np.argsort(np.abs(rows - self.row) @ self.moves.units, kind="stable")]
        for _, i in zip(range(BEAM), self.familiar(rows), strict=False):
            options = np.stack([self.shortened(rows[i]), rows[i]])
            if (valid := self.goal.lead(self.moves.model.outputs(options)) > MARGIN).any():
                return options[valid.argmax()]
        return None

    def shortened(self, row: Matrix) -> Matrix:
        while (changed := np.flatnonzero(self.changed(row[None])[0])).size > 1:
            undone = np.where(self.moves.masks[changed], self.row, row)
            leads = self.goal.lead(self.moves.model.outputs(undone))
            undone = undone[np.argsort(-leads)[: (leads > MARGIN).sum()]]
            if (i := next(self.familiar(undone), None)) is None:
                break
            row = undone[i]
        for j in changed.tolist():
            if isinstance(self.moves.columns[j], NumberColumn):
                row = self.scanned(row, j)
        return row

    def scanned(self, row: Matrix, j: int) -> Matrix:
        """With one number as near to the original as the goal allows."""
        part = self.moves.parts[j]
        near = float(self.row[part.start])
        for _ in range(2):
            far = float(row[part.start])
            values = self.moves.possible(j, np.linspace(near, far, STEPS + 1))
            rows = np.tile(row, (len(values), 1))
            rows[:, part] = values if near < far else values[::-1]
            passed = np.flatnonzero(self.goal.past(self.moves.model.outputs(rows)) > MARGIN)
            if (i := next(self.familiar(rows[passed]), None)) is None:
                break
            row, near = rows[passed[i]], float(rows[max(passed[i] - 1, 0), part.start])
            if len(values) < STEPS // 2:  # The scan met every value that there is.
                break
        return row

    def borrowed(self) -> Matrix:
        """The row with each training row's values, where those are allowed and real."""
        rows, donors = np.tile(self.row, (len(self.moves.rows), 1)), self.moves.rows
        for column, part in zip(self.moves.columns, self.moves.parts, strict=True):
            values, pooled = donors[:, part], [-1] if getattr(column, "rare", None) else []
            real = ~values[:, column.blanks + pooled].any(1) & (values != self.row[part]).any(1)
            if isinstance(column, NumberColumn):
                values = features_of(column, numbers_of(column, values[:, 0]))
                low, high = self.moves.model.summary.feature_range[:, part.start]
                real &= (low <= values[:, 0]) & (values[:, 0] <= high)
            rows[real, part] = values[real]
        return rows
