"""The segments of some rows, by one or two columns, in which a model errs clearly more."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from scipy.stats import hypergeom, rankdata

from rbflow.data.uncertainty import (
    Array,
    StandardError,
    Units,
    correlation,
    degrees_of_freedom,
    unit_sums,
)
from rbflow.inspection.bins import MISSING, OTHER, Bins, binned
from rbflow.inspection.display.charts import Bars
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import shorten
from rbflow.inspection.groups.intervals import among, rate, size
from rbflow.inspection.groups.scores import Scores, metric_name, places, predictions
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model

FALSE_ALARMS = 0.05
RANGES = 10
SEGMENTS = 5
LEAST_ROWS = 20
LEAST_RATIO = 1.25  # Of a segment's error to that of the other rows.
LEADING = 100  # The conditions that are paired with every other one.
SEARCHED_ROWS = 50_000
NONE_FOUND = "No segment has more error than the rest, beyond what chance would give."

Mask = NDArray[np.bool_]


class WeakSegments(Scores):
    question = "weak_segments"

    @property
    def sentence(self) -> str:
        """Of the first, or nothing."""
        if not (row := next(self.table.itertuples(), None)):
            return ""
        how, where = "wrong on" if self.places is None else "off by", shorten(row.segment, 120)
        score, rest = self.written(row.score), self.written(row.rest)
        return f"Where {where}, it is {how} {score}, against {rest} elsewhere."

    def text(self) -> list[str | Table]:
        if not (found := list(self.table.itertuples())):
            return [NONE_FOUND]
        header = "weakest segments", "rows", f"{metric_name(found[0])} (95% interval)", "the rest"
        rows = [(r.segment, f"{r.rows:,}", self.interval(r), self.written(r.rest)) for r in found]
        return [Table(header, rows)]

    def chart(self) -> Bars:
        found = list(self.table.itertuples())
        bars = [self.bar(row.segment, row, f", others {self.written(row.rest)}") for row in found]
        label = f"{metric_name(found[0])}, with 95% intervals" if found else ""
        return Bars("Where the model is weakest", label, bars, NONE_FOUND * (not found))


class Condition(NamedTuple):
    """The rows whose bin lies from `first` to `last`."""

    text: str
    codes: NDArray[np.int8]
    first: int
    last: int

    def holds(self, rows: Any = slice(None)) -> Mask:
        return (self.first <= self.codes[rows]) & (self.codes[rows] <= self.last)


def weak_segments(
    model: Model, outputs: Array, y: NDArray, table: pd.DataFrame, units: Units = None
) -> WeakSegments:
    """Up to five segments with clearly more error than the `rest`, the clearest first.

    Each is tested among the rows that no earlier one holds, and all its figures are of those rows:
    `rows` inside it and `rest_rows` outside. The `metric` is "error_rate" or "mae". The `p_value`
    is corrected for all segments that could have been named.
    """
    predicted, y = predictions(model, outputs, y, table)
    numbers = not model.task.has_classes
    losses = np.abs(predicted - y) if numbers else (predicted != y).astype(float)
    conditions = [
        condition
        for name, column in table.items()
        for condition in _conditions(str(name), binned(model, column, RANGES))
    ]
    left = np.arange(len(y))
    found: list[tuple[Any, ...]] = []
    while conditions and len(found) < SEGMENTS and len(left) >= 2 * LEAST_ROWS:
        searched = evenly(left, SEARCHED_ROWS)
        holds = np.array([condition.holds(searched) for condition in conditions])
        weakest = _weakest(holds, losses[searched], numbers, among(units, searched))
        if not (chosen := [conditions[i] for i in weakest]):
            break
        inside, own = np.all([condition.holds(left) for condition in chosen], 0), losses[left]
        p_value = _p_value(inside, own, numbers, among(units, left))
        p_value *= _trials(len(chosen), len(conditions))
        if p_value >= FALSE_ALARMS:
            break
        text = " and ".join(condition.text for condition in chosen)
        text += ", among the rows not listed above" if found else ""
        count, *score = (size if numbers else rate)(own[inside], among(units, left[inside]))
        metric, left = "mae" if numbers else "error_rate", left[~inside]
        found.append((text, count, metric, *score, losses[left].mean(), p_value, len(left)))
    header = ["segment", "rows", "metric", "score", "low", "high", "rest", "p_value", "rest_rows"]
    return WeakSegments(pd.DataFrame(found, columns=header), places(model))


def _conditions(name: str, bins: Bins) -> Iterator[Condition]:
    last = len(bins.ends) - 1
    for cut in range(last):
        (lowest, top), (bottom, highest) = bins.ends[cut : cut + 2]
        low = top if cut == 0 and lowest == top else f"at most {top}"
        high = bottom if cut + 1 == last and bottom == highest else f"at least {bottom}"
        yield Condition(f"{name} is {low}", bins.codes, 0, cut)
        yield Condition(f"{name} is {high}", bins.codes, cut + 1, last)
    for code, value in list(enumerate(bins.names))[last + 1 :] if len(bins.names) > 1 else ():
        words = {MISSING: "missing", OTHER: "a rare value"}.get(value, value)
        yield Condition(f"{name} is {words}", bins.codes, code, code)


def _trials(parts: int, conditions: int) -> int:
    """Bonferroni's factor. Half of the false alarms go to single conditions, and half to pairs."""
    return 2 * conditions if parts == 1 else conditions**2


