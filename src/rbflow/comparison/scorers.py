"""How models are scored on the test rows and set against the network, for each task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from rbflow.comparison.scores import evaluate, evaluate_numbers, log_losses, mcnemar, paired_t_test
from rbflow.data.uncertainty import Units
from rbflow.model.costs import Costs

SIGNIFICANCE = 0.05
TOO_SMALL = 0.005  # A lead of less than this share of the loss does not matter, however sure it is.

Scores = dict[str, Any]
Outcome = Literal["win", "noise", "level", "loss"]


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
        return evaluate_numbers(self.y, found.predicted, self.units)

    def leads(self, network: Predictions, other: Predictions) -> Scores:
        mine, theirs = np.square(network.predicted - self.y), np.square(other.predicted - self.y)
        lead = float(np.sqrt(theirs.mean()) - np.sqrt(mine.mean()))
        return {"rbf_lead": lead, "p_value": paired_t_test(mine, theirs, self.units)}

    def line(self, scores: Scores) -> str:
        m = scores
        line = f"RMSE {m['rmse']:<10,.6g} MAE {m['mae']:<10,.6g}"
        line += "" if m["r2"] is None else f" R2 {m['r2']:.3f}"
        if "p_value" in m:
            lead = m["rbf_lead"]
            side = f"{abs(lead):,.6g} {'better' if lead > 0 else 'worse'}, {evidence(m['p_value'])}"
            line += f"  RBF {side if matters(lead, m['rmse']) else 'about the same'}"
        elif m.get("r2_low") is not None:
            line += f" ({m['r2_low']:.2f} to {m['r2_high']:.2f})"
        return line + (f"  cross-validated RMSE {m['cv_rmse']:,.6g}" if "cv_rmse" in m else "")


def matters(lead: float, loss: float) -> bool:
    return abs(lead) > TOO_SMALL * loss


def outcome(lead: float, loss: float, p_value: float) -> Outcome:
    """Of a `lead` over a model with this `loss`. "level" is beyond noise, but too small."""
    if p_value >= SIGNIFICANCE:
        return "noise"
    return "level" if not matters(lead, loss) else "win" if lead > 0 else "loss"


def evidence(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
