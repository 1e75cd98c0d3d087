"""The search for a small change to one row's features that reaches a goal.

A beam search changes one more column in each round, and stops in the first round that reaches the
goal with a row that is not too novel. Each move is then shortened as far as the goal allows. If the
beam finds nothing, the changes start from similar training rows that reach the goal.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rbflow.data.columns.base import OrderedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.counterfactuals.candidates import Array, Candidates

BEAM = 6
ROUNDS = 8
STEPS = 24  # Of each scan along a move. Two scans place it within 1/500 of its length.
CHECKS = (16, 48, 192)  # Candidates whose novelty is measured, until enough of them pass.
MARGIN = 1e-4  # In log-odds or standard deviations, so that rounding cannot undo a result.


@dataclass(frozen=True)
class Goal:
    """Of outputs: `lead` is above 0 at the goal, and `past` also beyond a range's far end."""

    lead: Callable[[Array], Array]
    past: Callable[[Array], Array]


@dataclass(frozen=True)
class Search:
    candidates: Candidates
    row: Matrix
    goal: Goal
    limit: float  # Of novelty.

    def run(self) -> tuple[Matrix | None, bool]:
        """The changed row or None, and whether any row reached the goal, however novel."""
        candidates, (values, real) = self.candidates, self.candidates.table
        lengths = candidates.lengths(values - self.row)
        beam, reached, best = self.row[None], False, -np.inf
        for _ in range(min(ROUNDS, len(candidates.columns))):
            moved = candidates.lengths(beam - self.row)
            options = np.array(np.nonzero((moved[:, None] == 0) & real & (lengths > 0)))
            if not options.size:
                break
            outputs = candidates.outputs(beam, *options)
            leads, past = self.goal.lead(outputs), self.goal.past(outputs)
            reached |= bool((leads > MARGIN).any())
            nearest = np.argsort(moved.sum(1)[options[0]] + lengths[*options[1:]], kind="stable")
            # A row that overshoots a range may fall within it when its moves are shortened.
            for wanted in leads > MARGIN, (past > MARGIN) & (leads <= MARGIN):
                rows = self.made(beam, options[:, nearest[wanted[nearest]]])
                if (found := self.finish(rows)) is not None:
                    return found, True
            beam = self.best(self.made(beam, options[:, np.argsort(-leads, kind="stable")]))
            if not reached and leads.max() <= best:
                break
            best = leads.max()
        rows = self.borrowed()
        rows = rows[self.goal.lead(self.outputs(rows)) > MARGIN]
        nearest = np.argsort(candidates.lengths(rows - self.row).sum(1), kind="stable")
        return self.finish(rows[nearest]), reached or len(rows) > 0

    def with_margin(self, found: Matrix, margin: float) -> Matrix:
        """A row that leads by so much, or else the one that was `found`."""

        def lead(outputs: Array) -> Array:
            return self.goal.lead(outputs) - margin

        if lead(self.outputs(found[None]))[0] > 0:
            return found
        surer, _ = replace(self, goal=Goal(lead, lead)).run()
        return found if surer is None else surer

    def made(self, beam: Matrix, options: NDArray) -> Matrix:
        """The rows of as many options as may be checked for novelty."""
        return self.candidates.made(beam, *options[:, : CHECKS[-1]])

    def outputs(self, rows: Matrix) -> Array:
        return self.candidates.model.outputs(self.candidates.related(rows))

    def changed(self, rows: Matrix) -> NDArray[np.bool_]:
        """(rows, columns)."""
        return self.candidates.lengths(rows - self.row) > 0

    def familiar(self, rows: Matrix) -> Iterator[int]:
        """The positions of the first rows that are possible. Novelty is slow to measure."""
        ordered = np.flatnonzero(self.candidates.constraints.kept(rows, self.row))
        for start, stop in zip((0, *CHECKS), CHECKS, strict=False):
            if len(some := ordered[start:stop]):
                novelty = self.candidates.model.novelty_of(self.candidates.related(rows[some]))
                yield from some[novelty <= self.limit].tolist()

    def best(self, ranked: Matrix) -> Matrix:
        """The first familiar rows that differ in their columns, and the first row of all."""
        changed, kept = self.changed(ranked), {b"": 0}
        for i in self.familiar(ranked):
            kept.setdefault(changed[i].tobytes(), i)
            if len(kept) > BEAM:
                break
        return ranked[sorted(set(kept.values()))]

    def finish(self, rows: Matrix) -> Matrix | None:
        """The first of these that is familiar and, once shortened, at the goal."""
        for _, i in zip(range(BEAM), self.familiar(rows), strict=False):
            options = np.stack([self.shortened(rows[i]), rows[i]])
            if (valid := self.goal.lead(self.outputs(options)) > MARGIN).any():
                return options[valid.argmax()]
        return None

    def shortened(self, row: Matrix) -> Matrix:
        while (changed := np.flatnonzero(self.changed(row[None])[0])).size > 1:
            undone = np.where(self.candidates.masks[changed], self.row, row)
            leads = self.goal.lead(self.outputs(undone))
            undone = undone[np.argsort(-leads)[: (leads > MARGIN).sum()]]
            if (i := next(self.familiar(undone), None)) is None:
                break
            row = undone[i]
        for j in changed.tolist():
            if isinstance(column := self.candidates.columns[j], OrderedColumn):
                row = self.scanned(row, column, self.candidates.parts[j])
        return row

    def scanned(self, row: Matrix, column: OrderedColumn, part: slice) -> Matrix:
        """With one number as near to the original as the goal allows."""
        near = float(self.row[part.start])
        for _ in range(2):
            far = float(row[part.start])
            values = column.between(np.linspace(near, far, STEPS + 1))
            values = values[column.proposable(values, self.candidates.ends[:, part])]
            rows = np.tile(row, (len(values), 1))
            rows[:, part] = values if near < far else values[::-1]
            passed = np.flatnonzero(self.goal.past(self.outputs(rows)) > MARGIN)
            if (i := next(self.familiar(rows[passed]), None)) is None:
                break
            row, near = rows[passed[i]], float(rows[max(passed[i] - 1, 0), part.start])
            if len(values) < STEPS // 2:  # The scan met every value that there is.
                break
        return row

    def borrowed(self) -> Matrix:
        """The row with each training row's values, where those are allowed and real."""
        rows, donors = np.tile(self.row, (len(self.candidates.rows), 1)), self.candidates.rows
        for column, part in zip(self.candidates.columns, self.candidates.parts, strict=True):
            values = column.nearest(donors[:, part])
            real = column.proposable(values, self.candidates.ends[:, part])
            real &= (donors[:, part] != self.row[part]).any(1)
            rows[real, part] = values[real]
        return rows
