"""The RBF network for tables, as scikit-learn estimators."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags, check_array

from rbflow.data.audit import column_warnings
from rbflow.data.columns.overrides import ROLES
from rbflow.data.detection import encoder_settings, find_structure, groups_of, times_of
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.frames import as_array, as_frame, named_frame, with_names
from rbflow.data.target_units import target_unit
from rbflow.errors import RBFlowError
from rbflow.estimators.classifier import Classifier
from rbflow.estimators.parameters import documented
from rbflow.estimators.questions import TableQuestions
from rbflow.estimators.regressor import Regressor
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.settings import EmbedSettings, StructureSettings
from rbflow.training.data import TrainingSet
from rbflow.training.editing import add
from rbflow.training.fit import fit_model


@dataclass(repr=False, eq=False)
class TableEstimator(TableQuestions):
    """The parameters and the fit, for either task."""

    n_centers: int | str = "auto"
    kernel: str = "auto"
    metric: str = "auto"
    _: KW_ONLY
    schedule: str = "one_cycle"
    patience: int | None = 10
    scaling: str = "auto"
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    images: Sequence[str] = ()
    time: str | None = "auto"
    group: str | None = "auto"
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None
    backbone: str | os.PathLike[str] = "auto"
    cache: str | os.PathLike[str] | None = None

    def fit(self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the network, and settle every "auto" on validation folds of X.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            Raw columns: unscaled, with any missing values, categories, dates, text and images.
        y : array-like of shape (n_samples,)
            The targets.
        groups : array-like of shape (n_samples,), default=None
            Rows that share a value are never split between fitting and validation. With these,
            `time` and `group` are not looked for.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight in the loss and in validation. One of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        given = self.get_params(deep=False)
        plan, table = self._plan(given), _as_table(X)
        with self._working():
            labelled = self._labelled(y, len(table), groups, sample_weight)
            if not self._task.has_classes:
                unit = target_unit(
                    y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel())
                )
                plan = replace(plan, parameters=plan.parameters | unit)
            kept = labelled.rows if len(labelled.rows) < len(table) else None
            table = table if kept is None else table.take(kept, axis=0)
            roles = {name: given[name] for name in ROLES}
            frame, asked = with_names(as_frame(table)), StructureSettings.among(given)
            structure = find_structure(frame, asked, roles, has_groups=groups is not None)
            rows: Any = {"times": times_of(frame, structure), "structure": structure}
            rows |= {"groups": groups_of(frame, structure)} if structure.group else {}
            roles = encoder_settings(frame, roles, structure, plan.train)
            coded = self._task.fit(labelled.values).encode(labelled.values)
            encoder = TableEncoder.fit(table, **roles, targets=coded, weights=labelled.weights)
            features = encoder.from_cells(cells := encoder.cells(table))
            alike: Any = {"columns": encoder.hashes(cells, features), "kin": encoder.kin(cells)}
            targets = self._targets(y, labelled, plan.seed, features=features, **alike, **rows)
            lesson = targets.lesson | {"embedder": self._embed}
            encoder, cells, features = encoder.learn(cells, features, **lesson)
            report(*column_warnings(encoder, as_frame(table), targets.y, self._task.has_classes))
            data = TrainingSet(encoder, features, targets, _names(X, table), None, cells, kept)
            return self._adopt(fit_model(data, plan))

    def _embed(self, images: Sequence[Any]) -> tuple[Any, Any]:
        from rbflow.data.images.embedding import frozen_cnn

        settings = EmbedSettings.among(self._stored_parameters())
        cache = Path(self.cache).expanduser() if self.cache else None
        return frozen_cnn(images, settings, cache, self.device)

    def _added(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Model:
        table = self._inputs(X)
        rows, values, groups, weights = self._labelled(y, len(table), groups, sample_weight)
        table = table.take(rows, axis=0)
        return add(self.model_, table, values, groups, weights, names=_names(X, table))

    def _adopt(self, model: Model) -> Self:
        assert isinstance(model.encoder, TableEncoder)
        self.n_features_in_ = len(model.encoder.input_names)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoder.has_names:
            self.feature_names_in_ = np.array(model.encoder.input_names, dtype=object)
        return super()._adopt(model)

    def _inputs(self, X: Any) -> Any:
        table = _as_table(X)
        if not isinstance(table, pd.DataFrame) and table.shape[1] != self.n_features_in_:
            raise RBFlowError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@documented
class RBFClassifier(Classifier, TableEstimator):
    """A radial-basis-function network that classifies the rows of a table.

    The outputs are ``y_k(x) = sum_j w_jk h(r_j(x)) + w_0k``, for a kernel h and learned distances
    r_j to the centers. Every "auto" is settled from the training rows.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the rise in held-out loss when it is shuffled. They sum to 1.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RBFClassifier(n_centers=9).fit(X, y).predict(X[:2])
    array([0, 0])
    """


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class RBFRegressor(Regressor, TableEstimator):
    """A radial-basis-function network that predicts a number for the rows of a table.

    The output is ``y(x) = sum_j w_j h(r_j(x)) + w_0``, for a kernel h and learned distances r_j to
    the centers. Every "auto" is settled from the training rows. Quantile groups of the target take
    the place of classes when centers are placed.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the rise in held-out loss when it is shuffled. They sum to 1.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> RBFRegressor().fit(X, y).predict_interval(X[:2], coverage=0.9).shape
    (2, 2)
    """

    loss: str = "auto"
    quantile: float | None = None
    tweedie_power: float = 1.5
    exposure: str | None = None


def _names(X: Any, table: Any) -> Any:
    """The index of the `table` that was read from X, if X has one of its own."""
    named = isinstance(X, pd.DataFrame) and not isinstance(X.index, pd.MultiIndex)
    return table.index.to_numpy() if named else None


def _as_table(X: Any) -> Any:
    """A frame or, after scikit-learn's checks, an array."""
    if (frame := named_frame(X)) is not None:
        return frame
    if (array := as_array(X)).ndim == 1 and len(array) and all(isinstance(v, str) for v in array):
        raise RBFlowError("X must be a table. For one column of text, pass DataFrame({'text': X}).")
    return check_array(array, dtype=None, ensure_all_finite=False)
