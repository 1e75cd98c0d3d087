"""What each kind of mistake costs, and which class is therefore the cheapest to answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.errors import RBFlowError, setting
from rbflow.settings import TrainSettings
from rbflow.tasks import Classification, Task

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Costs:
    """Missing class k costs `missed[k]`, and a right answer nothing.

    Each of the `pairs` (true, answered) costs its `extra` more. A full matrix would not do, since
    there may be 10,000 classes.
    """

    missed: Array
    pairs: NDArray[np.int64]  # (2, m)
    extra: Array

    @classmethod
    def of(cls, task: Classification, given: Any = None, weights: Array | None = None) -> "Costs":
        """From a user's costs, each times the weight of its true class. Others cost 1."""
        missed, named = np.ones(task.n_outputs), {}
        for labels, cost in _entries(given, task):
            if not isinstance(cost, Real) or not 0 <= float(cost) < inf:
                where = " answered as ".join(map(repr, labels))
                raise RBFlowError(f"The cost of {where} must be 0 or more; got {cost!r}.")
            if len(codes := tuple(map(task.code, labels))) == 1:
                missed[codes] = cost
            else:
                named[codes] = float(cost)
        true, answered = pairs = np.array(list(named), np.int64).reshape(-1, 2).T
        extra = np.array(list(named.values())) - missed[true] * (true != answered)
        weights = np.ones_like(missed) if weights is None else weights
        costs = cls(missed * weights, np.ascontiguousarray(pairs), extra * weights[true])
        if not (costs.class_weights > 0).any():
            raise RBFlowError(
                f"In {setting('train.costs')}, no mistake costs more than the right answer."
            )
        return costs

    def gains(self, p: Array) -> Array:
        """Minus each answer's expected cost, plus a constant for each row of probabilities."""
        gains = p * self.missed
        np.subtract.at(gains.T, self.pairs[1], (p[:, self.pairs[0]] * self.extra).T)
        return gains

    def of_answering(self, code: int) -> Array:
        """The cost of one answer, for each true class."""
        costs, own = self.missed.copy(), self.pairs[1] == code
        costs[code] = 0
        costs[self.pairs[0, own]] += self.extra[own]
        return costs

    def paid(self, y: NDArray[np.int64], answers: NDArray[np.int64]) -> Array:
        """Each row's cost. A class that the model lacks costs as much as the average one."""
        paid = np.empty(len(y))
        for code in np.unique(answers).tolist():
            costs = np.append(self.of_answering(code), self.missed.mean())
            paid[answers == code] = costs[y[answers == code].clip(max=len(self.missed))]
        return paid

    @property
    def class_weights(self) -> Array:
        """The mean regret of missing each class. For two classes, these say all."""
        (true, answered), count = self.pairs, len(self.missed)
        shares = np.where(true == answered, -1, 1 / (count - 1))
        return (self.missed + np.bincount(true, self.extra * shares, count)).clip(min=0)

    def clearance(self, p: Array) -> Array:
        """How much probability would have to move for the second best answer to take over."""
        gains = self.gains(p)
        best, second = (-gains).argsort(1, "stable")[:, :2].T
        rows, spans = np.arange(len(p)), np.ones(len(p))
        for one, other in set(zip(best.tolist(), second.tolist(), strict=True)):
            apart = np.ptp(self.of_answering(one) - self.of_answering(other))
            spans[(best == one) & (second == other)] = apart or 1
        return (gains[rows, best] - gains[rows, second]) / spans

    def merits(self, outputs: Array) -> Array:
        """Scores in log-odds, of which the highest is the answer."""
        if not len(self.extra):
            return outputs + np.log(self.missed.clip(min=1e-300))
        p = np.exp(outputs - outputs.max(1, keepdims=True))
        costs = np.column_stack([self.of_answering(code) for code in range(p.shape[1])])
        return -np.log((p @ (costs - costs.min(1, keepdims=True))).clip(min=1e-300))


def decision_costs(task: Task, y: NDArray[Any], settings: TrainSettings) -> Costs | None:
    """The costs that a model keeps, from its `costs` and `class_weight`."""
    if settings.costs is None and settings.class_weight is None:
        return None
    if not isinstance(task, Classification):
        task.row_weights(y, settings.class_weight)  # It says why that is refused.
        raise RBFlowError(
            f"{setting('train.costs')} is for classes, and this target is a number. Give the costs "
            "of errors over and under when you predict."
        )
    return Costs.of(task, settings.costs, task.class_weights(y, settings.class_weight))


def _entries(given: Any, task: Classification) -> list[tuple[tuple[Any, ...], Any]]:
    """((true,), cost) or ((true, answered), cost), from any of the forms that users may give."""
    if given is None:
        return []
    if isinstance(given, pd.DataFrame):
        given = given.to_dict("index")
    if isinstance(given, pd.Series):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        if (matrix := np.array(given, object)).shape != (task.n_outputs,) * 2:
            raise RBFlowError(
                f"{setting('train.costs')} must give the cost of missing each class, as in "
                "{bad: 5}, or of each mistake, as in {bad: {good: 5}}, or be a matrix with a row "
                f"for each true class and a column for each answer; got {given!r}."
            )
        given = pd.DataFrame(matrix, task.classes, task.classes).to_dict("index")
    entries: list[tuple[tuple[Any, ...], Any]] = []
    for true, cost in given.items():
        if isinstance(cost, Mapping):
            entries += [((true, answered), value) for answered, value in cost.items()]
        else:
            entries.append((true if isinstance(true, tuple) else (true,), cost))
    return entries
