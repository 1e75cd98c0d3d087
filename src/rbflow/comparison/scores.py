"""Test-set metrics, their uncertainty, and a paired comparison of two models."""

from collections.abc import Sequence
from math import exp, lgamma, log, sqrt
from typing import Any

import numpy as np

_Z_95 = 1.959963984540054
_CALIBRATION_BINS = 15
_SMALLEST_PROBABILITY = 1e-15


def evaluate(
    y: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[Any] | np.ndarray,
    predicted: np.ndarray | None = None,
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
    support = np.bincount(y, minlength=n_classes)
    claimed = np.bincount(predicted, minlength=n_classes)
    hits = np.bincount(y[correct], minlength=n_classes)
    precision, recall = hits / claimed.clip(1), hits / support.clip(1)
    f1 = 2 * hits / (support + claimed).clip(1)

    n_known = probabilities.shape[1]
    given = np.where(y < n_known, probabilities[np.arange(len(y)), y.clip(max=n_known - 1)], 0)
    ranked = [k for k in range(n_known) if 0 < support[k] < len(y)]
    areas = [roc_auc(y == k, probabilities[:, k]) for k in ranked]
    low, high = wilson_interval(int(correct.sum()), len(y))
    metrics: dict[str, Any] = {
        "accuracy": float(correct.mean()),
        "accuracy_low": low,
        "accuracy_high": high,
        "balanced_accuracy": float(recall[support > 0].mean()),
        "macro_f1": float(f1[support + claimed > 0].mean()),
        "roc_auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(-np.log(given.astype(float).clip(_SMALLEST_PROBABILITY)).mean()),
        "calibration_error": calibration_error(y, probabilities),
    }
    if n_known == 2:
        rarer = int(support[1] <= support[0])
        metrics["pr_auc"] = (
            average_precision(y == rarer, probabilities[:, rarer]) if rarer in ranked else None
        )
    metrics["per_class"] = {
        str(label): {"precision": float(p), "recall": float(r), "support": int(n)}
        for label, p, r, n in zip(classes, precision, recall, support, strict=True)
    }
    return metrics


def wilson_interval(successes: int, n: int) -> tuple[float, float]:
    """(p + z^2/2n -+ z sqrt(p(1 - p)/n + z^2/4n^2)) / (1 + z^2/n), with z for 95%."""
    p, shrink = successes / n, _Z_95**2 / n
    half = _Z_95 * sqrt((p * (1 - p) + shrink / 4) / n)
    middle = p + shrink / 2
    return max((middle - half) / (1 + shrink), 0.0), min((middle + half) / (1 + shrink), 1.0)


def mcnemar(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """2 P(Binomial(b + c, 1/2) <= min(b, c)): the exact two-sided p-value of equal accuracy.

    b and c count the rows that only the first, and only the second, prediction gets right.
    """
    b = int(np.sum((first == y) & (second != y)))
    c = int(np.sum((first != y) & (second == y)))
    n = b + c
    tail = sum(
        exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) - n * log(2))
        for k in range(min(b, c) + 1)
    )
    return min(2 * tail, 1.0)


def resampled_t_test(first: Sequence[float], second: Sequence[float], n_folds: int) -> float:
    """The two-sided p-value of t = mean(d) / sqrt((1/n + 1/(n_folds - 1)) var(d)).

    d holds two models' differences on n cross-validation splits. The second term allows for the
    splits' shared training rows (Nadeau and Bengio, 2003).
    """
    from scipy.special import stdtr

    d = np.subtract(first, second)
    error = sqrt((1 / len(d) + 1 / (n_folds - 1)) * d.var(ddof=1))
    if error == 0:
        return float(d.mean() == 0)
    return float(2 * stdtr(len(d) - 1, -abs(d.mean()) / error))


def calibration_error(y: np.ndarray, probabilities: np.ndarray) -> float:
    """sum_b (n_b / n) |accuracy_b - confidence_b|, over equally wide bins of confidence."""
    confidence = probabilities.max(axis=1).astype(float)
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=(probabilities.argmax(axis=1) == y) - confidence)
    return float(np.abs(gaps).sum() / len(y))


# The two areas are computed here because importing scikit-learn for them takes longer than all
# the rest of a small evaluation.


def roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """P(a positive row scores above a negative one), with ties counted as a half."""
    found, wrong = _counts_by_score(positive, scores)
    beaten = wrong.sum() - wrong.cumsum() + wrong / 2
    return float(found @ beaten / (found.sum() * wrong.sum()))


def average_precision(positive: np.ndarray, scores: np.ndarray) -> float:
    """sum_t (recall_t - recall_t-1) precision_t, over thresholds t from the highest score down."""
    found, wrong = _counts_by_score(positive, scores)
    return float(found @ (found.cumsum() / (found + wrong).cumsum()) / found.sum())


def _counts_by_score(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many positive and how many negative rows have each distinct score, highest first."""
    _, rank = np.unique(-scores, return_inverse=True)
    return np.bincount(rank, weights=positive), np.bincount(rank, weights=~positive)
