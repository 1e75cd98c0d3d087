"""Tests of whether two sets of counts come from one distribution. Training is a sample too."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, kolmogorov, xlogy
from scipy.stats import hypergeom

LARGE = 0.1  # The share of rows that must have moved for a distribution to have changed.
LEAST = 0.02  # The same for a share that was near 0 or 1, which Cohen's h then has to confirm.
LEAST_H = 0.2
FEW_BEFORE, FEW_NOW = 20, 5  # A cell with fewer rows, or fewer expected, is pooled.


class Shift(NamedTuple):
    """`size` is a share of rows, and `large` says whether that is enough to matter."""

    size: float = 0.0
    p_value: float = 1.0
    large: bool = False
    text: str = ""


def of_share(before: float, rows_before: int, now: float, rows_now: int, rise: bool) -> Shift:
    """Fisher's exact test of two counts. If `rise`, a fall is no change."""
    if not rows_before or not rows_now:
        return Shift()
    before, now = min(round(before), rows_before), round(now)
    old, new = before / rows_before, now / rows_now
    if old == new or (rise and new < old):
        return Shift()
    sizes = rows_before + rows_now, before + now, rows_now
    tail = hypergeom.sf(now - 1, *sizes) if new > old else hypergeom.cdf(now, *sizes)
    h = 2 * abs(np.arcsin(new**0.5) - np.arcsin(old**0.5))
    large = abs(new - old) >= LEAST and h >= LEAST_H
    return Shift(abs(new - old), min(float(tail) * (2 - rise), 1.0), bool(large))


def of_histogram(before: NDArray, now: NDArray) -> Shift:
    """The Kolmogorov-Smirnov test at the bins' edges, which makes it conservative."""
    n, m = float(before.sum()), float(now.sum())
    if not n or not m:
        return Shift()
    size = float(np.abs(before.cumsum() / n - now.cumsum() / m).max())
    return Shift(size, float(kolmogorov(size * (n * m / (n + m)) ** 0.5)), size >= LARGE)


def of_mix(before: NDArray, now: NDArray, families: NDArray | int = 0) -> Shift:
    """A chi-squared test, and the total variation distance. Small cells pool within `families`.

    To be large, the distance has to exceed what chance alone would give by `LARGE`, in quadrature.
    """
    n, m = float(before.sum()), float(now.sum())
    if not n or not m:
        return Shift()
    small = (before < FEW_BEFORE) | ((before + now) * m / (n + m) < FEW_NOW)
    cell = np.where(small, len(before) + families, np.arange(len(before)))
    table = np.stack([np.bincount(cell, before), np.bincount(cell, now)])
    if (table := table[:, table.any(0)]).shape[1] < 2:
        return Shift()
    shares = table.sum(0) / (n + m)
    expected = np.outer([n, m], shares)
    # Each statistic overstates sparse counts where the other does not.
    pearson = ((table - expected) ** 2 / expected).sum()
    g = 2 * xlogy(table, table / expected).sum()
    size = float(np.abs(table[0] / n - table[1] / m).sum() / 2)
    chance = np.sqrt(shares * (1 - shares) * (1 / n + 1 / m) / (2 * np.pi)).sum()
    p_value = float(chdtrc(len(shares) - 1, max(min(pearson, g), 0)))
    return Shift(size, p_value, bool(size >= np.hypot(LARGE, chance)))


def of_mean(rise: float, n: int, m: int) -> Shift:
    """`rise` is in standard deviations. The size is the share of a normal law that it moves."""
    size = math.erf(abs(rise) / 8**0.5)
    return Shift(size, math.erfc(abs(rise) / math.sqrt(2 / n + 2 / m)), size >= LARGE)
