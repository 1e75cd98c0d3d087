"""How far a mean over rows may be off, where the rows of one unit can resemble each other.

Every margin and p-value is the more cautious of two: that of independent rows, and that of a
jackknife over the units with Student's t. Units thus never add certainty.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

COVERAGE = 0.95

Array = NDArray[np.float64]
Units = NDArray[Any] | None  # Codes from 0, of which some may be unused. None: independent rows.


class StandardError(NamedTuple):
    size: float
    freedom: float  # Its degrees of freedom.

    def margin(self, coverage: float) -> float:
        return float(stdtrit(self.freedom, (1 + coverage) / 2) * self.size)

    def tail(self, estimate: float) -> float:
        """The chance of an estimate so high, if the truth is 0."""
        if not self.size:
            return float(estimate <= 0)
        return float(stdtr(self.freedom, -estimate / self.size))


def unit_sums(values: NDArray[Any], units: NDArray[Any]) -> NDArray[Any]:
    """Of each unit that has rows."""
    return np.bincount(units, values)[np.bincount(units) > 0]


def company(units: NDArray[Any]) -> float:
    """The size of the average row's unit."""
    return float(np.square(np.bincount(units), dtype=float).sum() / len(units))


def correlation(values: NDArray[Any], units: NDArray[Any]) -> float:
    """Of two rows of one unit, from 0 to 1, by an analysis of variance."""
    n, sizes = len(units), unit_sums(np.ones(len(units)), units)
    if len(sizes) == n or values.min() == values.max():
        return 0.0
    if len(sizes) == 1:
        return 1.0
    residuals = values - values.mean()
    explained = (np.square(unit_sums(residuals, units)) / sizes).sum()
    between = explained / (len(sizes) - 1)
    within = (np.square(residuals).sum() - explained) / (n - len(sizes))
    size = (n - company(units)) / (len(sizes) - 1)
    return float(np.clip((between - within) / (between + (size - 1) * within), 0, 1))


def degrees_of_freedom(weights: Array, units: NDArray[Any], alike: float) -> float:
    """(sum v)^2 / sum v^2 - 1, where v is a unit's variance in a weighted sum of the rows.

    That is one less than the units if they are equal, and fewer if some outweigh the others.
    `alike` is the rows' `correlation`.
    """
    v = (1 - alike) * unit_sums(weights**2, units) + alike * unit_sums(weights, units) ** 2
    return max(float(v.sum() ** 2 / np.square(v).sum()) - 1, 1.0)


def _jackknife(residuals: Array, units: NDArray[Any]) -> float:
    """The standard error of a mean, from how it moves as each unit is left out."""
    others = len(units) - unit_sums(np.ones(len(units)), units)
    if (count := len(others)) < 2:
        return np.inf
    return float(np.sqrt((1 - 1 / count) * np.square(unit_sums(residuals, units) / others).sum()))


def over_units(values: NDArray[Any], units: NDArray[Any]) -> StandardError:
    """Of the mean. It is infinite for a single unit."""
    freedom = degrees_of_freedom(np.ones(len(units)), units, correlation(values, units))
    return StandardError(_jackknife(values - values.mean(), units), freedom)


def _errors(values: NDArray[Any], units: Units) -> list[StandardError]:
    n = len(values)
    own = StandardError(float(values.std(ddof=1) / n**0.5) if n > 1 else np.inf, max(n - 1, 1))
    return [own] if units is None else [own, over_units(values, units)]


def margin(values: NDArray[Any], units: Units = None, coverage: float = COVERAGE) -> float:
    """Half the width of the mean's interval. NaN for a single row or unit."""
    found = max(error.margin(coverage) for error in _errors(values, units))
    return found if np.isfinite(found) else np.nan


def p_value_of_mean(values: NDArray[Any], units: Units = None) -> float:
    """Two-sided, of a true mean of 0."""
    if len(values) < 2 or not np.ptp(values):
        return 1.0
    return min(2 * max(e.tail(abs(values.mean())) for e in _errors(values, units)), 1.0)


def log_margin(terms: Array, units: Units = None) -> float:
    """The `margin` of a logarithm of sizes, to which each row adds one of the `terms`.

    Sizes are skewed, so a few rows or units may carry the standard error. It then has only
    (sum v)^2 / sum v^2 degrees of freedom, where v is each one's part in its square.
    """
    if np.isnan(plain := margin(terms, units)) or not plain:
        return plain
    residuals = terms - terms.mean()
    squares = np.square(residuals if units is None else unit_sums(residuals, units))
    error = _errors(terms, units)[-1]
    freedom = squares.sum() ** 2 / np.square(squares).sum() if squares.any() else error.freedom
    return max(plain, error._replace(freedom=max(freedom, 2)).margin(COVERAGE))


def share_interval(
    hits: NDArray[Any], units: Units = None, coverage: float = COVERAGE
) -> tuple[float, float]:
    """Wilson's, widened by what the units show."""
    share = float(hits.mean())
    low, high = wilson(share, len(hits), coverage)
    if units is None:
        return low, high
    half = over_units(hits, units).margin(coverage)
    wider = bounded_interval(share, half, len(hits) / company(units), coverage)
    return min(low, wider[0]), max(high, wider[1])


def bounded_interval(
    share: float, half: float, fewest: float, coverage: float = COVERAGE
) -> tuple[float, float]:
    """The interval of a share's logit, from `half` the width of its own.

    It is no wider than Wilson's for the `fewest` independent rows that it can be worth, which also
    serves where the rows show no spread.
    """
    low, high = wilson(share, fewest, coverage)
    if not (0 < share < 1 and half > 0):
        return low, high
    ends = expit(logit(share) + np.array([-half, half]) / (share * (1 - share)))
    return max(low, float(ends[0])), min(high, float(ends[1]))


def wilson(share: float, count: float, coverage: float = COVERAGE) -> tuple[float, float]:
    """The two ends at which (end - share)^2 = z^2 end (1 - end) / count."""
    k = ndtri((1 + coverage) / 2) ** 2 / count
    middle, half = (share + k / 2) / (1 + k), np.sqrt(k * share * (1 - share) + k * k / 4) / (1 + k)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))
