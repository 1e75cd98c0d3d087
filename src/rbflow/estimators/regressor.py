"""What the estimators of numbers add: prediction intervals."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length

from rbflow.data.targets import measurements
from rbflow.errors import RBFlowError
from rbflow.estimators.base import RBFEstimator
from rbflow.findings import report
from rbflow.model.decisions import decide
from rbflow.tasks.regression import Regression


class Regressor(RegressorMixin, RBFEstimator):
    _task = Regression

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.floating]:
        """Find an interval for each input that holds the true number at a given rate.

        The intervals are cross-conformal, so the rate is approximate, and holds for inputs that
        are drawn like the training examples. They are wider where the target is noisier.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        coverage : float, default=0.9
            The share of inputs whose interval should hold their target.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The low and the high end.
        """
        model = self._fitted.model_
        return model.intervals(model.encode(self._inputs(X)).features, coverage)

    def decide(
        self,
        X: Any,
        *,
        coverage: float | None = None,
        abstain_on_novel: bool = False,
        costs: Any = None,
    ) -> pd.DataFrame:
        """Predict a number for each input, or abstain, as ``rbflow predict`` does.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        coverage : float, default=None
            Add the columns ``low`` and ``high``, which `predict_interval` gives at this coverage.
        abstain_on_novel : bool, default=False
            Abstain where the novelty is above `novelty_threshold_`.
        costs : mapping, default=None
            The cost of each unit too high and too low, as in ``{"over": 1, "under": 3}``. The
            prediction then leans to the cheaper side, to the quantile of least expected cost.

        Returns
        -------
        DataFrame
            The columns are prediction (NaN to abstain), novelty and is_novel.
        """
        model, inputs = self._fitted.model_, self._inputs(X)
        return decide(
            model, inputs, coverage=coverage, abstain_on_novel=abstain_on_novel, costs=costs
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², the share of the targets' variance that the predictions account for.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        y : array-like of shape (n_samples,)
            The true targets, written in any way that `fit` takes. Missing ones are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight.

        Returns
        -------
        float
            1 for perfect predictions, and 0 for always guessing the mean.
        """
        column, predicted = self._target_column(y), self.predict(X)
        check_consistent_length(column, predicted, sample_weight)
        y = self._read_targets(column)
        known = ~np.isnan(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(y[known], predicted[known], sample_weight=weights))

    def _read_targets(self, y: pd.Series) -> NDArray[Any]:
        numbers = measurements(y, "Correct or empty it. For classes, use a classifier.")
        if (missing := np.isnan(numbers)).all():
            raise RBFlowError("y contains NaN and nothing else, so no row has a target.")
        if missing.any():
            report(
                f"Left out {missing.sum():,} row(s) with no target, the first at position "
                f"{missing.argmax()}."
            )
        return numbers
