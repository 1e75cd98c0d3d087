"""The baselines, from scikit-learn, tuned on the same rows and folds as the RBF network."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from rbflow.comparison.boosting import Layout, native_columns, search_boosting, uneven
from rbflow.comparison.grids import BASELINES, Baseline
from rbflow.comparison.svm import Margins
from rbflow.data.features import Roles
from rbflow.data.splits import Split
from rbflow.errors import RBFlowError, suggestion
from rbflow.tasks import Task
from rbflow.tasks.losses import Loss, NumberLoss
from rbflow.training.data import Targets

_JUDGED_ROWS = 5_000
_THREADED_CELLS = 2_000_000  # On fewer, threads gain little, and lose much beside another program.
# Standardised columns have a variance of 1 each. Embeddings have about 1 in all.
_VARIANCE = {"table": lambda X: X.shape[1], "image": lambda X: float(X.var(axis=0).sum()) or 1.0}


@dataclass(frozen=True)
class FittedBaseline:
    """A tuned and fitted baseline. It takes features, and predicts coded targets."""

    estimator: Any
    task: Task
    facts: dict[str, Any]  # These repeat from run to run.
    fit_seconds: float  # The search and the final fit together.
    margins: Margins | None = None
    layout: Layout | None = None  # Set if the estimator reads the table's own columns.
    scale: tuple[float, float] = (0.0, 1.0)  # The origin and the unit of the numbers it learned.
    exposures: Sequence[int] = ()

    def predict(self, X: np.ndarray) -> np.ndarray:
        X, exposure = _without(X, self.exposures)
        with _threads(X):
            found = self.estimator.predict(_inputs(X, self.layout))
        if isinstance(loss := self.task.loss, NumberLoss):
            rates = self.scale[0] + self.scale[1] * found.astype(float)
            return rates.clip(*loss.limits) * exposure
        return found

    def probabilities(self, X: np.ndarray) -> np.ndarray | None:
        """(n, n_classes). Near a boundary, an SVM's likeliest class may not be its prediction."""
        if not self.task.has_classes:
            return None
        if self.margins:
            return self.margins.probabilities(self.estimator, X)
        found, X = np.zeros((len(X), self.task.n_outputs), np.float32), _inputs(X, self.layout)
        with _threads(X):
            for rows in gen_batches(len(X), 4_000_000 // max(self.task.n_outputs, 256)):
                found[rows, self.estimator.classes_] = self.estimator.predict_proba(X[rows])
        return found


def fit_baseline(
    name: str,
    X: np.ndarray,
    targets: Targets,
    *,
    kind: str = "table",
    layout: Layout | None = None,
    class_weight: Any = None,
    max_rows: int | Literal["auto"] | None = "auto",
    seed: int = 0,
    roles: Roles | None = None,
    losses: Sequence[Loss] = (),
) -> FittedBaseline:
    """Search `name`'s grid on the targets' folds, then fit the best setting on all rows.

    With no folds, the grid's first setting is taken. Past `max_rows` (None: no limit) a stratified
    sample stands in for the rows. Weights steer every search and fit, the KNN's only by class.
    With an exposure, each learns the rate, weighted by it. Boosting also takes the monotone columns
    among the `roles`, and tries each of the network's `losses`.
    """
    owners, targets = targets.written_out(seed)
    X = X if len(owners) == len(X) else X[owners]
    task, folds, start = targets.task, targets.folds, perf_counter()
    if name not in (known := BASELINES[task.name]):
        raise RBFlowError(f"There is no baseline {name!r}.{suggestion(name, known)}")
    baseline, y, labels = known[name], targets.y, task.split_labels(targets.y)
    roles, losses, scale = roles or Roles(), losses or [task.loss], (0.0, 1.0)
    X, exposure = _without(X, roles.exposures)
    if isinstance(task.loss, NumberLoss):  # Trees need no centering, and a log link allows none.
        scale = task.loss.origin if baseline.grid else 0.0, task.loss.unit
        y = (y / np.where(exposure > 0, exposure, 1) - scale[0]) / scale[1]
    # libsvm drops a class whose weight is zero, and then mislabels its pairwise values.
    weights = (targets.row_weights(class_weight) * exposure).clip(1e-9)
    limit = baseline.max_rows[kind] if max_rows == "auto" else max_rows
    final = _sample(np.arange(len(y)), labels, limit, seed)
    splits = [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(folds.max() + 1)
    ]
    if len(final) < len(y):
        size = min(len(final), baseline.search_rows)
        splits = [
            (_sample(a, labels, size, seed), _sample(b, labels, _JUDGED_ROWS, seed))
            for a, b in splits
        ]
    splits = [(rows, held) for rows, held in splits if len(held) and len(np.unique(y[rows])) > 1]

    estimator, layout = clone(baseline.estimator), None if baseline.grid else layout
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    if layout:
        estimator.set_params(categorical_features=[one_hot for *_, one_hot in layout])
    if layout and roles.signs:
        estimator.set_params(monotonic_cst=[roles.signs.get(start, 0) for start, *_ in layout])
    X = _inputs(X, layout)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), _threads(X):
        if baseline.grid is None:
            options = [loss.boosting_settings for loss in losses]
            choice = search_boosting(estimator, X, y, weights, splits, options)
        else:
            grid = baseline.grid(_VARIANCE[kind](X[final]))
            choice = _search(baseline, estimator, X, y, weights, splits, grid)
        own = weights[final] if baseline.grid else uneven(weights[final])
        estimator.set_params(**choice).fit(X[final], y[final], sample_weight=own)
    seconds, margins = perf_counter() - start, None
    choice = {key: value for key, value in choice.items() if key != "loss" or len(losses) > 1}
    facts = size_facts(choice, len(final), baseline.n_parameters(estimator))
    if hasattr(estimator, "support_"):
        facts["n_support_vectors"] = len(estimator.support_)
    if isinstance(estimator, SVC):
        margins = Margins.fit(estimator, X, y, weights, splits, task.n_outputs)
    return FittedBaseline(estimator, task, facts, seconds, margins, layout, scale, roles.exposures)


