"""A score of some rows: their count, the score, and the two ends of its 95% interval."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rbflow.data.uncertainty import COVERAGE, Array, Units, log_margin, margin, share_interval

# A group with fewer rows, or a smaller share of them, is not the one that others are set against.
REFERENCE_ROWS, REFERENCE_SHARE = 30, 0.02

Score = tuple[int, float, float, float]


def among(units: Units, rows: NDArray | slice) -> Units:
    return None if units is None else units[rows]


def rate(hits: NDArray, units: Units = None, coverage: float = COVERAGE) -> Score:
    if not len(hits):
        return 0, np.nan, np.nan, np.nan
    return len(hits), float(hits.mean()), *share_interval(hits, units, coverage)


def size(sizes: Array, units: Units = None) -> Score:
    """A mean, with the interval of its logarithm, since sizes are skewed."""
    mean = float(sizes.mean())
    factor = np.exp(log_margin(sizes / (mean or 1), units))
    return len(sizes), mean, mean / factor, mean * factor


def average(values: Array, units: Units = None) -> Score:
    mean, half = float(values.mean()), margin(values, units)
    return len(values), mean, mean - half, mean + half


def impact_ratios(hits: NDArray, groups: Sequence[NDArray], units: Units = None) -> list[Score]:
    """Each group's rate over the highest, among the groups that are large enough to be set against.

    The highest of several rates owes something to chance, so the upper end takes Bonferroni's
    correction for the groups that could have had it.
    """
    least = max(REFERENCE_ROWS, REFERENCE_SHARE * len(hits))
    large = [j for j, rows in enumerate(groups) if rows.sum() >= least] or range(len(groups))
    strict = 1 - (1 - COVERAGE) / max(len(large) - 1, 1)
    usual, wide = (
        [rate(hits[rows], among(units, rows), coverage) for rows in groups]
        for coverage in (COVERAGE, strict)
    )
    highest, found = max(usual[j][1] for j in large), []
    for at, (count, own, *_) in enumerate(usual):
        others, itself = [j for j in large if j != at], [1.0] * (at in large)
        low = min(itself + [_lowest_ratio(usual[at], usual[j]) for j in others])
        inverse = max(itself + [_lowest_ratio(wide[j], wide[at]) for j in others])
        ends = low, 1 / inverse if inverse else np.inf
        found.append((count, own / highest, *ends) if highest else (count, np.nan, np.nan, np.nan))
    return found


def _lowest_ratio(above: Score, below: Score) -> float:
    """The r at which the interval of p - r q reaches 0 (Donner and Zou's MOVER)."""
    (_, p, low, _), (_, q, _, high) = above, below
    a, b, c = high * (2 * q - high), p * q, low * (2 * p - low)
    return float(c / (b + np.sqrt(max(b * b - a * c, 0)))) if c > 0 else 0.0
