"""From the held-out predictions to the scores behind prediction sets and intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from rbflow.data.features import Roles
from rbflow.model.conformal import Array, Intervals, Noise, Sets
from rbflow.model.held_out import HeldOut
from rbflow.tasks import Regression

TIE = 0.05  # Log probabilities that vary less than this from row to row count as tied.
MAX_SCORES = 20_000  # For the noise model.
WILD = 15  # Upper quartiles of the errors. A larger error counts as this much in the noise model.
KNOTS = 7
ROWS_FOR_A_KNOT = 40
# Ridge penalties on the features' weights. The first leaves the noise to the prediction alone.
PENALTIES = (1e3, 1.0, 0.1, 0.01)
TENT_PENALTY = 3.0  # Over the number of rows.


def fit_conformal(held_out: HeldOut, scale: float, roles: Roles) -> Sets | Intervals:
    if held_out.task.has_classes:
        return fit_sets(held_out, scale)
    return fit_intervals(held_out, roles.trends)


def fit_sets(held_out: HeldOut, scale: float) -> Sets:
    """`scale` is the factor by which the network's outputs were calibrated.

    Without evidence, all rows of a class score nearly alike, and the least difference in the final
    network could leave that whole class out of the sets. So such scores get some slack.
    """
    rows, logits = held_out.rows, held_out.outputs * scale
    slack = max(TIE - float(logits.log_softmax(1).std(0, correction=0).max()), 0.0)
    scores, y = (t.cpu().numpy() for t in (rows.losses(logits, rows.y) + slack, rows.y))
    order = np.lexsort((scores, y))  # The order of the rows would link a score to its row.
    return Sets(scores[order], y[order])


def fit_intervals(held_out: HeldOut, ignored: Sequence[int] = ()) -> Intervals:
    """A gamma regression gives each row's noise. Each row's score uses one fitted without it.

    The noise does not follow the `ignored` features.
    """
    chosen = np.random.default_rng(0).permutation(len(held_out.rows))[:MAX_SCORES]
    x, y, outputs = (
        part[chosen].cpu().numpy() for part in (held_out.rows.x, held_out.rows.y, held_out.outputs)
    )
    predicted = held_out.task.predict(outputs)
    errors = np.abs(y - predicted)
    unit = float(np.quantile(errors, 0.75)) or 1.0
    sizes = (errors / unit).clip(0.01, np.quantile(errors / unit, 0.995).clip(0.01, WILD))
    levels = np.linspace(0.02, 0.98, min(KNOTS, len(y) // ROWS_FOR_A_KNOT + 1))
    spread = x.std(0) + (np.ptp(x, axis=0) == 0)
    spread[list(ignored)] = np.inf
    noise = Noise(np.unique(np.quantile(predicted, levels)), x.mean(0), spread, x[:0], x[:0])
    terms, folds = noise.terms(x, predicted), held_out.folds[held_out.folds >= 0][chosen]
    folds = folds if np.ptp(folds) else np.arange(len(y)) % 5

    def fitted(rows: np.ndarray, penalty: float) -> Noise:
        ridge = np.where(np.arange(terms.shape[1]) < x.shape[1], penalty, TENT_PENALTY / len(y))
        weights = _gamma_regression(terms[rows], sizes[rows], ridge)
        logs = terms[rows] @ weights[:-1] + weights[-1]
        return replace(noise, weights=weights, limits=np.quantile(logs, [0.002, 0.998]))

    def cross_fitted(penalty: float) -> Array:
        found = np.ones(len(y))
        for fold in np.unique(folds) if np.ptp(folds) else ():
            found[folds == fold] = fitted(folds != fold, penalty).of_terms(terms[folds == fold])
        return found

    with threadpool_limits(1):  # For the reason that nn/threads.py gives.
        options = {penalty: cross_fitted(penalty) for penalty in PENALTIES}
        best = min(options, key=lambda p: np.mean(np.log(options[p]) + sizes / options[p]))
        noise, signed = fitted(folds >= 0, best), (y - predicted) / options[best]
    ends = np.array(cast(Regression, held_out.task).loss.limits)
    sides = _sides(signed)
    scores = np.sort(np.maximum(signed / sides[0], signed / sides[1]))
    return Intervals(**vars(noise), errors=np.sort(signed), scores=scores, ends=ends, sides=sides)


def _sides(errors: Array) -> Array:
    """How far an interval reaches down and up, in proportion: as far as the errors do.

    Few errors show the skew poorly, so the sides are drawn toward each other.
    """
    reach = np.quantile(errors, [0.05, 0.95]) * [-1, 1]
    reach = reach.clip(min=0.05 * reach.max()) if reach.max() > 0 else np.ones(2)
    trust = len(errors) / (len(errors) + 100)
    return np.array([-1, 1]) * (reach / reach.max()) ** trust


def _gamma_regression(terms: Array, sizes: Array, ridge: Array) -> Array:
    """Fisher scoring. Under a log link its matrix is the same in every step, so one inverse serves.

    scikit-learn's GammaRegressor has one penalty for all terms.
    """
    terms, ridge = np.column_stack([terms, np.ones(len(terms))]), np.append(ridge, 0)
    inverse = np.linalg.inv(terms.T @ terms / len(terms) + np.diag(ridge))
    weights = np.append(np.zeros(len(ridge) - 1), np.log(sizes.mean()))
    for _ in range(25):
        misfit = (sizes * np.exp(-terms @ weights) - 1).clip(max=30)
        weights += 0.6 * inverse @ (misfit @ terms / len(terms) - ridge * weights)
    return weights
