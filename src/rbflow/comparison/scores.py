"""Test-set metrics, their uncertainty, and a paired comparison of two models."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import (
    average_precision_score,
    precision_recall_fscore_support,
    roc_auc_score,
)

Units = np.ndarray | None  # As in `Split`, or None where each row is independent of the others.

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
    areas = [roc_auc_score(y == k, probabilities[:, k]) for k in ranked]
    count = _effective_count(correct, units)
    low, high = stats.binomtest(round(correct.mean() * count), count).proportion_ci(method="wilson")
    metrics: dict[str, Any] = {
        "accuracy": float(correct.mean()),
        "accuracy_low": float(low),
        "accuracy_high": float(high),
        "balanced_accuracy": float(recall[support > 0].mean()),
        "macro_f1": float(f1[np.union1d(y, predicted)].mean()),
        "roc_auc": float(np.mean(areas)) if areas else None,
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


def _effective_count(correct: np.ndarray, units: Units) -> int:
    """How many independent rows would give the accuracy the variance that it has over `units`."""
    if units is None:
        return len(correct)
    errors = correct - correct.mean()
    least = len(correct) ** 2 / np.square(np.bincount(units)).sum()  # If each unit errs as one.
    variance = np.square(np.bincount(units, errors)).sum()
    count = len(correct) * np.square(errors).sum() / variance if variance else least
    return round(np.clip(count, least, len(correct)))


def log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's. A class that the model never saw has the smallest probability."""
    known = probabilities.shape[1]
    given = np.where(y < known, probabilities[np.arange(len(y)), y.clip(max=known - 1)], 0)
    return -np.log(given.astype(float).clip(_SMALLEST_PROBABILITY))


def paired_t_test(first: np.ndarray, second: np.ndarray, units: Units = None) -> float:
    """The two-sided p-value of equal mean loss, from two models' losses on the same rows."""
    differences = first - second if units is None else np.bincount(units, first - second)
    if len(differences) < 2 or not np.ptp(differences):
        return 1.0
    return float(stats.ttest_1samp(differences, 0).pvalue)


def mcnemar(y: np.ndarray, first: np.ndarray, second: np.ndarray, units: Units = None) -> float:
    """2 P(Binomial(b + c, 1/2) <= min(b, c)): the exact two-sided p-value of equal accuracy.

    b and c count the rows that only the first, and only the second, prediction gets right. Where
    the units' leads differ in size, the t-test of those leads takes its place.
    """
    leads = (first == y) * 1.0 - (second == y)
    leads = leads if units is None else np.bincount(units, leads)
    if not len(decided := leads[leads != 0]):
        return 1.0
    if np.ptp(np.abs(decided)):
        return paired_t_test(leads, np.zeros(len(leads)))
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
