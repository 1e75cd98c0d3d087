"""A score of some rows: their count, the score, and the two ends of its 95% interval."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

COVERAGE = 0.95

Array = NDArray[np.float64]


def rate(hits: NDArray) -> tuple[int, float, float, float]:
    """A share, with Wilson's interval."""
    if not (n := len(hits)):
        return 0, np.nan, np.nan, np.nan
    p, z = float(hits.mean()), ndtri((1 + COVERAGE) / 2)
    middle, margin = p + z * z / (2 * n), z * np.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    low, high = (middle + np.array([-margin, margin])) / (1 + z * z / n)
    return n, p, float(np.clip(low, 0, p)), float(np.clip(high, p, 1))


def size(sizes: Array) -> tuple[int, float, float, float]:
    """A mean, with Student's interval of its logarithm, since sizes are skewed."""
    mean = float(sizes.mean())
    factor = np.exp(margin_of(sizes) / (mean or 1))
    return len(sizes), mean, mean / factor, mean * factor


def margin_of(values: Array) -> float:
    if (n := len(values)) < 2:
        return np.nan
    return float(stdtrit(n - 1, (1 + COVERAGE) / 2) * values.std(ddof=1) / n**0.5)
