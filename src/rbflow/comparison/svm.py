"""An SVM's probabilities, by Platt scaling of its margins on the validation folds.

`SVC(probability=True)` would draw folds of its own, which ignore groups and order.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.svm import SVC
from sklearn.utils import gen_batches

_BLOCK_CELLS = 4_000_000
_ABSENT = -1e3  # The margin of a class that the SVM never saw.


@dataclass(frozen=True)
class Margins:
    """logit_i = slope * min_j f_ij(x), plus `offset` for the second of two classes."""

    n_classes: int
    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def fit(
        cls, svm: SVC, X: np.ndarray, y: np.ndarray, weights: np.ndarray, splits: list, classes: int
    ) -> "Margins":
        if not splits:
            return cls(classes)
        fits = [(clone(svm).fit(X[a], y[a], weights[a]), X[b]) for a, b in splits]
        margins = np.concatenate([cls(classes)._margins(*fit) for fit in fits]).astype(float)
        rows = np.concatenate([held for _, held in splits])
        given = np.arange(len(rows)), y[rows]
        weights = weights[rows] * (margins[given] > _ABSENT)

        def loss(parameters: np.ndarray) -> float:
            logs = log_softmax(cls(classes, *parameters)._logits(margins), axis=1)[given]
            # A weak prior keeps the slope finite when no held-out row is wrong.
            return (0.05 * parameters @ parameters - weights @ logs) / (weights.sum() or 1)

        found = minimize(loss, [2, 0], bounds=[(1e-3, None), (None, None)], options={"eps": 1e-4})
        return cls(classes, *found.x.tolist())

    def probabilities(self, svm: SVC, X: np.ndarray) -> np.ndarray:
        return softmax(self._logits(self._margins(svm, X)), axis=1)

    def _logits(self, margins: np.ndarray) -> np.ndarray:
        return margins * self.slope + ([0, self.offset] if self.n_classes == 2 else 0)

    def _margins(self, svm: SVC, X: np.ndarray) -> np.ndarray:
        k = len(svm.classes_)
        i, j = np.triu_indices(k, 1)
        margins = np.full((len(X), self.n_classes), _ABSENT, np.float32)
        for rows in gen_batches(len(X), 1 + _BLOCK_CELLS // k**2):
            values = svm.decision_function(X[rows])
            values = -values[:, None] if k == 2 else values  # scikit-learn flips the sign for two.
            table = np.full((len(values), k, k), np.inf)
            table[:, i, j], table[:, j, i] = values, -values
            margins[rows, svm.classes_] = table.min(axis=2)
        return margins
