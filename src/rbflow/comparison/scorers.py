"""How models are scored on the test rows and set against the network, for each task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from rbflow.comparison.scores import (
    evaluate,
    evaluate_numbers,
    log_losses,
    mcnemar,
    mean_error,
    paired_t_test,
)
from rbflow.data.uncertainty import Units, share_interval
from rbflow.model.costs import Costs
from rbflow.tasks.losses import NumberLoss

SIGNIFICANCE = 0.05
TOO_SMALL = 0.005  # A lead of less than this share of the loss does not matter, however sure it is.

MEASURES = {"rmse": "RMSE", "deviance": "deviance", "pinball": "pinball loss"}

Scores = dict[str, Any]
Outcome = Literal["win", "noise", "level", "loss"]


class Predictions(NamedTuple):
    """One model's coded predictions for the test rows and, for classes, its probabilities."""

    predicted: np.ndarray
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class Scorer(ABC):
    """It holds the test rows' coded targets, the names of any classes, and any costs to count.

    Numbers are also scored by the measure of their `loss`, which leads if the user `chose` it.
    """

    y: np.ndarray
    labels: Sequence[str] = ()
    units: Units = None
    costs: Costs | None = None
    loss: Any = None
    chose: bool = False

    summary: ClassVar[tuple[str, ...]]  # Few enough for `dvc exp show` to fit a terminal.

    @staticmethod
    def of(y: np.ndarray, labels: Sequence[str], *rest: Any, **named: Any) -> "Scorer":
        return (Classes if labels else Numbers)(y, labels, *rest, **named)

    @property
    @abstractmethod
    def main(self) -> str:
        """The metric that leads, and that cross-validation repeats."""

    @abstractmethod
    def scores(self, found: Predictions) -> Scores: ...

    @abstractmethod
    def leads(self, network: Predictions, other: Predictions) -> Scores:
        """The network's leads over the other, which are positive where it is better."""

    @abstractmethod
    def line(self, scores: Scores) -> str:
        """A model's result, for a terminal."""


class Classes(Scorer):
    summary = ("accuracy", "macro_f1", "cost", "cv_accuracy")

    @property
    def main(self) -> str:
        return "accuracy"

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
    """A target with no deviance, such as a refund, is left out of that score for every model."""

    loss: NumberLoss | None
    summary = (*MEASURES, "r2", "coverage", *(f"cv_{name}" for name in MEASURES))

    @cached_property
    def measured(self) -> np.ndarray:
        """The rows that have a score under the loss's own measure."""
        if self.loss is None or self.loss.measure == "rmse":
            return np.zeros(len(self.y), bool)
        return np.isfinite(self.loss.errors(self.y, np.ones(len(self.y))))

    @property
    def main(self) -> str:
        return self.loss.measure if self.loss and self.chose and self.measured.any() else "rmse"

    def errors(self, predicted: np.ndarray, measure: str) -> tuple[np.ndarray, Units]:
        """Each scored row's part in the `measure`, and those rows' units."""
        if self.loss is None or measure == "rmse":
            return np.square(predicted - self.y), self.units
        units = None if self.units is None else self.units[self.measured]
        return self.loss.errors(self.y, predicted)[self.measured], units

    def error(self, predicted: np.ndarray) -> float:
        """The main score."""
        mean = float(self.errors(predicted, self.main)[0].mean())
        return mean**0.5 if self.main == "rmse" else mean

    def scores(self, found: Predictions) -> Scores:
        loss, predicted = self.loss, found.predicted
        if loss is None or loss.predicts_mean:
            scores = evaluate_numbers(self.y, predicted, self.units)
        else:  # A quantile is meant to miss the mean, so it has no RMSE.
            low, high = share_interval(under := self.y <= predicted, self.units)
            scores = {"coverage": float(under.mean()), "coverage_low": low, "coverage_high": high}
        if loss and self.measured.any():
            scores |= mean_error(loss.measure, *self.errors(predicted, loss.measure))
        return scores if self.main == "rmse" else {"measure": self.main} | scores

    def leads(self, network: Predictions, other: Predictions) -> Scores:
        (mine, units), (theirs, _) = (self.errors(p.predicted, self.main) for p in (network, other))
        lead = self.error(other.predicted) - self.error(network.predicted)
        return {"rbf_lead": lead, "p_value": paired_t_test(mine, theirs, units)}

    def line(self, scores: Scores) -> str:
        m, main = scores, self.main
        line = f"{MEASURES[main]} {m[main]:<10,.6g}"
        if "coverage" in m:
            line += f" covers {m['coverage']:.1%}"
        elif main != "rmse":
            line += f" RMSE {m['rmse']:<10,.6g}"
        else:
            line += f" deviance {m['deviance']:<10,.6g}" if "deviance" in m else ""
            line += f" MAE {m['mae']:<10,.6g}" + ("" if m["r2"] is None else f" R2 {m['r2']:.3f}")
        if "p_value" in m:
            lead = m["rbf_lead"]
            side = f"{abs(lead):,.6g} {'better' if lead > 0 else 'worse'}, {evidence(m['p_value'])}"
            line += f"  RBF {side if matters(lead, m[main]) else 'about the same'}"
        elif main == "rmse" and m.get("r2_low") is not None:
            line += f" ({m['r2_low']:.2f} to {m['r2_high']:.2f})"
        if f"cv_{main}" in m:
            line += f"  cross-validated {MEASURES[main]} {m[f'cv_{main}']:,.6g}"
        return line


def matters(lead: float, loss: float) -> bool:
    return abs(lead) > TOO_SMALL * loss


def outcome(lead: float, loss: float, p_value: float) -> Outcome:
    """Of a `lead` over a model with this `loss`. "level" is beyond noise, but too small."""
    if p_value >= SIGNIFICANCE:
        return "noise"
    return "level" if not matters(lead, loss) else "win" if lead > 0 else "loss"


def evidence(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
