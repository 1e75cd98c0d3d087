"""What the four estimators share: scikit-learn's interface to a `Model`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted
from torch import nn

from rbflow.atomic import locked
from rbflow.data.targets import row_weights
from rbflow.errors import RBFlowError, check_flags
from rbflow.estimators.parameters import Parameters
from rbflow.findings import once_each
from rbflow.inspection.drift import drift
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.explainer import Explainer
from rbflow.inspection.explanations import Explanation, Prototype, Prototypes
from rbflow.model.fitted import Model
from rbflow.nn.modes import standard_modes
from rbflow.progress import show_progress
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.storage import save_model
from rbflow.storage.save import model_digest
from rbflow.tasks.base import Task
from rbflow.training.cross_fitting import cross_fit
from rbflow.training.data import Plan, Targets
from rbflow.training.editing import relabel, remove


class Labelled(NamedTuple):
    """The positions of the rows that have a target and a weight, and what was given for them."""

    rows: NDArray[np.int64]
    values: NDArray[Any]
    groups: NDArray[Any] | None
    weights: NDArray[np.float64] | None


class RBFEstimator(Parameters, BaseEstimator):
    """A subclass's `fit` builds a `Model` and ends with `return self._adopt(model)`."""

    model_: Model
    _task: ClassVar[type[Task]]
    _origin: Mapping[Path, str | None] = {}  # Where it was loaded from, and what that held.

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each input's number, or its likeliest class unless costs or weights are set.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`, or numbers.
        """
        return self._fitted.model_.predict(self._inputs(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """Measure how unlike the training data each input is.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The distance to the nearest training example or, for a classifier of images, a blend
            of that and a learned one. An input is novel, or out of distribution, above
            `novelty_threshold_`.
        """
        return self._fitted.model_.novelty(self._inputs(X))

    @standard_modes()
    def explain(
        self,
        X: Any,
        top: int = 3,
        *,
        label: Any = None,
        threshold: float | None = None,
        positive: Any = None,
        costs: Any = None,
    ) -> list[Explanation]:
        """Find the prototypes and columns behind each prediction.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        top : int, default=3
            How many prototypes to name.
        label : label, default=None
            Explain the case for this class, and not for the predicted one.
        threshold : float, default=None
            Explain the class that `decide` chooses at this threshold.
        positive : label, default=None
            The class to which `threshold` applies. The default is the second of `classes_`.
        costs : mapping or array-like, default=None
            Explain the class that `decide` chooses at these costs.

        Returns
        -------
        list of Explanation
            One for each input.
        """
        rules = {"label": label, "threshold": threshold, "positive": positive, "costs": costs}
        return self._fitted._explainer.explain(self._inputs(X), top, **rules)

    @standard_modes()
    def similar(
        self, X: Any, k: int = 5, *, label: Any = None, farthest: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Find the training examples nearest to each input, under the learned metric.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        k : int, default=5
            How many to find.
        label : label, default=None
            Search within this class only.
        farthest : bool, default=False
            Find the least similar examples instead.

        Returns
        -------
        distances : ndarray of shape (n_samples, k)
            The best match comes first.
        indices : ndarray of shape (n_samples, k)
            Positions among the training examples, for `examples`.
        """
        check_flags(farthest=farthest)
        return self._fitted._index.similar(self._inputs(X), k, label=label, farthest=farthest)

    @standard_modes()
    def typical(self, label: Any = None, k: int = 5, *, least: bool = False) -> NDArray[np.int64]:
        """Find the training examples of a class that the model finds the most or least typical.

        Parameters
        ----------
        label : label, default=None
            The class. The default, which a regressor needs, is all examples.
        k : int, default=5
            How many to find.
        least : bool, default=False
            Find the least typical examples instead.

        Returns
        -------
        ndarray of shape (k,)
            Positions among the training examples, for `examples`.
        """
        check_flags(least=least)
        return self._fitted._index.typical(label, k, least=least)

    @standard_modes()
    def suspects(self, k: int | None = None) -> pd.DataFrame:
        """Rank the training examples by how likely they are to be mislabelled.

        Parameters
        ----------
        k : int, default=None
            How many to list. The default is all.

        Returns
        -------
        DataFrame
            The columns are index, name, label, suggested and score. The score is the example's
            loss under a network that was not fitted on it. For a classifier of images, it also
            rises with the probability of the likeliest other class.
        """
        return self._fitted._index.suspects(k)

    @standard_modes()
    def prototypes(self) -> list[Prototype]:
        """Describe every center of the network.

        Returns
        -------
        list of Prototype
            Each has its target, the training examples that stand for it, and the size, outcome and
            traits of its segment. A notebook shows the list as a table.
        """
        return Prototypes(self._fitted._explainer.prototypes)

    def examples(self, indices: ArrayLike) -> pd.DataFrame:
        """Look up training examples.

        Parameters
        ----------
        indices : array-like of int
            Positions among the training examples, counted from 0.

        Returns
        -------
        DataFrame
            The columns are index, name and label, then a table's own.
        """
        return self._fitted._index.rows(indices)

    @standard_modes()
    def drift(self, X: Any) -> pd.DataFrame:
        """Find out whether new inputs differ from the training data, by enough to matter.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.

        Returns
        -------
        DataFrame
            One row for each input column, with ``drifted`` and a sentence on the ``change``.
            ``attrs["prototypes"]`` compares the mix of prototypes, which serves for images too,
            and ``attrs["drifted"]`` is the verdict on the whole.
        """
        return drift(self._fitted.model_, [self._inputs(X)]).frame()

    def add(self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more examples, which may be of new classes. The old inputs are not needed.

        The network is fitted again on the stored examples and the new ones. The new examples get
        the indices after the highest that the model has had.

        Parameters
        ----------
        X : table or images
            Inputs of the kind given to `fit`.
        y : array-like of shape (n_samples,), default=None
            The targets. Without them, X is a folder of class folders.
        groups : array-like of shape (n_samples,), default=None
            Examples that share a value, old or new, are never split between fitting and validation.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight. The default is the mean weight of the old examples.

        Returns
        -------
        self
            The edited estimator. After an error, it is as it was.
        """
        self._fitted.model_.examples  # noqa: B018  Without them, refuse before reading anything.
        with self._working():
            return self._adopt(self._added(X, y, groups, sample_weight))

    def remove(self, indices: ArrayLike) -> Self:
        """Forget training examples, and fit the network again without them.

        The other examples keep their indices. Nothing in a table's model is then computed from the
        removed ones. A model of images keeps its mean embedding, and any fine-tuning of its CNN.

        Parameters
        ----------
        indices : array-like of int
            As `suspects`, `similar` and `typical` give them.

        Returns
        -------
        self
            The edited estimator. After an error, it is as it was.
        """
        with self._fitted._working():
            return self._adopt(remove(self.model_, indices))

    def relabel(self, indices: ArrayLike, labels: Any) -> Self:
        """Correct the targets of training examples, and fit the network again.

        Parameters
        ----------
        indices : array-like of int
            As `suspects`, `similar` and `typical` give them.
        labels : array-like
            A target for each index, or one for all. It may be a new class.

        Returns
        -------
        self
            The edited estimator. After an error, it is as it was.
        """
        column = self._target_column(labels if np.ndim(labels) else [labels])
        if (missing := column.isna().to_numpy()).any():
            raise RBFlowError(
                f"The label at position {missing.argmax()} is NaN. To forget a row, use remove."
            )
        with self._fitted._working():
            values = self._read_targets(column) if len(column) else column.to_numpy()
            return self._adopt(relabel(self.model_, indices, values))

    def save(self, path: str | os.PathLike[str], examples: bool = True) -> None:
        """Write the model as a folder that `rbflow.load` opens.

        Parameters
        ----------
        path : str or path-like
            A new or empty folder, or one that holds a model to replace. The folder that this model
            was loaded from is refused if another edit has changed it since.
        examples : bool, default=True
            Keep the training examples, which `similar`, `typical`, `suspects` and edits need.
            A model whose centers are the features of training rows cannot do without them.
        """
        check_flags(examples=examples)
        model = self._fitted.model_
        model, folder = model if examples else model.without_examples(), Path(path).resolve()
        with locked(folder) if folder in self._origin else nullcontext():
            if folder in self._origin and model_digest(folder) not in (None, self._origin[folder]):
                raise RBFlowError(
                    f"The model in {path} has changed since it was loaded, and saving would lose "
                    "that change. Load it and edit it again, or save to another folder."
                )
            save_model(model, path)
            if folder in self._origin:
                self._origin = {folder: model_digest(folder)}

    @property
    def _fitted(self) -> Self:
        check_is_fitted(self, "model_")
        return self

    def _inputs(self, X: Any) -> Any:
        return X

    @contextmanager
    def _working(self) -> Iterator[None]:
        """The setting of a fit or an edit."""
        check_flags(verbose=self.verbose)
        progress = show_progress(delay=0) if self.verbose else nullcontext()
        with standard_modes(), once_each(), progress:
            yield

    def _added(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Model:
        raise NotImplementedError

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _read_targets(self, y: pd.Series) -> NDArray[Any]:
        """The targets as the task takes them, with NaN in a row to leave out."""
        raise NotImplementedError

    @staticmethod
    def _target_column(y: Any) -> pd.Series:
        """An array of objects is taken for what its items are."""
        values, name = column_or_1d(np.asarray(y), warn=True), getattr(y, "name", None) or "y"
        column = pd.Series(values, y.index if isinstance(y, pd.Series) else None, name=name)
        column = column.infer_objects()
        column.attrs = getattr(y, "attrs", {})
        return column

    def _labelled(self, y: Any, count: int, groups: Any, sample_weight: Any) -> Labelled:
        if y is None:
            raise RBFlowError(
                "Each example needs its target: this requires y to be passed, but the target y is "
                "None."
            )
        if len(column := self._target_column(y if np.asarray(y).ndim else [y])) != count:
            raise RBFlowError(f"X has {count:,} rows, but y has {len(column):,} labels.")
        if groups is not None and len(groups := np.asarray(groups)) != count:
            raise RBFlowError(f"There are {len(groups):,} groups for {count:,} rows.")
        values, weights = self._read_targets(column), sample_weight
        if values.dtype == object and (given := np.asarray(y)).dtype.kind in "US":
            values = given.ravel()  # pandas has no such type, and `classes_` should keep it.
        weights = None if weights is None else row_weights(weights, count, "sample_weight")
        rows = np.flatnonzero(~pd.isna(values) & (True if weights is None else weights > 0))
        if not len(rows):
            raise RBFlowError("No example has both a target and a weight above 0.")
        groups, weights = (None if part is None else part[rows] for part in (groups, weights))
        return Labelled(rows, values[rows], groups, weights)

    def _targets(
        self, y: Any, labelled: Labelled, seed: int, folds: Any = None, **inputs: Any
    ) -> Targets:
        inputs.setdefault("groups", labelled.groups)
        return Targets.of(
            labelled.values,
            ValidationSettings.among(self.get_params(deep=False)),
            seed,
            task_type=self._task,
            name=None if getattr(y, "name", None) in (None, "") else str(y.name),
            weights=labelled.weights,
            folds=None if folds is None else np.asarray(folds)[labelled.rows],
            **inputs,
        )

    def _plan(self, given: Mapping[str, Any]) -> Plan:
        settings = ClusterSettings.among(given), TrainSettings.among(given)
        return Plan(*settings, None, self._seed(), self.device, self._stored_parameters())

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.centers_ = model.centers
        self.choice_ = model.choice
        self.split_ = model.split
        self.history_ = model.provenance.history
        self.novelty_threshold_ = model.detector.threshold
        self._explainer, self._index = Explainer(model), ExampleIndex(model, cross_fit)
        return self

    def _restore(self, model: Model, given: Mapping[str, Any]) -> Self:
        """Become a stored model, with the parameters that it was fitted with."""
        known = self.get_params(deep=False)
        self.set_params(**{name: value for name, value in given.items() if name in known})
        return self._adopt(model)

    def _stored_parameters(self) -> dict[str, Any]:
        """The parameters that JSON can hold, so that a loaded model can be cloned and refitted."""
        return {
            name: _plain(value)
            for name, value in self.get_params(deep=False).items()
            if name not in ("device", "cache", "verbose")
            and not isinstance(value, nn.Module | np.random.RandomState)
        }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        plain: dict[str, Any] = {}
        for key, item in value.items():
            if isinstance(key, tuple):  # A cost of (true, answered).
                plain.setdefault(str(key[0]), {})[str(key[1])] = item
            else:
                plain[str(key)] = _plain(item)
        return plain
    if isinstance(value, np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
