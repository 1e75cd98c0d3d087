"""Columns of durations and times of day, as seconds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import Column
from rbflow.data.columns.quantities import QuantityColumn
from rbflow.data.columns.raw import MANY_VALUES, RawColumn
from rbflow.data.features import Matrix
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.durations import as_clock, duration_unit, looks_like_duration
from rbflow.data.tables.values import read_durations


class DurationColumn(QuantityColumn):
    role = "duration"
    parse = staticmethod(read_durations)

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        if raw.has_type("m"):
            return cls.of(raw)
        if (text := raw.values) is None:
            return None
        if len(text) <= MANY_VALUES:  # A few values such as 3:15 or 5m may be anything.
            return cls.of(raw) if cells.matches(text, r"^\d+:[0-5]\d:[0-5]\d$").all() else None
        return cls.of(raw, duration_unit(text)) if raw.mostly(looks_like_duration) else None

    @property
    def notes(self) -> list[str]:
        return ["as seconds", *super().notes]

    def decode(self, features: Matrix) -> NDArray[Any]:
        return np.array([as_clock(value) for value in self.cells_of(features).tolist()], object)

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        if own.dtype.kind == "m":
            return list(pd.to_timedelta(self.cells_of(features), "s"))
        return list(self.decode(features))
