"""SVM, KNN and MLP from scikit-learn, tuned on the same rows and folds as the RBF network."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from rbflow.errors import RBFlowError, suggestion
from rbflow.progress import progress
from rbflow.tasks.classification import row_weights

# The most training rows that each baseline takes by default. An SVM's time grows faster than
# the square of the rows, and embeddings are wide.
MAX_ROWS = {
    "svm": {"table": 50_000, "image": 10_000},
    "knn": {"table": 200_000, "image": 200_000},
    "mlp": {"table": 200_000, "image": 50_000},
}
# Where a sample must stand in for the rows anyway, the search fits and judges on smaller ones.
_SEARCH_ROWS = {"svm": 10_000, "knn": 50_000, "mlp": 50_000}
_JUDGED_ROWS = 5_000
_EARLY_STOPPING_ROWS = 5_000
_BLOCK_CELLS = 4_000_000


@dataclass
class Baseline:
    """A tuned and fitted baseline. Labels in and out are codes, from 0 to `n_classes` - 1."""

    estimator: Any
    choice: dict[str, float]
    n_classes: int
    training_rows: int
    search_seconds: float
    fit_seconds: float  # The search and the final fit together.
    sigmoid: tuple[float, float] = (1.0, 0.0)  # Slope and offset, from SVM margins to logits.

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.estimator.predict(X)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes). Near a boundary, an SVM's likeliest class may not be its prediction."""
        if isinstance(self.estimator, SVC):
            margins = _margins(self.estimator, X, self.n_classes)
            return softmax(_logits(margins, *self.sigmoid), axis=1)
        probabilities = np.zeros((len(X), self.n_classes), np.float32)
        for rows in _blocks(len(X), max(self.n_classes, 256)):
            probabilities[rows, self.estimator.classes_] = self.estimator.predict_proba(X[rows])
        return probabilities

    @property
    def n_support_vectors(self) -> int | None:
        return len(self.estimator.support_) if isinstance(self.estimator, SVC) else None

    @property
    def n_parameters(self) -> int:
        """How many numbers a prediction needs."""
        model = self.estimator
        if isinstance(model, SVC):
            return model.support_vectors_.size + model.dual_coef_.size + model.intercept_.size
        if isinstance(model, MLPClassifier):
            return sum(weights.size for weights in (*model.coefs_, *model.intercepts_))
        return model.n_samples_fit_ * (model.n_features_in_ + 1)

    @property
    def size_bytes(self) -> int:
        """Four bytes a number, as for the RBF network."""
        return 4 * self.n_parameters


def fit_baseline(
    name: str,
    X: np.ndarray,
    y: np.ndarray,
    classes: Any,
    folds: np.ndarray,
    *,
    kind: str = "table",
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    max_rows: int | Literal["auto"] | None = "auto",
    seed: int = 0,
) -> Baseline:
    """Search `name`'s grid on `folds`, then fit the best setting on all rows.

    Row i validates fold `folds[i]`, or none if that is -1. With no folds, the grid's first setting
    is taken. Past `max_rows` (None: no limit) a stratified sample stands in for the rows. Class
    weights steer every search, and the fits of the SVM and the MLP.
    """
    if name not in MAX_ROWS:
        raise RBFlowError(f"There is no baseline {name!r}.{suggestion(name, MAX_ROWS)}")
    start = perf_counter()
    given = row_weights(class_weight, y, classes)
    weights = np.ones(len(y)) if given is None else given.astype(float)
    limit = MAX_ROWS[name][kind] if max_rows == "auto" else max_rows
    final = _sample(np.arange(len(y)), y, limit, seed)
    splits = [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(folds.max() + 1)
    ]
    if len(final) < len(y):
        size = min(len(final), _SEARCH_ROWS[name])
        splits = [(_sample(a, y, size, seed), _sample(b, y, _JUDGED_ROWS, seed)) for a, b in splits]
    splits = [(rows, held) for rows, held in splits if len(held) and len(np.unique(y[rows])) > 1]
    held_out = [held for _, held in splits]

    def fit(choice: dict[str, Any], rows: np.ndarray) -> Any:
        return _fit(name, choice, X[rows], y[rows], weights[rows], seed)

    best_score, best, best_models = -1.0, {}, []
    for choice in progress(_grid(name, X[final], kind), f"Tuning {name}"):
        models = [fit(choice, rows) for rows, _ in splits]
        score = sum(
            weights[held] @ (model.predict(X[held]) == y[held])
            for model, held in zip(models, held_out, strict=True)
        )
        if score > best_score:
            best_score, best, best_models = score, choice, models
    searched = perf_counter()
    estimator = fit(best, final)
    baseline = Baseline(
        estimator, best, len(classes), len(final), searched - start, perf_counter() - start
    )
    if name == "svm" and held_out:
        pairs = zip(best_models, held_out, strict=True)
        margins = np.concatenate([_margins(svm, X[held], len(classes)) for svm, held in pairs])
        rows = np.concatenate(held_out)
        baseline.sigmoid = _fit_sigmoid(margins, y[rows], weights[rows])
    return baseline


