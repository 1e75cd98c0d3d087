"""Test-set metrics, their uncertainty, and a paired comparison of two models."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from rbflow.data.uncertainty import (
    Units,
    bounded_interval,
    company,
    log_margin,
    p_value_of_mean,
    share_interval,
)

_CALIBRATION_BINS = 15
_SMALLEST_PROBABILITY = 1e-15


def evaluate(
    y: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[Any] | np.ndarray,
    predicted: np.ndarray | None = None,
    units: Units = None,
) -> dict[str, Any]:
    """Every metric of one model, as plain JSON.

    `y` and `predicted` (n,) are codes into `classes`, and `predicted` defaults to the likeliest
    class. `probabilities` may have fewer columns than there are classes: the last classes are
    then ones that the model never saw. Balanced accuracy and ROC AUC (one against the rest)
    average over the classes in `y`. A metric that these rows cannot define is None.
    """
    y, n_classes = np.asarray(y), len(classes)
    if predicted is None:
        predicted = probabilities.argmax(axis=1)
    correct = predicted == y
    precision, recall, f1, support = precision_recall_fscore_support(
        y, predicted, labels=range(n_classes), zero_division=0
    )
    n_known = probabilities.shape[1]
    ranked = [k for k in range(n_known) if 0 < support[k] < len(y)]
    low, high = share_interval(correct, units)
    metrics: dict[str, Any] = {
        "accuracy": float(correct.mean()),
        "accuracy_low": low,
        "accuracy_high": high,
        "balanced_accuracy": float(recall[support > 0].mean()),
        "macro_f1": float(f1[np.union1d(y, predicted)].mean()),
        **_roc_auc(y, probabilities, ranked, units),
        "log_loss": float(log_losses(y, probabilities).mean()),
        "calibration_error": calibration_error(y, probabilities),
    }
    if n_known == 2:
        rarer = int(support[1] <= support[0])
        metrics["pr_auc"] = (
            average_precision_score(y == rarer, probabilities[:, rarer])
            if rarer in ranked
            else None
        )
    metrics["per_class"] = {
        str(label): {"precision": float(p), "recall": float(r), "support": int(n)}
        for label, p, r, n in zip(classes, precision, recall, support, strict=True)
    }
    return metrics


def _roc_auc(
    y: np.ndarray, probabilities: np.ndarray, classes: list[int], units: Units
) -> dict[str, float | None]:
    """The mean area of the `classes`, with an interval from each row's part in it (DeLong's)."""
    names = "roc_auc", "roc_auc_low", "roc_auc_high"
    if not classes:
        return dict.fromkeys(names)
    areas, terms, fewest = [], np.zeros(len(y)), float(len(y))
    for k in classes:
        ranks = stats.rankdata(probabilities[:, k])
        for side, sign in (y != k, -1), (y == k, 1):
            # The share of the other side that each row outranks.
            above = (ranks[side] - stats.rankdata(probabilities[side, k])) / (~side).sum()
            terms[side] += sign * (above - above.mean()) / side.mean() / len(classes)
            fewest = min(fewest, side.sum() / (1 if units is None else company(units[side])))
        areas.append(above.mean())
    area, half = float(np.mean(areas)), log_margin(terms, units)
    # An area varies no more than a share of the smaller side's units would.
    return dict(zip(names, (area, *bounded_interval(area, half, fewest)), strict=True))


def evaluate_numbers(y: np.ndarray, predicted: np.ndarray, units: Units = None) -> dict[str, Any]:
    """The intervals are those of log RMSE and log(1 - R2). What the rows cannot define is None."""
    y = np.asarray(y, np.float64)
    squares, spreads = np.square(predicted - y), np.square(y - y.mean())
    rmse, shares = sqrt(squares.mean()), squares / (squares.mean() or 1)
    factor = np.exp(log_margin(shares, units) / 2)
    found = {"rmse": rmse, "rmse_low": rmse / factor, "rmse_high": rmse * factor}
    found["mae"] = np.abs(predicted - y).mean()
    left = factor = np.nan
    if np.ptp(y):
        left = squares.mean() / spreads.mean()
        factor = np.exp(log_margin(shares - spreads / spreads.mean(), units))
    found |= {"r2": 1 - left, "r2_low": 1 - left * factor, "r2_high": 1 - left / factor}
    return {name: float(value) if np.isfinite(value) else None for name, value in found.items()}


def mean_error(name: str, errors: np.ndarray, units: Units = None) -> dict[str, Any]:
    """The mean of the rows' `errors`, with the interval of its logarithm."""
    mean = float(errors.mean())
    factor = np.exp(log_margin(errors / (mean or 1), units))
    found = {name: mean, f"{name}_low": mean / factor, f"{name}_high": mean * factor}
    return {key: float(value) if np.isfinite(value) else None for key, value in found.items()}


def log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's. A class that the model never saw has the smallest probability."""
    known = probabilities.shape[1]
    given = np.where(y < known, probabilities[np.arange(len(y)), y.clip(max=known - 1)], 0)
    return -np.log(given.astype(float).clip(_SMALLEST_PROBABILITY))


def paired_t_test(first: np.ndarray, second: np.ndarray, units: Units = None) -> float:
    """The two-sided p-value of equal mean loss, from two models' losses on the same rows."""
    return p_value_of_mean(first - second, units)


def mcnemar(y: np.ndarray, first: np.ndarray, second: np.ndarray, units: Units = None) -> float:
    """2 P(Binomial(b + c, 1/2) <= min(b, c)): the exact two-sided p-value of equal accuracy.

    b and c count the rows that only the first, and only the second, prediction gets right. Where
    the units' leads differ in size, the paired t-test takes its place.
    """
    mine, theirs = (first == y) * 1.0, (second == y) * 1.0
    leads = mine - theirs if units is None else np.bincount(units, mine - theirs)
    if not len(decided := leads[leads != 0]):
        return 1.0
    if np.ptp(np.abs(decided)):
        return max(paired_t_test(mine, theirs, units), mcnemar(y, first, second))
    return float(stats.binomtest(int((decided > 0).sum()), len(decided)).pvalue)


def resampled_t_test(first: Sequence[float], second: Sequence[float], n_folds: int) -> float:
    """The two-sided p-value of t = mean(d) / sqrt((1/n + 1/(n_folds - 1)) var(d)).

    d holds two models' differences on n cross-validation splits. The second term allows for the
    splits' shared training rows (Nadeau and Bengio, 2003).
    """
    d = np.subtract(first, second)
    error = sqrt((1 / len(d) + 1 / (n_folds - 1)) * d.var(ddof=1))
    if error == 0:
        return float(d.mean() == 0)
    return float(2 * stats.t.sf(abs(d.mean()) / error, len(d) - 1))


def calibration_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    """sum_b (n_b / n) |accuracy_b - confidence_b|, over equally wide bins of confidence."""
    confidence = probabilities.max(axis=1).astype(float)
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    errors = np.bincount(bins, weights=(probabilities.argmax(axis=1) == y) - confidence)
    return float(np.abs(errors).sum() / len(y))
