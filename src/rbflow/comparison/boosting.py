"""The gradient boosting baseline: its own view of a table's columns, and its own search."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

Layout = Sequence[tuple[int, int, bool]]  # Of each input: its features, and if they are one-hot.

LEAVES = (6, 31)
MAX_TREES, PATIENCE = 1500, 30
# Without the L2 penalty, a class of a few rows makes the leaves' values run away.
SETTINGS: dict[str, Any] = {
    "l2_regularization": 1.0,
    "learning_rate": 0.05,
    "max_features": 0.7,
    "early_stopping": False,
}


def native_columns(X: np.ndarray, layout: Layout) -> np.ndarray:
    """One column for each of the table's: a number or a category's code, and NaN where missing."""
    columns = np.empty((len(X), len(layout)), np.float32)
    for column, (start, stop, one_hot) in zip(columns.T, layout, strict=True):
        own = X[:, start:stop]
        if one_hot:
            column[:] = np.where(own.any(1), own.argmax(1), np.nan)
        else:
            column[:] = np.where(own[:, 1:].any(1), np.nan, own[:, 0])
    return columns


def search_boosting(
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    splits: list,
    losses: Sequence[dict[str, Any]],
) -> dict[str, Any]:
    """The size of tree with the lowest validation loss, and its mean best number of trees.

    Several `losses` are compared by squared error, as the network's are.
    """
    fixed = {"min_samples_leaf": int(np.clip(len(y) // 20, 1, 20))}
    if not splits:
        return fixed | losses[-1] | {"max_leaf_nodes": LEAVES[0], "max_iter": 100}
    found = []
    for loss, leaves in product(losses, LEAVES):
        choice, trees, score = fixed | loss | {"max_leaf_nodes": leaves}, [], 0.0
        stopping = {"early_stopping": True, "n_iter_no_change": PATIENCE, "max_iter": MAX_TREES}
        for rows, held in splits:
            held = held[np.isin(y[held], y[rows])] if is_classifier(estimator) else held
            judged = {
                "X_val": X[held],
                "y_val": y[held],
                "sample_weight_val": uneven(weights[held]),
            }
            # Where the classes separate, the loss creeps toward zero for hundreds of trees.
            least_gain = 0.5 / max(len(held), 1) if is_classifier(estimator) else 1e-4
            model = clone(estimator).set_params(**choice, **stopping, tol=least_gain)
            curve = model.fit(X[rows], y[rows], uneven(weights[rows]), **judged).validation_score_
            trees.append(curve.argmax())
            if len(losses) > 1:
                score -= weights[held] @ np.square(model.predict(X[held]) - y[held])
            else:
                score += curve.max()
        found.append((score, choice | {"max_iter": max(round(float(np.mean(trees))), 1)}))
    return max(found, key=lambda option: option[0])[1]


def uneven(weights: np.ndarray) -> np.ndarray | None:
    """None for equal weights: with any weights, binning a column takes many times as long."""
    return weights if np.ptp(weights) else None


def boosting_size(model: Any) -> int:
    """A column and a threshold for each split, and a value for each leaf, of full-grown trees."""
    return model.n_iter_ * model.n_trees_per_iteration_ * (3 * model.max_leaf_nodes - 2)