def _weakest(holds: Mask, losses: Array, numbers: bool, units: Units) -> list[int]:
    """One or two of the conditions (conditions, rows), or none if no segment has enough error.

    A pair must be worse than each of its halves.
    """
    count, n = holds.shape
    ranks, shares = rankdata(losses) - (n + 1) / 2, losses / (losses.sum() or 1)
    terms = np.array([np.ones(n), ranks, shares], np.float32)[:, None]

    def z_scores(some: Mask, ratio: float = LEAST_RATIO) -> Array:
        """Up to a factor, of the rank sums of each of `some` with each condition."""
        sizes, sums, errors = totals = np.zeros((3, len(some), count))
        for start in range(0, n, 2048):
            a, b, c = (m[..., start : start + 2048] for m in (some, holds, terms))
            totals += a * c @ b.T.astype(np.float32)
        enough = (sizes >= LEAST_ROWS) & (n - sizes >= LEAST_ROWS)
        enough &= errors * (n - sizes) >= ratio * (1 - errors) * sizes
        return np.where(enough, sums / np.sqrt(sizes * (n - sizes) + 1), -np.inf)

    def p_value(inside: Any, rows: Any = slice(None)) -> float:
        return _p_value(inside[rows], losses[rows], numbers, among(units, rows))

    singles = z_scores(every := np.ones((1, n), bool))[0]
    options = [[i] for i in np.argsort(-singles, kind="stable")[:5].tolist() if singles[i] > 0]
    leading = np.argsort(-z_scores(every, 0)[0], kind="stable")
    pairs = z_scores(holds[leading[:LEADING]])
    for flat in np.argsort(-pairs, None, "stable")[:10].tolist():
        i, j = int(leading[flat // count]), flat % count
        beyond_halves = max(p_value(holds[i], holds[j]), p_value(holds[j], holds[i]))
        if pairs.flat[flat] > 0 and beyond_halves * count < FALSE_ALARMS:
            options.append(sorted([i, j]))
    # Where p-values underflow to 0, a pair that passed is the better.
    return min(
        options,
        key=lambda some: (_trials(len(some), count) * p_value(holds[some].all(0)), -len(some)),
        default=[],
    )


def _p_value(inside: Mask, losses: Array, numbers: bool, units: Units) -> float:
    """That the losses inside are no larger: Wilcoxon's rank sum test, or Fisher's exact one."""
    n, k = len(inside), int(inside.sum())
    if k in (0, n) or not np.ptp(losses):
        return 1.0
    ranks = rankdata(losses) - (n + 1) / 2
    if numbers:
        found = ndtr(-ranks[inside].sum() / (ranks.std() * np.sqrt(k * (n - k) / (n - 1))))
    else:
        found = hypergeom.sf(int(losses[inside].sum()) - 1, n, int(losses.sum()), k)
    return float(found) if units is None else _counting_units(float(found), inside, ranks, units)


def _counting_units(p_value: float, inside: Mask, ranks: Array, units: NDArray) -> float:
    """The more cautious of two corrections.

    The first takes any two rows of a unit to be equally alike (Moulton, 1986), which holds up where
    a segment has few units. The jackknife assumes no such thing, which suits stretches of time.
    """
    weights, alike = (
        np.where(inside, 1 / inside.sum(), -1 / (~inside).sum()),
        correlation(ranks, units),
    )
    inflation = 1 - alike + alike * np.square(unit_sums(weights, units)).sum() / (weights @ weights)
    widened = float(ndtr(ndtri(p_value) / max(inflation, 1) ** 0.5))
    moves = np.zeros(units.max() + 1)  # Of the difference, as each unit is left out.
    for side, sign in (inside, 1), (~inside, -1):
        others = side.sum() - np.bincount(units, side)
        if not others.all():  # One unit is the whole side.
            return 1.0
        moves += sign * np.bincount(units, side * (ranks - ranks[side].mean())) / others
    error = StandardError(float(np.linalg.norm(moves)), degrees_of_freedom(weights, units, alike))
    return max(widened, error.tail(weights @ ranks))