def _grid(name: str, X: np.ndarray, kind: str) -> list[dict[str, Any]]:
    if name == "knn":
        return [{"n_neighbors": k} for k in (1, 3, 5, 9, 15)]
    if name == "mlp":
        return [{"alpha": alpha} for alpha in (1e-4, 1e-2, 1.0)]
    # d standardised columns have a total variance of d; unit-length embeddings have about 1.
    variance = X.shape[1] if kind == "table" else float(X.var(axis=0).sum()) or 1.0
    return [{"C": C, "gamma": g / variance} for C in (1, 10, 100) for g in (0.25, 1, 4, 16)]


def _fit(
    name: str, choice: dict[str, Any], X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int
) -> Any:
    if name == "knn":
        k = min(choice["n_neighbors"], len(y))
        return KNeighborsClassifier(k, weights="distance", algorithm="brute").fit(X, y)
    if name == "svm":
        svm = SVC(**choice, cache_size=500, decision_function_shape="ovo")
        # libsvm drops a class whose weight is zero, and then mislabels its pairwise values.
        return svm.fit(X, y, sample_weight=weights.clip(1e-9))
    stop_early = len(y) >= _EARLY_STOPPING_ROWS and np.unique_counts(y).counts.min() > 1
    mlp = MLPClassifier((256, 128), **choice, early_stopping=bool(stop_early), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mlp.fit(X, y, sample_weight=weights.astype(X.dtype).clip(1e-9))


def _sample(rows: np.ndarray, y: np.ndarray, limit: int | None, seed: int) -> np.ndarray:
    """`limit` of `rows` in the classes' proportions, with no class left out."""
    if limit is None or len(rows) <= limit:
        return rows
    y = y[rows]
    shuffled = np.random.default_rng(seed).permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    counts = np.bincount(y)
    place_in_class = np.arange(len(y)) - np.repeat(counts.cumsum() - counts, counts)
    order = np.argsort(place_in_class / np.repeat(counts, counts), kind="stable")
    return rows[np.sort(by_class[order[: max(limit, len(counts))]])]


def _margins(svm: SVC, X: np.ndarray, n_classes: int) -> np.ndarray:
    """m_i = min_j f_ij(x): each class's worst one-against-one decision value, (n, n_classes)."""
    k = len(svm.classes_)
    i, j = np.triu_indices(k, 1)
    margins = np.full((len(X), n_classes), -1e3, np.float32)
    for rows in _blocks(len(X), k * k):
        values = svm.decision_function(X[rows])
        values = -values[:, None] if k == 2 else values  # scikit-learn flips the sign for two.
        table = np.full((len(values), k, k), np.inf)
        table[:, i, j], table[:, j, i] = values, -values
        margins[rows, svm.classes_] = table.min(axis=2)
    return margins


def _logits(margins: np.ndarray, slope: float, offset: float) -> np.ndarray:
    logits = margins * np.float32(slope)
    if logits.shape[1] == 2:
        logits[:, 1] += offset
    return logits


def _fit_sigmoid(margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Platt scaling of held-out margins: the slope and offset of least cross-entropy."""
    known = margins[np.arange(len(y)), y] > -1e3
    margins, y, weights = margins[known].astype(float), y[known], weights[known]
    if not weights.any():
        return 1.0, 0.0

    def loss(parameters: np.ndarray) -> float:
        logs = log_softmax(_logits(margins, *parameters), axis=1)[np.arange(len(y)), y]
        # A weak prior keeps the slope finite when no held-out row is wrong.
        return (0.05 * parameters @ parameters - weights @ logs) / weights.sum()

    found = minimize(loss, [2.0, 0.0], bounds=[(1e-3, None), (None, None)], options={"eps": 1e-4})
    return float(found.x[0]), float(found.x[1])


def _blocks(n_rows: int, cells_a_row: int) -> list[slice]:
    size = max(_BLOCK_CELLS // cells_a_row, 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]
