"""What the estimators of classes add: probabilities, prediction sets and decisions."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from rbflow.data.audit import class_warnings
from rbflow.data.codes import looks_like_measurements
from rbflow.errors import RBFlowError, check_flags
from rbflow.estimators.base import RBFEstimator
from rbflow.findings import report
from rbflow.model.decisions import decide
from rbflow.model.fitted import Model
from rbflow.tasks.classification import Classification


class Classifier(ClassifierMixin, RBFEstimator):
    _task = Classification

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate calibrated class probabilities.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`.
        """
        return self._fitted.model_.predict_proba(self._inputs(X))

    def predict_set(
        self, X: Any, coverage: float = 0.9, *, per_class: bool = False
    ) -> NDArray[np.bool_]:
        """Find a set of classes for each input that holds the true one at a given rate.

        The sets are cross-conformal, so the rate is approximate, and holds for inputs that are
        drawn like the training examples. A set is empty where no class is likely enough.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        coverage : float, default=0.9
            The share of inputs whose set should hold their class.
        per_class : bool, default=False
            Reach that share within each class. Otherwise a rare class is the one left out.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes)
            The columns follow `classes_`.
        """
        check_flags(per_class=per_class)
        model = self._fitted.model_
        return model.sets(model.encode(self._inputs(X)).features, coverage, per_class)

    def decide(
        self,
        X: Any,
        *,
        min_confidence: float | None = None,
        abstain_on_novel: bool = False,
        threshold: float | None = None,
        positive: Any = None,
        probabilities: bool = False,
        coverage: float | None = None,
        per_class: bool = False,
        costs: Any = None,
        margin: float | None = None,
    ) -> pd.DataFrame:
        """Choose a label for each input, or abstain, as ``rbflow predict`` does.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        min_confidence : float, default=None
            Abstain where the chosen label's probability is below this.
        abstain_on_novel : bool, default=False
            Abstain where the novelty is above `novelty_threshold_`.
        threshold : float, default=None
            For two classes: choose `positive` where its probability reaches this.
        positive : label, default=None
            The class to which `threshold` applies. The default is the second of `classes_`.
        probabilities : bool, default=False
            Add a column ``p_CLASS`` for each class.
        coverage : float, default=None
            Add a column ``set``, with the labels that `predict_set` gives at this coverage.
        per_class : bool, default=False
            Let the sets cover each class.
        costs : mapping or array-like, default=None
            Choose the class of least expected cost. Give the cost of missing each class, as in
            ``{"bad": 5}``; of each mistake, as in ``{"bad": {"good": 5}}``; or a matrix with a row
            for each true class and a column for each answer. Other mistakes cost 1. The default
            is the model's own `costs` and `class_weight`.
        margin : float, default=None
            Abstain where less probability than this would have to move to change the decision.

        Returns
        -------
        DataFrame
            The columns are label (None to abstain), confidence, novelty and is_novel.
        """
        return decide(
            self._fitted.model_,
            self._inputs(X),
            min_confidence=min_confidence,
            abstain_on_novel=abstain_on_novel,
            threshold=threshold,
            positive=positive,
            probabilities=probabilities,
            coverage=coverage,
            per_class=per_class,
            costs=costs,
            margin=margin,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        y : array-like of shape (n_samples,)
            The true labels. A class that was read from a file as "1" may be given as 1.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight.

        Returns
        -------
        float
            The share of the predictions that are right.
        """
        model, labels = self._fitted.model_, self._target_column(y)
        predicted = model.task.encode(self.predict(X))
        return float(
            accuracy_score(model.task.known(labels), predicted, sample_weight=sample_weight)
        )

    def _read_targets(self, y: pd.Series) -> NDArray[Any]:
        labels = y.to_numpy()
        if (missing := pd.isna(labels)).any():
            raise RBFlowError(
                f"y contains NaN: {missing.sum():,} rows have no label, the first at position "
                f"{missing.argmax()}. Leave them out."
            )
        regressor = "CNNRBFRegressor" if "backbone" in vars(self) else "RBFRegressor"
        if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1).any():
            raise RBFlowError(f"Unknown label type: y is continuous. For numbers, use {regressor}.")
        check_classification_targets(labels)
        if looks_like_measurements(labels):
            report(
                f"y looks like measurements, and each of its {y.nunique():,} different numbers "
                f"becomes a class of its own. To predict a number, use {regressor}."
            )
        report(*class_warnings(labels))
        return labels

    def _adopt(self, model: Model) -> Self:
        self.classes_ = model.classes
        return super()._adopt(model)
