"""The questions about columns, which the estimators of tables answer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.tables.frames import as_frame
from rbflow.data.tables.names import find_column
from rbflow.errors import RBFlowError
from rbflow.estimators.base import RBFEstimator
from rbflow.inspection.contributions import contributions
from rbflow.inspection.counterfactuals.changes import find_changes
from rbflow.inspection.effects import effect
from rbflow.inspection.groups import find_weak_segments, score_groups
from rbflow.inspection.importance import importances
from rbflow.inspection.reasons import ReasonFinder
from rbflow.nn.modes import standard_modes


class TableQuestions(RBFEstimator):
    @property
    @standard_modes()
    def feature_importances_(self) -> NDArray[np.float64]:
        """One for each input column, in their order. They sum to 1."""
        return importances(self._fitted.model_).shares.to_numpy()

    @standard_modes()
    def effect(self, column: str | int, label: Any = None) -> pd.DataFrame:
        """Trace how the prediction moves with one column, where the training rows are.

        Parameters
        ----------
        column : str or int
            The column's name, or its position from 0.
        label : label, default=None
            The class whose log-odds are traced. The default is the second of two.

        Returns
        -------
        DataFrame
            Each ``value`` of the column, and its ``effect`` on the log-odds or the number, beside
            the average row. These are accumulated local effects.
        """
        return effect(self._fitted.model_, column, label).frame()

    @standard_modes()
    def contributions(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Split each prediction over the columns, as Shapley values.

        Parameters
        ----------
        X : table
            Inputs of the kind given to `fit`.
        label : label, default=None
            The class whose log-odds are split. The default is the second of two, and among more
            classes each row's predicted one.

        Returns
        -------
        DataFrame
            One column for each input column, and ``base``. A row sums to the log-odds, or to the
            predicted number.
        """
        return contributions(self._fitted.model_, self._inputs(X), label).frame()

    @standard_modes()
    def reasons(self, X: Any, label: Any = None, top: int = 4) -> pd.DataFrame:
        """Name the columns that count most toward an adverse answer, as reason codes.

        Parameters
        ----------
        X : table
            Inputs of the kind given to `fit`.
        label : label, default=None
            The adverse class. The default is the class of interest: the one that the pipeline
            named, or else the costliest to miss, and then the rarest. For a number, the reasons
            are what raises it.
        top : int, default=4
            The most reasons to give for a row.

        Returns
        -------
        DataFrame
            ``reason_1`` names a column, ``value_1`` is the row's cell in it, and ``amount_1``
            estimates its contribution; and so on, in falling order. A column that helped the row is
            never given, so the last ones may be missing. ``attrs["label"]`` is the adverse class.
        """
        return ReasonFinder(self._fitted.model_, label).reasons(self._inputs(X), top).frame()

    @standard_modes()
    def counterfactual(self, X: Any, to: Any, vary: Iterable[str] | None = None) -> pd.DataFrame:
        """Change few columns of each row, so that the model gives another answer.

        Parameters
        ----------
        X : table
            Inputs of the kind given to `fit`.
        to : label, number or (low, high)
            The wanted class, a number to reach, or a range to get into.
        vary : iterable of str, default=None
            The columns that may change. The default is all.

        Returns
        -------
        DataFrame
            Possible rows, with X's index and columns, and all NaN where none was found.
            ``attrs["changes"]`` has each row's changed columns, with their old and new values.
        """
        return find_changes(self._fitted.model_, self._inputs(X), to, vary).frame()

    @standard_modes()
    def group_scores(self, X: Any, y: Any, by: Any, selected: Any = None) -> pd.DataFrame:
        """Score the model for each value of some columns, on rows that it was not fitted on.

        Parameters
        ----------
        X : table
            Inputs of the kind given to `fit`, with any further columns that `by` names.
        y : array-like of shape (n_samples,)
            The true targets, or the name of their column in X.
        by : str, list of str, Series or DataFrame
            Columns of X, or the groups themselves. The model need not use them.
        selected : label, default=None
            The class that people hope for, whose rate gives the adverse-impact ratio. Of two, the
            default is the commoner.

        Returns
        -------
        DataFrame
            One row for each column, value, metric and class, with its ``score``, a 95% interval
            from ``low`` to ``high``, and the ``overall`` score.
        """
        table = as_frame(self._inputs(X))
        truth = self._truth(table, y)
        return score_groups(self._fitted.model_, table, truth, by, selected=selected).frame()

    @standard_modes()
    def weak_segments(self, X: Any, y: Any) -> pd.DataFrame:
        """Find where the model errs clearly more than elsewhere, on rows that it was not fitted on.

        Parameters
        ----------
        X : table
            Inputs of the kind given to `fit`. All of its columns are searched.
        y : array-like of shape (n_samples,)
            The true targets, or the name of their column in X.

        Returns
        -------
        DataFrame
            Up to five segments, each with its error beside that of the ``rest``. It is empty if
            none stands out from chance.
        """
        table = as_frame(self._inputs(X))
        return find_weak_segments(self._fitted.model_, table, self._truth(table, y)).frame()

    def _truth(self, table: pd.DataFrame, y: Any) -> pd.Series:
        if y is None:
            raise RBFlowError(
                "Scores need the true targets. Give them, or their column's name, as y."
            )
        if isinstance(y, str):
            header = list(map(str, table.columns))
            y = table.iloc[:, header.index(find_column(y, header, "y", "X"))]
        return self._target_column(y)
