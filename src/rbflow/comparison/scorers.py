"""How models are scored on the test rows and set against the network, for each task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from rbflow.comparison.scores import Units, evaluate, log_losses, mcnemar, paired_t_test
from rbflow.model.costs import Costs

Scores = dict[str, Any]


class Predictions(NamedTuple):
    """One model's coded predictions for the test rows and, for classes, its probabilities."""

    predicted: np.ndarray
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class Scorer(ABC):
    """It holds the test rows' coded targets, the names of any classes, and any costs to count."""

    y: np.ndarray
    labels: Sequence[str] = ()
    units: Units = None
    costs: Costs | None = None

    main: ClassVar[str]  # The metric that leads, and that cross-validation repeats.
    summary: ClassVar[tuple[str, ...]]  # Few enough for `dvc exp show` to fit a terminal.

    @staticmethod
    def of(y: np.ndarray, labels: Sequence[str], *rest: Any) -> "Scorer":
        return Classes(y, labels, *rest) if labels else Numbers(y, labels, *rest)

    @abstractmethod
    def scores(self, found: Predictions) -> Scores: ...

    @abstractmethod
    def leads(self, network: Predictions, other: Predictions) -> Scores:
        """The network's leads over the other, which are positive where it is better."""

    @abstractmethod
    def line(self, scores: Scores) -> str:
        """A model's result, for a terminal."""


class Classes(Scorer):
    main = "accuracy"
    summary = ("accuracy", "macro_f1", "cost", "cv_accuracy")

    def scores(self, found: Predictions) -> Scores:
        assert found.probabilities is not None
        scores = evaluate(self.y, found.probabilities, self.labels, found.predicted, self.units)
        if self.costs:
            scores["cost"] = float(self.costs.paid(self.y, found.predicted).mean())
        return scores

    def leads(self, network: Predictions, other: Predictions) -> Scores:
        assert network.probabilities is not None and other.probabilities is not None
        y, both = self.y, (network.predicted, other.predicted)
        losses = {
            "log_loss": [log_losses(y, p) for p in (network.probabilities, other.probabilities)]
        }
        if self.costs:
            losses["cost"] = [self.costs.paid(y, predicted) for predicted in both]
        leads = {"rbf_lead": float(np.mean(both[0] == y) - np.mean(both[1] == y))}
        leads["p_value"] = mcnemar(y, *both, self.units)
        for name, (mine, theirs) in losses.items():
            leads[f"{name}_lead"] = float(theirs.mean() - mine.mean())
            leads[f"{name}_p_value"] = paired_t_test(mine, theirs, self.units)
        return leads

    def line(self, scores: Scores) -> str:
        m = scores
        line = f"{m['accuracy']:7.2%}  ({m['accuracy_low']:.1%} to {m['accuracy_high']:.1%})"
        if "p_value" in m:
            line += f"  RBF {100 * m['rbf_lead']:+.2f} points, {evidence(m['p_value'])}"
        line = f"{line:58}  log loss {m['log_loss']:.3f}"
        if "p_value" in m:
            line += f", {evidence(m['log_loss_p_value'])}"
        if "cost" in m:
            line += f"  cost {m['cost']:.4g}"
        if "cost_p_value" in m:
            line += f", {evidence(m['cost_p_value'])}"
        return line + (f"  cross-validated {m['cv_accuracy']:.2%}" if "cv_accuracy" in m else "")


class Numbers(Scorer):
    main = "rmse"
    summary = ("rmse", "r2", "cv_rmse")

    def scores(self, found: Predictions) -> Scores:
        y = self.y
        return {
            "rmse": float(root_mean_squared_error(y, found.predicted)),
            "mae": float(mean_absolute_error(y, found.predicted)),
            "r2": float(r2_score(y, found.predicted)) if np.ptp(y) else None,
        }

    def leads(self, network: Predictions, other: Predictions) -> Scores:
        mine, theirs = np.square(network.predicted - self.y), np.square(other.predicted - self.y)
        lead = float(np.sqrt(theirs.mean()) - np.sqrt(mine.mean()))
        return {"rbf_lead": lead, "p_value": paired_t_test(mine, theirs, self.units)}

    def line(self, scores: Scores) -> str:
        m = scores
        line = f"RMSE {m['rmse']:<10,.6g} MAE {m['mae']:<10,.6g}"
        line += "" if m["r2"] is None else f" R2 {m['r2']:.3f}"
        if "p_value" in m:
            side = "better" if m["rbf_lead"] > 0 else "worse"
            line += f"  RBF {abs(m['rbf_lead']):,.6g} {side}, {evidence(m['p_value'])}"
        return line + (f"  cross-validated RMSE {m['cv_rmse']:,.6g}" if "cv_rmse" in m else "")


def evidence(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
