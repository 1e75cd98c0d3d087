"""Columns of dates, with or without a time, as days since 1970 on the clock that they show.

Beside its position, a date has its cycles, and the time since an earlier column of dates.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.base import Column, Learned, Node, Part
from rbflow.data.columns.cycles import CYCLES, DAYS, MONTHS, clock, telling_cycles
from rbflow.data.columns.lesson import Lesson
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.columns.quantities import QuantityColumn
from rbflow.data.columns.raw import COMPACT_DATE, RawColumn, as_texts
from rbflow.data.columns.remarks import Remark
from rbflow.data.features import Matrix
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import read_dates
from rbflow.data.tables.zones import zone_of

EXCEL_1970 = 25_569  # Excel's serial number of 1970-01-01.
SERIAL_REACH = 25 * 365  # A number that would lie more days from training's dates is no date.
_ZONE_ROWS = 500
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")


@dataclass(frozen=True)
class DateColumn(QuantityColumn):
    """`zone` is the one that all of training's times were in, if any, as `zones.local` takes it.

    `gap` encodes the days since the `partner`, and is named after that.
    """

    zone: str = ""
    step: int = 1  # The seconds of which every time is a multiple.
    cycles: Sequence[str] = ()
    gap: QuantityColumn | None = None

    role = "date"
    constrainable = False
    directions = ("earlier", "later")
    parse = staticmethod(read_dates)

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        if raw.compact_dates:
            raw = replace(raw, cells=_spelled_out(raw.cells, raw.texts))
        if not (raw.has_type("M") or raw.mostly(cells.looks_like_date)):
            return None
        if not isinstance(found := cls.of(raw), cls):
            return found
        some = raw.cells.iloc[:: 1 + len(raw.cells) // _ZONE_ROWS]
        utc, written = (read_dates(some, raw.spelling, zone) for zone in ("UTC", ""))
        return replace(found, zone=zone_of(utc, written))

    @classmethod
    def fit(cls, raw: RawColumn, numbers: NDArray[np.float64], unit: str) -> Self:
        seconds = (numbers[~np.isnan(numbers)] * 86_400).round().astype(np.int64)
        step = next(step for step in (3600, 60, 1) if not (seconds % step).any())
        return replace(super().fit(raw, numbers, unit), step=step)

    def refit(self, raw: RawColumn) -> Self:
        return replace(super().refit(raw), zone=self.zone)

    @classmethod
    def learn(cls, column: Column, lesson: Lesson) -> Learned | None:
        if not isinstance(column, cls) or column.parts[1:]:
            return None
        days = lesson.cells[column.name].to_numpy()
        learned = replace(column, cycles=telling_cycles(days, lesson), gap=column._gap(lesson))
        if not learned.parts[1:]:
            return None
        learned.encode(days, features := np.zeros((len(days), learned.width), np.float32))
        if learned.partner:
            learned.relate(days, lesson.cells[learned.partner].to_numpy(), features)
        return Learned(learned, features)

    def _gap(self, lesson: Lesson) -> QuantityColumn | None:
        """From the column of dates before it that it follows most closely."""
        dates = [other.name for other in lesson.columns if isinstance(other, DateColumn)]
        gaps = lesson.cells[dates[: dates.index(self.name)]].rsub(lesson.cells[self.name], axis=0)
        spreads = gaps.std()[(gaps.std() > 1e-6) & (gaps.count() >= 0.1 * len(gaps))]
        if spreads.empty:
            return None
        days = gaps[spreads.idxmin()].round(8)
        return NumberColumn.fit(RawColumn(days, Spelling(), "auto", "keep"), days.to_numpy(), "")

    def anonymous(self) -> Self:
        return replace(super().anonymous(), gap=self.gap and self.gap.anonymous())

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        gap = fields.pop("gap")
        return replace(super().from_dict(fields), gap=gap and NumberColumn.from_dict(dict(gap)))

    @cached_property
    def parts(self) -> list[Part]:
        titled: dict[str, Any] = {name: CYCLES[name] for name in self.cycles}
        titled |= {f"days since {self.partner}": self.gap} if self.gap else {}
        plain = replace(self, cycles=(), gap=None) if titled else self
        found = [Part("", plain, slice(0, super().width))]
        for title, column in titled.items():
            start = found[-1].features.stop
            found.append(Part(title, column, slice(start, start + column.width)))
        return found

    @property
    def width(self) -> int:
        return self.parts[-1].features.stop

    @property
    def amounts(self) -> list[int]:
        return [0, *(at.start + j for _, part, at in self.parts[1:] for j in part.amounts)]

    @property
    def calendar(self) -> list[int]:
        return [0, *(part.features.start for part in self.parts if part.title == "season")]

    @property
    def native(self) -> list[tuple[int, int, bool]]:
        inputs = ((at.start, one) for _, part, at in self.parts[1:] for one in part.native)
        further = [(at + start, at + stop, hot) for at, (start, stop, hot) in inputs]
        return [(0, super().width, False), *further]

    @property
    def partner(self) -> str | None:
        return self.gap.name if self.gap else None

    @property
    def notes(self) -> list[str]:
        titles = ", ".join(part.title for part in self.parts[1:])
        return [f"with its {titles}" if titles else "as days since 1970", *super().notes]

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        """A spreadsheet gives a date as its serial number, once the cell has lost its format."""
        if column.dtype.kind == "M":
            return read_dates(column, spelling, self.zone)
        column = _spelled_out(column, given := as_texts(column, spelling))
        texts = (text if _SERIAL.fullmatch(text) else "nan" for text in given)
        days = np.array([text.replace(",", ".") for text in texts], np.float64) - EXCEL_1970
        spread = np.ptp(self.scale.invert(np.array([-2.0, 2.0])))
        serial = np.abs(days - self.median) < spread + SERIAL_REACH
        dates = column.mask(serial) if serial.any() else column
        return np.where(serial, days, read_dates(dates, spelling, self.zone))

    def encode(self, cells: NDArray[np.float64], out: Matrix) -> tuple[Mask, Mask]:
        for _, cycle, at in self.parts[1 : 1 + len(self.cycles)]:
            cycle.encode(cells, out[:, at])
        return super().encode(cells, out[:, self.parts[0].features])

    def relate(self, cells: NDArray[Any], others: NDArray[Any], out: Matrix) -> None:
        _, gap, at = self.parts[-1]
        gap.encode((cells - others).round(8), out[:, at])

    def parts_graph(self, node: Node, cells: str, names: list[str]) -> list[str]:
        days = node("Gather", cells, [names.index(self.name)], axis=1)
        cycles = (CYCLES[name].nodes(node, days) for name in self.cycles)
        found = [node("Where", node("IsNaN", days), 0.0, cycle) for cycle in cycles]
        found = [node("Cast", cycle, to="FLOAT") for cycle in found]
        if self.gap:
            gap = node("Sub", days, node("Gather", cells, [names.index(self.gap.name)], axis=1))
            found.append(self.gap.graph([self.gap], Spelling(), node, gap)[0])
        return found

    def _rounded(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        days = numbers if self.decimals is None else numbers.round(self.decimals)
        return np.round(days * 86_400 / self.step) * self.step / 86_400

    def decode(self, features: Matrix) -> NDArray[Any]:
        return cells.from_days(self.cells_of(features))

    def shown(self, own: NDArray[np.float64], features: Matrix) -> NDArray[Any]:
        return cells.from_days(own)

    def remark(self, given: Any, cell: Any, slopes: Matrix, effect: float) -> Remark | None:
        if np.isnan(cell) or not self.cycles:
            return None
        day = pd.Timestamp(cells.from_days(np.array([cell]))[0])
        time = [clock(cell)] * ("time of day" in self.cycles)
        written = f"{day.day} {MONTHS[day.month - 1]} {day.year}"
        return Remark(f"is {', '.join([DAYS[day.weekday()], *time, written])}")

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        moments = pd.DatetimeIndex(self.decode(features))
        if zone := getattr(own.dtype, "tz", None):
            clock = self.zone if self.zone and "UTC" in (self.zone, str(zone)) else zone
            moments = moments.tz_localize(clock, True, "shift_forward").tz_convert(zone)
        if not len(own) or isinstance(own.iloc[0], pd.Timestamp):
            return list(moments)
        if own.dtype.kind in "fiu" and COMPACT_DATE.fullmatch(cells.as_text(own.iloc[0])):
            return list(moments.strftime("%Y%m%d").astype(int))
        if own.dtype.kind in "fiu":
            return list(self.cells_of(features) + EXCEL_1970)
        return list(moments.astype(str) if isinstance(own.iloc[0], str) else moments.date)


def _spelled_out(column: pd.Series, texts: NDArray[Any]) -> pd.Series:
    """With 20240131 as 2024-01-31."""
    found = [COMPACT_DATE.fullmatch(text) if len(text) == 8 else None for text in texts]
    if not any(found):
        return column
    dashed = [
        "-".join(one.groups()) if one else text for one, text in zip(found, texts, strict=True)
    ]
    return pd.Series(dashed, column.index, object, column.name)
