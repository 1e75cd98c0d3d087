"""Further peers, each searched on the same folds as the RBF network and the baselines."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline

PEERS = ("Nystroem", "evorbf")


def fit_peer(name: str, X: np.ndarray, y: np.ndarray, folds: np.ndarray, seed: int) -> Any:
    """The best of the peer's grid, fitted on all rows. None if the peer is not installed."""
    if name == "evorbf" and not find_spec("evorbf"):
        return None

    def correct(model: Any) -> int:
        held_out = [folds == fold for fold in range(folds.max() + 1)]
        return sum((model.fit(X[~h], y[~h]).predict(X[h]) == y[h]).sum() for h in held_out)

    return max(_grid(name, *X.shape, seed), key=correct).fit(X, y)


def _grid(name: str, rows: int, features: int, seed: int) -> list[Any]:
    centers = min(1000, int(0.7 * rows))
    gammas = [factor / features for factor in (0.25, 1, 4)]
    if name == "Nystroem":
        return [
            make_pipeline(
                Nystroem(gamma=gamma, n_components=centers, random_state=seed),
                RidgeClassifierCV(alphas=np.logspace(-5, 1, 4)),
            )
            for gamma in gammas
        ]
    from evorbf import RbfClassifier

    return [
        RbfClassifier(min(centers, 500), sigmas=(2 * gamma) ** -0.5, reg_lambda=ridge, seed=seed)
        for gamma in gammas
        for ridge in (1e-3, 0.1)
    ]
