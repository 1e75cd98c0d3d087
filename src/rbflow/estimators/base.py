"""What RBFClassifier and CNNRBFClassifier share: scikit-learn's interface to a `Model`."""

import os
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from torch import nn

from rbflow.data.limits import MAX_CLASSES
from rbflow.errors import RBFlowError
from rbflow.inspection.explanations import Explanation, Prototype
from rbflow.model.fitted import Model
from rbflow.settings import Settings
from rbflow.storage import save_model

S = TypeVar("S", bound=Settings)


class RBFEstimator(ClassifierMixin, BaseEstimator):
    """A subclass's `fit` builds a `Model` and ends with `return self._adopt(model)`."""

    model_: Model
    random_state: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each input."""
        return self._fitted.predict(self._inputs(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated probabilities, with a column for each of `classes_`."""
        return self._fitted.predict_proba(self._inputs(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """How unlike the training data each input is. Above `novelty_threshold_` it is novel."""
        return self._fitted.novelty(self._inputs(X))

    def decide(
        self,
        X: Any,
        *,
        min_confidence: float | None = None,
        abstain_on_novel: bool = False,
        threshold: float | None = None,
        positive: Any = None,
        probabilities: bool = False,
    ) -> pd.DataFrame:
        """label (None to abstain), confidence, novelty and is_novel, as `rbflow predict` gives.

        With `threshold`, the `positive` one of two classes is chosen from that probability up.
        """
        return self._fitted.decide(
            self._inputs(X),
            min_confidence=min_confidence,
            abstain_on_novel=abstain_on_novel,
            threshold=threshold,
            positive=positive,
            probabilities=probabilities,
        )

    def explain(self, X: Any, top: int = 3) -> list[Explanation]:
        """For each input, the `top` prototypes behind its prediction."""
        return self._fitted.explain(self._inputs(X), top)

    def similar(
        self, X: Any, k: int = 5, *, label: Any = None, farthest: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """(distances, indices) of the k nearest or farthest training rows, or of one class's."""
        return self._fitted.similar(self._inputs(X), k, label=label, farthest=farthest)

    def typical(self, label: Any, k: int = 5, *, least: bool = False) -> NDArray[np.int64]:
        """The indices of a class's k most, or least, typical training rows."""
        return self._fitted.typical(label, k, least=least)

    def suspects(self, k: int | None = None) -> pd.DataFrame:
        """Training rows that are probably mislabelled, likeliest first."""
        return self._fitted.suspects(k)

    def prototypes(self) -> list[Prototype]:
        """Every center, with its class and the training rows that stand for it."""
        return self._fitted.prototypes()

    def examples(self, indices: ArrayLike) -> pd.DataFrame:
        """The training rows at `indices`, as the model remembers them."""
        return self._fitted.examples(indices)

    def save(self, path: str | os.PathLike[str], examples: bool = True) -> None:
        """Write a folder that `rbflow.load` opens. It holds the training rows unless told not."""
        save_model(self._fitted if examples else self._fitted.without_examples(), path)

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _inputs(self, X: Any) -> Any:
        return X

    def _settings(self, kind: type[S]) -> S:
        given = self.get_params(deep=False)
        return kind(**{part.name: given[part.name] for part in fields(kind) if part.name in given})

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _labels(self, y: Any, rows: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The sorted classes, and each row's position among them."""
        if y is None:
            raise RBFlowError("fit requires y to be passed, but the target y is None.")
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(labels) != rows:
            raise RBFlowError(f"X has {rows:,} rows, but y has {len(labels):,} labels.")
        if (gaps := pd.isna(labels)).any():
            raise RBFlowError(
                f"y contains NaN: {gaps.sum():,} rows have no label, the first at position "
                f"{gaps.argmax()}. Leave them out."
            )
        check_classification_targets(labels)
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) < 2:
            raise RBFlowError("y holds only one class; a classifier needs at least two.")
        if len(classes) > MAX_CLASSES:
            raise RBFlowError(f"y holds {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return classes, codes.astype(np.int64)

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = model.classes
        self.centers_ = model.head.centers
        self.choice_ = model.head.choice
        self.history_ = model.head.history
        self.novelty_threshold_ = model.head.novelty_threshold
        model.head.parameters = model.head.parameters or self._stored_parameters()
        return self

    def _stored_parameters(self) -> dict[str, Any]:
        """The parameters that JSON can hold, so that a loaded model can be cloned and refitted."""
        return {
            name: {str(k): v for k, v in value.items()} if isinstance(value, Mapping) else value
            for name, value in self.get_params(deep=False).items()
            if name not in ("device", "cache")
            and not isinstance(value, nn.Module | np.random.RandomState)
        }
