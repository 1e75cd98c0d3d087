"""The column that multiplies a prediction, such as the years for which a policy ran."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import Column, Node
from rbflow.data.columns.quantities import QuantityColumn, refusing
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.scaling import Scale
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import LARGEST_VALUE, read_numbers
from rbflow.errors import RBFlowError, setting


class ExposureColumn(QuantityColumn):
    """Its feature is the exposure over that of the average training row."""

    role = "exposure"
    bounded, constrainable, movable = True, False, False
    parse = staticmethod(read_numbers)
    onnx_input, onnx_usage = "exposure", "0 or more, and never missing"

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        if raw.override != "exposure":
            return None
        remedy = f"An exposure is a number. Correct the cell, or {setting('train.exposure')}."
        numbers = read_numbers(raw.cells, raw.spelling, "", remedy)
        return cls.fit(raw, _checked(raw.cells, numbers), "")

    @classmethod
    def fit(cls, raw: RawColumn, numbers: NDArray[np.float64], unit: str) -> Self:
        scale = Scale(0.0, float(numbers.mean()) or 1.0)
        return replace(super().fit(raw, numbers, unit), scale=scale)

    @property
    def detail(self) -> str:
        return "multiplies the prediction"

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        return _checked(column, super().read(column, spelling))

    def decode(self, features: NDArray[np.float32]) -> NDArray[Any]:
        return self.cells_of(features)

    def entered(self, features: NDArray[np.float32], own: pd.Series, spelling: Spelling) -> list:
        return list(self.cells_of(features).tolist())

    @classmethod
    def graph(
        cls, columns: Sequence[Self], spelling: Spelling, node: Node, cells: str
    ) -> list[str]:
        good = node("And", node("GreaterOrEqual", cells, 0.0), node("Less", cells, LARGEST_VALUE))
        fault = "An exposure is missing, negative or infinite. Correct it."
        scaled = node("Div", refusing(node, cells, node("Not", good), fault), columns[0].scale.std)
        return [node("Cast", scaled, to="FLOAT"), *[node("Not", good)] * 2]


def _checked(column: pd.Series, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    if (bad := ~(numbers >= 0)).any():
        what = "missing" if np.isnan(found := numbers[bad][0]) else f"{found:.10g}"
        raise RBFlowError(
            f"The exposure {str(column.name)!r} is {what} in row {column.index[bad][0]}"
            + f", one of {bad.sum():,} such rows" * int(bad.sum() > 1)
            + f". Give every row an exposure of 0 or more, or change {setting('train.exposure')}."
        )
    return numbers
