"""The values that a counterfactual may give to each column, and what moving there costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.columns.base import UsedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.contributions import column_terms
from rbflow.inspection.counterfactuals.constraints import Constraints
from rbflow.inspection.reference import evenly, reference_rows, table_encoder
from rbflow.model.fitted import Model
from rbflow.nn.base import Additive
from rbflow.nn.shapley import BLOCK

DONORS = 2000  # Training rows whose values may be borrowed.

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Candidates:
    """For the `columns` that may vary. Values are given as features."""

    model: Model
    columns: list[UsedColumn]

    @property
    def ends(self) -> Matrix:
        return self.model.summary.feature_range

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
    def constraints(self) -> Constraints:
        rows = self.rows if self.model.has_examples else self.rows[:0]  # Centers are too few.
        return Constraints.of(table_encoder(self.model, "Counterfactuals"), rows)

    @cached_property
    def table(self) -> tuple[Matrix, NDArray[np.bool_]]:
        """Rows, of which the i-th has each column's i-th value, and which columns have so many."""
        pairs = zip(self.columns, self.parts, strict=True)
        found = [
            column.candidates(self.rows[:, part], self.ends[:, part]) for column, part in pairs
        ]
        counts = np.array(list(map(len, found)))
        rows = np.zeros((max(counts.max(), 1), self.masks.shape[1]), np.float32)
        for part, values in zip(self.parts, found, strict=True):
            rows[: len(values), part] = values
        return rows, np.arange(len(rows))[:, None] < counts

    @cached_property
    def form(self) -> Additive:
        return self.model.network.additive(quick=True)

    @cached_property
    def terms(self) -> Tensor:
        return column_terms(self.model, self.form)(self.table[0])[:, self.positions]

    @cached_property
    def positions(self) -> list[int]:
        """Of the columns, among all that the model uses."""
        at = {name: j for j, name in enumerate(self.model.encoder.groups)}
        return [at[column.name] for column in self.columns]

    @cached_property
    def units(self) -> NDArray:
        """A move by one standard deviation costs 1, as does another category."""
        spreads = np.maximum(self.rows.std(0), np.ptp(self.ends, 0) / 20)
        units = 1 / np.where(spreads > 0, spreads, 1)
        for column, part in zip(self.columns, self.parts, strict=True):
            units[part][np.setdiff1d(np.arange(column.width), column.amounts)] = 0.5
        return units

    def lengths(self, offsets: Matrix) -> Matrix:
        """(rows, columns): how far each column has moved."""
        starts = [part.start for part in self.model.encoder.groups.values()]
        return np.add.reduceat(np.abs(offsets) * self.units, starts, 1)[:, self.positions]

    def related(self, rows: Matrix) -> Matrix:
        """As the model must get them. The search leaves out what one column does to another."""
        return table_encoder(self.model, "Counterfactuals").related(rows)

    def made(self, rows: Matrix, row: NDArray, value: NDArray, column: NDArray) -> Matrix:
        """Some `row` of the rows, with one `column` at one `value`."""
        return np.where(self.masks[column], self.table[0][value], rows[row])

    def outputs(self, rows: Matrix, row: NDArray, value: NDArray, column: NDArray) -> Array:
        """For the rows that `made` gives. Where it can be, only the column's term is redone."""
        if table_encoder(self.model, "Counterfactuals").followers:
            return self.model.outputs(self.related(self.made(rows, row, value, column)))
        own = column_terms(self.model, self.form)(rows)
        rest = own.sum(1, keepdim=True) - own[:, self.positions]
        blocks = self.model.tensor(np.stack([row, value, column])).split(BLOCK, 1)
        found = [self.form.head(rest[i, j] + self.terms[k, j]) for i, k, j in blocks]
        return torch.cat(found).double().cpu().numpy()
