"""Reason codes: the columns that count most toward the adverse answer, for any number of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError, check_count
from rbflow.inspection.adverse import AdverseAmounts
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import MAX_BARS, Bar, Bars
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count
from rbflow.inspection.quantities import code_of_interest, quantity_name
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model

MOST = 100  # Reasons that may be asked of a model with fewer columns.


@dataclass(frozen=True, eq=False)
class Reasons(FrameAnswer):
    """reason_1, value_1, amount_1 and so on, in the `unit`. A number's have no `label`."""

    unit: str
    label: Any

    question = "reasons"

    def text(self) -> list[str | Table]:
        chart = self.chart()
        rows = [(bar.name, bar.text, bar.value) for bar in chart.bars]
        return [f"{chart.title}.", Table(["column", chart.label, ""], rows)]

    def chart(self) -> Bars:
        counts = self.table["reason_1"].value_counts()[:MAX_BARS]
        bars = [Bar(str(name), rows, f"{rows:,}") for name, rows in counts.items()]
        title = f"What most raises {self.unit} in {count(len(self.table), 'row')}"
        return Bars(title, "rows with this first reason", bars)


class ReasonFinder:
    """Keeps what all rows share. The reasons speak of the `label`, or the class of interest."""

    def __init__(self, model: Model, label: Any = None) -> None:
        self.model, self.encoder = model, table_encoder(model, "Reasons")
        code = code_of_interest(model) if label is None else model.task.code(label)
        self.label = model.classes.tolist()[code] if model.task.has_classes else None
        self.unit, self._amounts = quantity_name(model, code), AdverseAmounts(model, code)

    def reasons(self, X: Any, top: int = 4, features: Matrix | None = None) -> Reasons:
        """`features` are those of X, if the caller has them."""
        check_count("The number of reasons", top)
        names = np.array(list(self.encoder.groups), object)
        if top > max(MOST, len(names)):
            raise RBFlowError(
                f"The model uses {count(len(names), 'column')}, so it cannot give {top:,} reasons. "
                "Ask for fewer."
            )
        features = self.model.encode(X).features if features is None else features
        amounts, cells = self._amounts(features), self._cells(X, features)
        amounts[:, names == self.encoder.exposure] = 0  # Its effect is given, and not learned.
        rows, table = np.arange(len(amounts)), {}
        for rank in range(1, top + 1):
            best = amounts.argmax(1)
            given = amounts[rows, best] > 0
            for name, found in ("reason", names[best]), ("value", cells[rows, best]):
                table[f"{name}_{rank}"] = pd.Series(np.where(given, found, None), dtype=object)
            table[f"amount_{rank}"] = pd.Series(amounts[rows, best]).where(given)
            amounts[rows, best] = 0
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(rows))
        return Reasons(pd.DataFrame(table).set_axis(index), self.unit, self.label)

    def _cells(self, X: Any, features: Matrix) -> NDArray[np.object_]:
        """(rows, used columns), as they were given. An image is named."""
        given, cells = self.encoder.select(X), []
        for column, part in zip(self.encoder.used, self.encoder.groups.values(), strict=True):
            own = given[column.name]
            if column.names_files:
                read = column.read(own, self.encoder.spelling)
                own = pd.Series(column.shown(read, features[:, part]))
            cells.append(np.where(own.isna(), None, own.to_numpy(object)))
        return np.column_stack(cells)
