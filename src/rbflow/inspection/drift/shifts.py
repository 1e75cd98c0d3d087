"""Tests of whether two sets of counts come from one distribution. Training is a sample too.

Each divides its counts by a design `effect`, and allows for that being an estimate.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, fdtrc, kolmogorov, ndtri, stdtr, xlogy
from scipy.stats import hypergeom

from rbflow.inspection.drift.dependence import Effect

LARGE = 0.1  # The share of rows that must have moved for a distribution to have changed.
LEAST = 0.02  # The same for a share that was near 0 or 1, which Cohen's h then has to confirm.
LEAST_H = 0.2
FEW_BEFORE, FEW_NOW = 20, 5  # A cell with fewer rows, or fewer expected, is pooled.
INDEPENDENT = Effect()


class Shift(NamedTuple):
    """`size` is a share of rows, and `large` says whether that is enough to matter."""

    size: float = 0.0
    p_value: float = 1.0
    large: bool = False
    text: str = ""


def of_share(
    before: float,
    rows_before: int,
    now: float,
    rows_now: int,
    rise: bool,
    effect: Effect = INDEPENDENT,
) -> Shift:
    """Fisher's exact test of two counts. If `rise`, a fall is no change."""
    if not rows_before or not rows_now:
        return Shift()
    before, now = min(round(before), rows_before), round(now)
    old, new = before / rows_before, now / rows_now
    if old == new or (rise and new < old):
        return Shift()
    n, m = max(round(rows_before / effect.before), 1), max(round(rows_now / effect.now), 1)
    sizes = n + m, round(old * n) + (now := round(new * m)), m
    tail = hypergeom.sf(now - 1, *sizes) if new > old else hypergeom.cdf(now, *sizes)
    if effect != INDEPENDENT:
        tail = stdtr(effect.freedom, max(ndtri(tail), -40))
    h = 2 * abs(np.arcsin(new**0.5) - np.arcsin(old**0.5))
    large = abs(new - old) >= LEAST and h >= LEAST_H
    return Shift(abs(new - old), min(float(tail) * (2 - rise), 1.0), bool(large))


def of_histogram(before: NDArray, now: NDArray, effect: Effect = INDEPENDENT) -> Shift:
    """The Kolmogorov-Smirnov test at the bins' edges, which makes it conservative.

    Rows that are alike are worth few, so their normal scores are tested too, which shows a shift
    sooner.
    """
    n, m = float(before.sum()), float(now.sum())
    if not n or not m:
        return Shift()
    size = float(np.abs(before.cumsum() / n - now.cumsum() / m).max())
    z = size / math.sqrt(effect.before / n + effect.now / m)
    if effect == INDEPENDENT:
        return Shift(size, float(kolmogorov(z)), size >= LARGE)
    # Kolmogorov's leading term 2 exp(-2 z^2), averaged over the error of the design effect.
    widest = 2 * (1 + 4 * z * z / effect.freedom) ** (-effect.freedom / 2)
    shares = (before / effect.before + now / effect.now) / (n / effect.before + m / effect.now)
    scores = normal_scores(before)
    spread = math.sqrt(shares @ np.square(scores - shares @ scores))
    rise = scores @ (now / m - before / n) / (spread or 1)
    p_value = 2 * min(widest, of_mean(rise, n, m, effect).p_value, 0.5)
    return Shift(size, float(p_value), size >= LARGE)


def normal_scores(counts: NDArray) -> NDArray:
    """Where the middle of each bin would lie in a standard normal law."""
    return ndtri((counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1))


def of_mix(
    before: NDArray, now: NDArray, families: NDArray | int = 0, effect: Effect = INDEPENDENT
) -> Shift:
    """A chi-squared test, and the total variation distance. Small cells pool within `families`.

    To be large, the distance has to exceed what chance alone would give by `LARGE`, in quadrature.
    """
    if not before.sum() or not now.sum():
        return Shift()
    small = (before < FEW_BEFORE) | ((before + now) * now.sum() < FEW_NOW * (before + now).sum())
    before, now = before / effect.before, now / effect.now
    n, m = float(before.sum()), float(now.sum())
    small |= before + now < FEW_NOW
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
    cells, statistic = len(shares) - 1, max(min(pearson, g), 0)
    p_value = chdtrc(cells, statistic)
    if effect != INDEPENDENT:
        p_value = fdtrc(cells, effect.freedom, statistic / cells)
    return Shift(size, float(p_value), bool(size >= np.hypot(LARGE, chance)))


def of_mean(rise: float, n: float, m: float, effect: Effect = INDEPENDENT) -> Shift:
    """`rise` is in standard deviations. The size is the share of a normal law that it moves."""
    size = math.erf(abs(rise) / 8**0.5)
    z = abs(rise) / math.sqrt(effect.before / n + effect.now / m)
    return Shift(size, float(2 * stdtr(effect.freedom, -z)), size >= LARGE)