def _search(
    baseline: Baseline,
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    splits: list,
    grid: dict[str, list[Any]],
) -> dict[str, Any]:
    if not splits:
        return ParameterGrid(grid)[0]
    how = {"scoring": baseline.score, "cv": splits, "refit": False, "error_score": "raise"}
    search = GridSearchCV(estimator, grid, **how)
    return search.fit(X, y, sample_weight=weights).best_params_


def _without(X: np.ndarray, exposures: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The features with any exposure set to 0, and that exposure or else ones."""
    exposure = X[:, list(exposures)].prod(1, np.float64)
    return X * ~np.isin(np.arange(X.shape[1]), exposures) if exposures else X, exposure


def _inputs(X: np.ndarray, layout: Layout | None) -> np.ndarray:
    return native_columns(X, layout) if layout else X


def _threads(X: np.ndarray) -> threadpool_limits:
    return threadpool_limits(1 if X.size < _THREADED_CELLS else None)


def size_facts(choice: dict[str, Any], rows: int, n_parameters: int) -> dict[str, Any]:
    """A number takes four bytes, as it does in the RBF network's size."""
    size = {"n_parameters": int(n_parameters), "size_bytes": 4 * int(n_parameters)}
    return {"choice": choice, "training_rows": rows, **size}


def _sample(rows: np.ndarray, y: np.ndarray, limit: int | None, seed: int) -> np.ndarray:
    """`limit` of `rows` in the classes' proportions, with no class left out."""
    if limit is None or len(rows) <= max(limit, len(np.unique(y[rows]))):
        return rows
    return rows[~Split.of(y[rows]).test_rows(len(rows) - limit, seed)]
