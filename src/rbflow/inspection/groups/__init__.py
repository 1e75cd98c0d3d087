"""Who a model is worse for: scores for each value of some columns, and its weakest segments."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit
from scipy.stats import hypergeom, rankdata

from rbflow.errors import RBFlowError
from rbflow.inspection.bins import MISSING, OTHER, Bins, binned
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model
from rbflow.tasks.regression import Regression

COVERAGE = 0.95
FALSE_ALARMS = 0.05
GROUP_RANGES, SEGMENT_RANGES = 5, 10
SEGMENTS = 5
LEAST_ROWS = 20
LEAST_RATIO = 1.25  # Of a segment's error to that of the other rows.
LEADING = 100  # The conditions that are paired with every other one.
SEARCHED_ROWS = 50_000

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


def group_scores(model: Model, outputs: Array, y: NDArray, groups: pd.DataFrame) -> pd.DataFrame:
    """One row for each column, value, metric and class, with a 95% interval from low to high.

    `rows` is the group's size, `count` the rows that the score is taken over, and `overall` the
    same score of all rows. A score that is taken over no rows is NaN.
    """
    predicted, y = _answers(model, outputs, y, groups)

    def scores(rows: Mask | slice) -> Iterator[tuple[Any, ...]]:
        if isinstance(model.task, Regression):
            return _of_numbers(predicted[rows] - y[rows])
        return _of_classes(model.classes.tolist(), predicted[rows], y[rows])

    overall, found = [score[3] for score in scores(slice(None))], []
    for name, column in groups.items():
        bins = binned(model, column, GROUP_RANGES)
        for code, value in enumerate(bins.names):
            group = str(name), value, int((rows := bins.codes == code).sum())
            found += [(*group, *own, all_) for own, all_ in zip(scores(rows), overall, strict=True)]
    header = ["column", "value", "rows", "metric", "label", "count", "score", "low", "high"]
    table = pd.DataFrame(found, columns=[*header, "overall"])
    return table.assign(label=pd.Series([row[4] for row in found], dtype=object))


def _answers(model: Model, outputs: Array, y: NDArray, table: pd.DataFrame) -> tuple[NDArray, ...]:
    if not len(outputs) == len(y) == len(table) > 0:
        raise RBFlowError(
            f"There are {len(outputs):,} predictions, {len(y):,} targets and {len(table):,} rows "
            "to group them by. Give the same number of each, and at least one."
        )
    return model.choose(np.asarray(outputs, np.float64)), np.asarray(y)


def _of_classes(labels: list[Any], predicted: NDArray, y: NDArray) -> Iterator[tuple[Any, ...]]:
    yield "accuracy", None, *_rate(predicted == y)
    for code, label in enumerate(labels):
        said = predicted == code
        yield "predicted_rate", label, *_rate(said)
        yield "false_positive_rate", label, *_rate(said[y != code])
        yield "false_negative_rate", label, *_rate(~said[y == code])


def _of_numbers(errors: Array) -> Iterator[tuple[Any, ...]]:
    count, *squares = _size(errors**2)
    yield "mae", None, *_size(np.abs(errors))
    yield "rmse", None, count, *np.sqrt(squares)
    mean, margin = errors.mean(), _margin(errors)
    yield "bias", None, count, mean, mean - margin, mean + margin


def _rate(hits: NDArray) -> tuple[int, float, float, float]:
    """The count, the share, and Wilson's interval."""
    if not (n := len(hits)):
        return 0, np.nan, np.nan, np.nan
    p, z = float(hits.mean()), ndtri((1 + COVERAGE) / 2)
    middle, margin = p + z * z / (2 * n), z * np.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    low, high = (middle + np.array([-margin, margin])) / (1 + z * z / n)
    return n, p, float(np.clip(low, 0, p)), float(np.clip(high, p, 1))


def _size(sizes: Array) -> tuple[int, float, float, float]:
    """The count, the mean, and Student's interval of its logarithm, since sizes are skewed."""
    mean = float(sizes.mean())
    factor = np.exp(_margin(sizes) / (mean or 1))
    return len(sizes), mean, mean / factor, mean * factor


def _margin(values: Array) -> float:
    if (n := len(values)) < 2:
        return np.nan
    return float(stdtrit(n - 1, (1 + COVERAGE) / 2) * values.std(ddof=1) / n**0.5)


class Condition(NamedTuple):
    """The rows whose bin lies from `first` to `last`."""

    text: str
    codes: NDArray[np.int8]
    first: int
    last: int

    def holds(self, rows: Any = slice(None)) -> Mask:
        return (self.first <= self.codes[rows]) & (self.codes[rows] <= self.last)


def weak_segments(model: Model, outputs: Array, y: NDArray, table: pd.DataFrame) -> pd.DataFrame:
    """Up to five segments with clearly more error than the `rest`, the clearest first.

    Each is tested among the rows that no earlier one holds, and all its figures are of those rows:
    `rows` inside it and `rest_rows` outside. The `metric` is "error_rate" or "mae". The `p_value`
    is corrected for all segments that could have been named.
    """
    predicted, y = _answers(model, outputs, y, table)
    numbers = isinstance(model.task, Regression)
    losses = np.abs(predicted - y) if numbers else (predicted != y).astype(float)
    conditions = [
        condition
        for name, column in table.items()
        for condition in _conditions(str(name), binned(model, column, SEGMENT_RANGES))
    ]
    left = np.arange(len(y))
    found: list[tuple[Any, ...]] = []
    while conditions and len(found) < SEGMENTS and len(left) >= 2 * LEAST_ROWS:
        searched = evenly(left, SEARCHED_ROWS)
        holds = np.array([condition.holds(searched) for condition in conditions])
        if not (chosen := [conditions[i] for i in _weakest(holds, losses[searched], numbers)]):
            break
        inside, own = np.all([condition.holds(left) for condition in chosen], 0), losses[left]
        p_value = _trials(len(chosen), len(conditions)) * _p_value(inside, own, numbers)
        if p_value >= FALSE_ALARMS:
            break
        text = " and ".join(condition.text for condition in chosen)
        text += ", among the rows not listed above" if found else ""
        count, *score = (_size if numbers else _rate)(own[inside])
        metric, left = "mae" if numbers else "error_rate", left[~inside]
        found.append((text, count, metric, *score, losses[left].mean(), p_value, len(left)))
    header = ["segment", "rows", "metric", "score", "low", "high", "rest", "p_value", "rest_rows"]
    return pd.DataFrame(found, columns=header)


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


def _trials(size: int, conditions: int) -> int:
    """Bonferroni's factor. Half of the false alarms go to single conditions, and half to pairs."""
    return 2 * conditions if size == 1 else conditions**2


def _weakest(holds: Mask, losses: Array, numbers: bool) -> list[int]:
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

    def p_value(inside: Mask, among: Any = slice(None)) -> float:
        return _p_value(inside[among], losses[among], numbers)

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


def _p_value(inside: Mask, losses: Array, numbers: bool) -> float:
    """That the losses inside are no larger: Wilcoxon's rank sum test, or Fisher's exact one."""
    n, k = len(inside), int(inside.sum())
    if k in (0, n) or not np.ptp(losses):
        return 1.0
    if not numbers:
        return float(hypergeom.sf(int(losses[inside].sum()) - 1, n, int(losses.sum()), k))
    ranks = rankdata(losses) - (n + 1) / 2
    return float(ndtr(-ranks[inside].sum() / (ranks.std() * np.sqrt(k * (n - k) / (n - 1)))))
