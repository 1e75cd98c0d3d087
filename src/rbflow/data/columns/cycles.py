"""The parts of a date that recur: its time of day, its weekday and its season."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.base import Node, OrderedColumn
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.lesson import Lesson
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.spellings import Vocabulary
from rbflow.data.features import Matrix

ENOUGH_ROWS, SOME_SIGN = 1000, 1.5  # The latter in standard errors.
YEAR = 365.2425
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August", "September"]
MONTHS += ["October", "November", "December"]
_THURSDAY = 3  # The weekday of 1970-01-01.
_SPREAD = 12**0.5  # It gives an even spread over the period a standard deviation of one.
_SLACK = 1e-8  # Days. Rounding must not take a midnight back to the day before.


def clock(days: float) -> str:
    hour, minute = divmod(round(days * 1440) % 1440, 60)
    return f"{(hour - 1) % 12 + 1}{f':{minute:02}' * bool(minute)} {'am' if hour < 12 else 'pm'}"


def day_of_year(days: float) -> str:
    day = date(1970, 1, 1) + timedelta(min(round(days), 364))
    return f"{day.day} {MONTHS[day.month - 1]}"


@dataclass(frozen=True)
class Cycle(OrderedColumn):
    """How far into its `period` a date is. Its cells are days since 1970."""

    period: float
    written: Callable[[float], str]
    stops: Sequence[float]

    role, width, detail, directions = "cycle", 1, "", ("earlier", "later")

    @classmethod
    def take(cls, raw: RawColumn) -> None:
        """It is only ever a part of a date."""

    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        missing = np.isnan(cells)
        out[:, 0] = np.where(missing, 0, _SPREAD * ((cells + _SLACK) / self.period % 1 - 0.5))
        return missing, np.zeros_like(missing)

    def nodes(self, node: Node, days: str) -> str:
        turns = node("Div", node("Add", days, _SLACK), float(self.period))
        return node("Mul", node("Sub", node("Sub", turns, node("Floor", turns)), 0.5), _SPREAD)

    def numbers(self, positions: NDArray[Any]) -> NDArray[np.float64]:
        return (np.asarray(positions, np.float64) / _SPREAD + 0.5).clip(0, 1) * self.period

    def at(self, positions: NDArray[Any]) -> Matrix:
        return np.asarray(positions, np.float32)[:, None]

    def decode(self, features: Matrix) -> NDArray[Any]:
        return np.array(list(map(self.written, self.numbers(features[:, 0]).tolist())), object)

    def grid(self, rows: Matrix, ends: Matrix, sampled: bool) -> Matrix:
        """The `stops`, which are about evenly spaced, as a chart draws them."""
        even = _SPREAD * (np.array(self.stops) / self.period - 0.5)
        inside = (ends[0, 0] - _SPREAD / 24 + 1e-4 < even) & (even <= ends[1, 0] + 1e-4)
        return self.at(even[inside])


@dataclass(frozen=True)
class Weekday(CategoryColumn):
    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        out[:] = (np.floor(cells + _SLACK)[:, None] + _THURSDAY) % 7 == np.arange(7)
        return np.isnan(cells), np.zeros(len(cells), bool)

    def nodes(self, node: Node, days: str) -> str:
        whole = node("Cast", node("Floor", node("Add", days, _SLACK)), to="INT64")
        weekday = node("Mod", node("Add", whole, _THURSDAY), 7)
        return node("Cast", node("Equal", weekday, np.arange(7)), to="DOUBLE")


_HALF_MONTHS = [(date(1970, m, d) - date(1970, 1, 1)).days for m in range(1, 13) for d in (1, 16)]
CYCLES: dict[str, Cycle | Weekday] = {
    "time of day": Cycle("time of day", 1, clock, [hour / 24 for hour in range(24)]),
    "weekday": Weekday("weekday", DAYS, 0, Vocabulary({}, [], [])),
    "season": Cycle("season", YEAR, day_of_year, _HALF_MONTHS),
}


def telling_cycles(days: NDArray[np.float64], lesson: Lesson) -> list[str]:
    """Those that the dates vary in and go through more than once.

    In a short table a useless one does harm, so there each must show some sign of use.
    """
    if not len(known := days[~np.isnan(days)] + _SLACK):
        return []
    hours, weekdays = (days + _SLACK) % 1 * 24, (days + _SLACK) // 1 % 7
    tests = {
        "time of day": (1, np.ptp(known % 1) > 1 / 1440, [hours // 3, hours // 1]),
        "weekday": (7, np.ptp(known // 1 % 7) > 0, [weekdays]),
        "season": (YEAR, np.ptp((known + 2) % YEAR) > 7, [days % YEAR // (YEAR / 12)]),
    }
    weekend = np.isin((weekdays + _THURSDAY) % 7, (5, 6))

    def tells(name: str, bins: list[NDArray[np.float64]]) -> bool:
        together = [hours // 4 * 2 + weekend] * (name != "season")
        found = (lesson.by_value(some, lesson.unexplained)[0] for some in bins + together)
        return len(days) >= ENOUGH_ROWS or max(found) > SOME_SIGN

    return [
        name
        for name, (period, varies, bins) in tests.items()
        if varies and np.ptp(known) > period and tells(name, bins)
    ]
