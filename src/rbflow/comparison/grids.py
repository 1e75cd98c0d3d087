"""Each baseline's estimator and search, for each task."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from rbflow.comparison import boosting

_EARLY_STOPPING_ROWS = 5_000


class _FewNeighbours:
    """Takes weights, which steer its search, and no more neighbours than it has rows."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Any:
        self.n_neighbors: int = min(self.n_neighbors, len(y))
        return super().fit(X, y)  # type: ignore[misc]


class _Neighbours(_FewNeighbours, KNeighborsClassifier):
    """A class's votes count by the mean weight of its rows."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Any:
        codes = np.unique_inverse(y).inverse_indices
        self.class_weights_ = np.bincount(codes, sample_weight) / np.bincount(codes)
        return super().fit(X, y)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        votes = super().predict_proba(X) * self.class_weights_
        return votes / votes.sum(1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        if not np.ptp(self.class_weights_):
            return super().predict(X)
        blocks = np.array_split(X, 1 + len(X) * len(self.classes_) // 4_000_000)
        return self.classes_[np.concatenate([self.predict_proba(x).argmax(1) for x in blocks])]


class _NeighboursMean(_FewNeighbours, KNeighborsRegressor): ...


class _Perceptron(MLPClassifier):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> "_Perceptron":
        rarest = np.unique_counts(y).counts.min()
        self.early_stopping = bool(len(y) >= _EARLY_STOPPING_ROWS and rarest > 1)
        return super().fit(X, y, sample_weight=sample_weight.astype(X.dtype))


class _PerceptronOfNumbers(MLPRegressor):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Any:
        self.early_stopping = len(y) >= _EARLY_STOPPING_ROWS // 5
        return super().fit(X, y.astype(X.dtype), sample_weight=sample_weight.astype(X.dtype))


def _correct(estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> float:
    return sample_weight @ (estimator.predict(X) == y)


def _likelihood(estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> float:
    p = (estimator.predict_proba(X) * (estimator.classes_ == y[:, None])).sum(1)
    return np.average(np.log(p.clip(1e-15)), weights=sample_weight)


def _correct_then_sure(
    estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray
) -> float:
    """Ties in accuracy go to the lower log loss."""
    given = estimator, X, y, sample_weight
    return _correct(*given) + 1e-6 * _likelihood(*given)


def _close(estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> float:
    return -sample_weight @ np.square(estimator.predict(X) - y)


def _linear_size(linear: Any) -> int:
    return linear.coef_.size + np.size(linear.intercept_)


@dataclass(frozen=True)
class Baseline:
    """One baseline. `max_rows` is the most training rows that it takes by default, for each kind of
    input that it suits. Where a sample must stand in for them, its search fits on `search_rows`.

    With no `grid` it is boosting, which reads the table's own columns and has its own search.
    """

    estimator: Any
    grid: Callable[[float], dict[str, list[Any]]] | None  # Given the features' total variance.
    n_parameters: Callable[[Any], int]  # How many numbers a prediction needs.
    max_rows: dict[str, int]
    search_rows: int = 50_000
    score: Callable[..., float] = _correct


_CLASSES = {
    "svm": Baseline(
        SVC(cache_size=500, decision_function_shape="ovo"),
        lambda variance: {"C": [1, 10, 100], "gamma": [g / variance for g in (0.25, 1, 4, 16)]},
        lambda svm: svm.support_vectors_.size + svm.dual_coef_.size + svm.intercept_.size,
        {"table": 50_000, "image": 10_000},  # Its time grows faster than the square of the rows.
        search_rows=10_000,
    ),
    "knn": Baseline(
        _Neighbours(weights="distance", algorithm="brute"),
        lambda _: {"n_neighbors": [1, 3, 5, 9, 15]},
        lambda knn: knn.n_samples_fit_ * (knn.n_features_in_ + 1),
        {"table": 200_000, "image": 200_000},
    ),
    "mlp": Baseline(
        _Perceptron((256, 128)),
        lambda _: {"alpha": [1e-4, 1e-2, 1.0]},
        lambda mlp: sum(weights.size for weights in (*mlp.coefs_, *mlp.intercepts_)),
        {"table": 200_000, "image": 50_000},
    ),
    "boosting": Baseline(
        HistGradientBoostingClassifier(**boosting.SETTINGS),
        None,
        boosting.boosting_size,
        {"table": 1_000_000},
    ),
    "linear": Baseline(
        LogisticRegression(max_iter=300),
        lambda _: {"C": [1.0, 0.01, 0.1, 10.0, 100.0]},
        _linear_size,
        {"table": 200_000},
        score=_likelihood,
    ),
    "softmax": Baseline(
        LogisticRegression(tol=1e-6),
        lambda _: {"C": [10.0, 1.0, 100.0, 1000.0, 10_000.0]},
        _linear_size,
        {"image": 200_000},
        score=_correct_then_sure,
    ),
}
# These learn the target's z-score.
_NUMBERS = {
    "svm": replace(
        _CLASSES["svm"],
        estimator=SVR(cache_size=500, epsilon=0.05),
        grid=lambda variance: {"C": [3, 0.3, 30], "gamma": [g / variance for g in (0.4, 0.1, 1.6)]},
        max_rows={"table": 15_000, "image": 10_000},  # Nearly every row becomes a support vector.
        search_rows=5_000,
    ),
    "knn": replace(
        _CLASSES["knn"],
        estimator=_NeighboursMean(weights="distance", algorithm="brute"),
        grid=lambda _: {"n_neighbors": [5, 1, 3, 9, 15, 30]},
    ),
    "mlp": replace(_CLASSES["mlp"], estimator=_PerceptronOfNumbers(hidden_layer_sizes=(256, 128))),
    "boosting": replace(
        _CLASSES["boosting"], estimator=HistGradientBoostingRegressor(**boosting.SETTINGS)
    ),
    "linear": Baseline(
        Ridge(),
        lambda _: {"alpha": [1.0, 0.01, 0.1, 10.0, 100.0, 1000.0]},
        _linear_size,
        {"table": 1_000_000, "image": 200_000},
    ),
}
BASELINES = {
    "classification": _CLASSES,
    "regression": {name: replace(baseline, score=_close) for name, baseline in _NUMBERS.items()},
}
