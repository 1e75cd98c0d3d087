"""Targets so far out that a slip of the finger is the only likely cause.

A value is data if it recurs, if the inputs explain it, or if it carries on the tail of the others.
In any tail up to a power law, the logarithms of the largest values lie about equally far apart
(Hill, 1975). So a typo is one of a very few values beyond a gap of many such steps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MOST = 3  # More far values than this recur.
LEAST_ROWS = 10
TAIL = 30  # The values that show how heavy the tail is.
STEPS = 5.0  # Even a power law leaves a gap of so many steps in only one table of about 100.
LEAST_GAP = np.log(6)
LEAST_EXCESS = np.log(100)  # Over what the inputs predict, for a typo inside the others' range.
SAMPLE = 20_000


def without_typos(y: Array, features: Array | None) -> Array:
    """The targets, with what the other rows predict in place of each typo."""
    if len(y) < LEAST_ROWS:
        return y
    with np.errstate(divide="ignore"):
        far = _beyond_gap(np.log(np.abs(y - np.median(y))))
    if features is not None and (y.min() >= 0 or y.max() <= 0):
        far = _unexpected(np.abs(y), features, far)
    rows = np.flatnonzero(far)
    if features is not None:  # The copies of a row count once.
        rows = rows[np.unique(features[rows], axis=0, return_index=True)[1]]
    values, counts = np.unique(y[rows], return_counts=True)
    if len(rows) > min(MOST, 1 + len(y) // 100):
        return y
    lone = rows[np.isin(y[rows], values[counts == 1])].tolist()
    wrong = [row for row in lone if features is None or not _explained(row, y, features, far)]
    if not (typos := far & np.isin(y, y[wrong])).any():
        return y
    repaired = y.copy()
    repaired[typos] = np.median(y) if features is None else _predicted(y, features, typos)
    return repaired


def _beyond_gap(logs: Array) -> NDArray[np.bool_]:
    top = np.unique(logs[np.isfinite(logs)])[::-1][: MOST + TAIL + 1]
    for count in range(min(MOST, len(top) - 2), 0, -1):
        step = (top[count:-1] - top[-1]).mean()
        if top[count - 1] - top[count] > max(STEPS * step, LEAST_GAP):
            return logs >= top[count - 1]
    return np.zeros(len(logs), bool)


def _unexpected(amounts: Array, features: Array, far: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Amounts that span powers of ten are judged against a ridge regression of their logarithm."""
    from sklearn.linear_model import Ridge

    known = np.flatnonzero((amounts > 0) & ~far)
    if len(known) < 10 * LEAST_ROWS or amounts.max() < 20 * np.median(amounts[known]):
        return far
    known = known[:: 1 + len(known) // SAMPLE]
    logs = np.log(np.where(amounts > 0, amounts, np.nan))
    excess = logs - Ridge(3.0).fit(features[known], logs[known]).predict(features)
    expected = excess < (logs - np.median(logs[known])) / 2
    large = amounts >= np.quantile(amounts, 0.99)
    return (far & ~expected) | (large & (excess > LEAST_EXCESS) & _beyond_gap(excess.round(4)))


def _explained(row: int, y: Array, features: Array, far: NDArray[np.bool_]) -> bool:
    """Its nearest row is far out too, or it lies beyond the others in a column that y follows, or
    in one where they are all alike."""
    from scipy.stats import spearmanr

    distances = np.square(features - features[row]).sum(1)
    distances[y == y[row]] = np.inf
    if far[distances == distances.min()].all():
        return True
    others, side = features[~far], np.sign(y[row] - np.median(y))
    beyond = np.sign(features[row] - features[row].clip(others.min(0), others.max(0)))
    return any(
        not np.ptp(others[:, j]) or side * beyond[j] * spearmanr(others[:, j], y[~far])[0] > 0.2
        for j in np.flatnonzero(beyond)
    )


def _predicted(y: Array, features: Array, typos: NDArray[np.bool_]) -> Array:
    from sklearn.ensemble import ExtraTreesRegressor

    known = np.flatnonzero(~typos)[:: 1 + len(y) // SAMPLE]
    forest = ExtraTreesRegressor(30, min_samples_leaf=2, max_features=0.5, random_state=0)
    return forest.fit(features[known], y[known]).predict(features[typos])
