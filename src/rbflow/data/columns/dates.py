"""Columns of dates, with or without a time, as days since 1970."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.base import Column
from rbflow.data.columns.quantities import QuantityColumn
from rbflow.data.columns.raw import RawColumn, as_texts
from rbflow.data.features import Matrix
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import read_dates

EXCEL_1970 = 25_569  # Excel's serial number of 1970-01-01.
SERIAL_REACH = 25 * 365  # A number that would lie more days from training's dates is no date.


class DateColumn(QuantityColumn):
    role = "date"
    directions = ("earlier", "later")
    parse = staticmethod(read_dates)

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        return cls.of(raw) if raw.has_type("M") or raw.mostly(cells.looks_like_date) else None

    @property
    def notes(self) -> list[str]:
        return ["as days since 1970", *super().notes]

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        """A spreadsheet gives a date as its serial number, once the cell has lost its format."""
        if column.dtype.kind == "M":
            return super().read(column, spelling)
        text = pd.Series(as_texts(column, spelling), dtype="string")
        serials = text.where(text.str.fullmatch(r"\d{5}([.,]\d+)?")).str.replace(",", ".")
        days = serials.astype("Float64").to_numpy(np.float64, na_value=np.nan) - EXCEL_1970
        spread = np.ptp(self.scale.invert(np.array([-2.0, 2.0])))
        serial = np.abs(days - self.median) < spread + SERIAL_REACH
        return np.where(serial, days, super().read(column.mask(serial), spelling))

    def _rounded(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        days = numbers if self.decimals is None else numbers.round(self.decimals)
        return np.round(days * 86_400) / 86_400

    def decode(self, features: Matrix) -> NDArray[Any]:
        return cells.from_days(self.cells_of(features))

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        moments = pd.DatetimeIndex(self.decode(features))
        if zone := getattr(own.dtype, "tz", None):
            moments = moments.tz_localize("UTC").tz_convert(zone)
        if not len(own) or isinstance(own.iloc[0], pd.Timestamp):
            return list(moments)
        if own.dtype.kind in "fiu":
            return list(self.cells_of(features) + EXCEL_1970)
        return list(moments.astype(str) if isinstance(own.iloc[0], str) else moments.date)
