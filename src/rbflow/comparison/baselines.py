"""The baselines, from scikit-learn, tuned on the same rows and folds as the RBF network."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from rbflow.comparison.svm import Margins
from rbflow.data.splits import split_rows
from rbflow.errors import RBFlowError, suggestion
from rbflow.training.data import Targets

_JUDGED_ROWS = 5_000
_EARLY_STOPPING_ROWS = 5_000


class _Neighbours(KNeighborsClassifier):
    """Takes weights, which steer its search, and no more neighbours than it has rows."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "_Neighbours":
        self.n_neighbors: int = min(self.n_neighbors, len(y))
        return super().fit(X, y)


class _Perceptron(MLPClassifier):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "_Perceptron":
        rarest = np.unique_counts(y).counts.min()
        self.early_stopping = bool(len(y) >= _EARLY_STOPPING_ROWS and rarest > 1)
        return super().fit(X, y, sample_weight=sample_weight.astype(X.dtype))


def _correct(estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> float:
    return sample_weight @ (estimator.predict(X) == y)


def _correct_then_sure(
    estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray
) -> float:
    """Ties in accuracy go to the lower log loss."""
    p = (estimator.predict_proba(X) * (estimator.classes_ == y[:, None])).sum(1)
    loss = -np.average(np.log(p.clip(1e-15)), weights=sample_weight)
    return _correct(estimator, X, y, sample_weight) - 1e-6 * loss


@dataclass(frozen=True)
class Family:
    """One baseline. `max_rows` is the most training rows that it takes by default, for each kind of
    input that it suits. Where a sample must stand in for them, its search fits on `search_rows`."""

    estimator: Any
    grid: Callable[[float], dict[str, list[Any]]]  # Given the features' total variance.
    n_parameters: Callable[[Any], int]  # How many numbers a prediction needs.
    max_rows: dict[str, int]
    search_rows: int = 50_000
    score: Callable[..., float] = _correct


FAMILIES = {
    "svm": Family(
        SVC(cache_size=500, decision_function_shape="ovo"),
        lambda variance: {"C": [1, 10, 100], "gamma": [g / variance for g in (0.25, 1, 4, 16)]},
        lambda svm: svm.support_vectors_.size + svm.dual_coef_.size + svm.intercept_.size,
        {"table": 50_000, "image": 10_000},  # Its time grows faster than the square of the rows.
        search_rows=10_000,
    ),
    "knn": Family(
        _Neighbours(weights="distance", algorithm="brute"),
        lambda _: {"n_neighbors": [1, 3, 5, 9, 15]},
        lambda knn: knn.n_samples_fit_ * (knn.n_features_in_ + 1),
        {"table": 200_000, "image": 200_000},
    ),
    "mlp": Family(
        _Perceptron((256, 128)),
        lambda _: {"alpha": [1e-4, 1e-2, 1.0]},
        lambda mlp: sum(weights.size for weights in (*mlp.coefs_, *mlp.intercepts_)),
        {"table": 200_000, "image": 50_000},
    ),
    "softmax": Family(
        LogisticRegression(tol=1e-6),
        lambda _: {"C": [10.0, 1.0, 100.0, 1000.0, 10_000.0]},
        lambda linear: linear.coef_.size + linear.intercept_.size,
        {"image": 200_000},
        score=_correct_then_sure,
    ),
}
# Standardised columns have a variance of 1 each. Embeddings have about 1 in all.
_VARIANCE = {"table": lambda X: X.shape[1], "image": lambda X: float(X.var(axis=0).sum()) or 1.0}


@dataclass(frozen=True)
class Baseline:
    """A tuned and fitted baseline. Labels in and out are codes, from 0 to `n_classes` - 1."""

    estimator: Any
    n_classes: int
    facts: dict[str, Any]  # These repeat from run to run.
    fit_seconds: float  # The search and the final fit together.
    margins: Margins | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.estimator.predict(X)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes). Near a boundary, an SVM's likeliest class may not be its prediction."""
        if self.margins:
            return self.margins.probabilities(self.estimator, X)
        probabilities = np.zeros((len(X), self.n_classes), np.float32)
        for rows in gen_batches(len(X), 4_000_000 // max(self.n_classes, 256)):
            probabilities[rows, self.estimator.classes_] = self.estimator.predict_proba(X[rows])
        return probabilities


def fit_baseline(
    name: str,
    X: np.ndarray,
    targets: Targets,
    *,
    kind: str = "table",
    class_weight: Any = None,
    max_rows: int | Literal["auto"] | None = "auto",
    seed: int = 0,
) -> Baseline:
    """Search `name`'s grid on the targets' folds, then fit the best setting on all rows.

    With no folds, the grid's first setting is taken. Past `max_rows` (None: no limit) a stratified
    sample stands in for the rows. Class weights steer every search, and every fit but the KNN's.
    """
    if name not in FAMILIES:
        raise RBFlowError(f"There is no baseline {name!r}.{suggestion(name, FAMILIES)}")
    family, y, folds, start = FAMILIES[name], targets.y, targets.folds, perf_counter()
    # libsvm drops a class whose weight is zero, and then mislabels its pairwise values.
    weights = targets.task.row_weights(y, class_weight).astype(float).clip(1e-9)
    final = _sample(
        np.arange(len(y)), y, family.max_rows[kind] if max_rows == "auto" else max_rows, seed
    )
    splits = [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(folds.max() + 1)
    ]
    if len(final) < len(y):
        size = min(len(final), family.search_rows)
        splits = [(_sample(a, y, size, seed), _sample(b, y, _JUDGED_ROWS, seed)) for a, b in splits]
    splits = [(rows, held) for rows, held in splits if len(held) and len(np.unique(y[rows])) > 1]

    estimator, grid = clone(family.estimator), family.grid(_VARIANCE[kind](X[final]))
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        choice = ParameterGrid(grid)[0]
        if splits:
            how = {"scoring": family.score, "cv": splits, "refit": False, "error_score": "raise"}
            search = GridSearchCV(estimator, grid, **how).fit(X, y, sample_weight=weights)
            choice = search.best_params_
        estimator.set_params(**choice).fit(X[final], y[final], sample_weight=weights[final])
    seconds, margins, n_classes = perf_counter() - start, None, targets.task.n_outputs
    facts = size_facts(choice, len(final), family.n_parameters(estimator))
    if isinstance(estimator, SVC):
        facts["n_support_vectors"] = len(estimator.support_)
        margins = Margins.fit(estimator, X, y, weights, splits, n_classes)
    return Baseline(estimator, n_classes, facts, seconds, margins)


def size_facts(choice: dict[str, Any], rows: int, n_parameters: int) -> dict[str, Any]:
    """A number takes four bytes, as it does in the RBF network's size."""
    size = {"n_parameters": int(n_parameters), "size_bytes": 4 * int(n_parameters)}
    return {"choice": choice, "training_rows": rows, **size}


def _sample(rows: np.ndarray, y: np.ndarray, limit: int | None, seed: int) -> np.ndarray:
    """`limit` of `rows` in the classes' proportions, with no class left out."""
    if limit is None or len(rows) <= max(limit, len(np.unique(y[rows]))):
        return rows
    return rows[split_rows(y[rows], test_fraction=len(rows) - limit, seed=seed)[0]]
