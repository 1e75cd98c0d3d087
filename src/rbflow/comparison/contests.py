"""How models are scored on the test rows and set against the network, for each task."""

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from rbflow.comparison.scores import evaluate, log_losses, mcnemar, paired_t_test
from rbflow.model.costs import Costs

Scores = dict[str, Any]


class Answers(NamedTuple):
    """One model's coded predictions for the test rows and, for classes, its probabilities."""

    predicted: np.ndarray
    probabilities: np.ndarray | None = None


class Contest(Protocol):
    main: ClassVar[str]  # The metric that leads, and that cross-validation repeats.
    summary: ClassVar[tuple[str, ...]]  # Few enough for `dvc exp show` to fit a terminal.

    def scores(self, y: np.ndarray, answers: Answers, labels: list[str]) -> Scores: ...

    def duel(self, y: np.ndarray, network: Answers, other: Answers) -> Scores:
        """The network's leads over the other, which are positive where it is better."""

    def line(self, scores: Scores) -> str:
        """A model's result, for a terminal."""


class Classes(Contest):
    main = "accuracy"
    summary = ("accuracy", "macro_f1", "cost", "cv_accuracy")

    def scores(self, y: np.ndarray, answers: Answers, labels: list[str]) -> Scores:
        assert answers.probabilities is not None
        return evaluate(y, answers.probabilities, labels, answers.predicted)

    def duel(self, y: np.ndarray, network: Answers, other: Answers) -> Scores:
        assert network.probabilities is not None and other.probabilities is not None
        mine, theirs = log_losses(y, network.probabilities), log_losses(y, other.probabilities)
        return {
            "rbf_lead": float(np.mean(network.predicted == y) - np.mean(other.predicted == y)),
            "p_value": mcnemar(y, network.predicted, other.predicted),
            "log_loss_lead": float(theirs.mean() - mine.mean()),
            "log_loss_p_value": paired_t_test(mine, theirs),
        }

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


class Numbers(Contest):
    main = "rmse"
    summary = ("rmse", "r2", "cv_rmse")

    def scores(self, y: np.ndarray, answers: Answers, labels: list[str]) -> Scores:
        return {
            "rmse": float(root_mean_squared_error(y, answers.predicted)),
            "mae": float(mean_absolute_error(y, answers.predicted)),
            "r2": float(r2_score(y, answers.predicted)) if np.ptp(y) else None,
        }

    def duel(self, y: np.ndarray, network: Answers, other: Answers) -> Scores:
        mine, theirs = np.square(network.predicted - y), np.square(other.predicted - y)
        lead = float(np.sqrt(theirs.mean()) - np.sqrt(mine.mean()))
        return {"rbf_lead": lead, "p_value": paired_t_test(mine, theirs)}

    def line(self, scores: Scores) -> str:
        m = scores
        line = f"RMSE {m['rmse']:<10,.6g} MAE {m['mae']:<10,.6g}"
        line += "" if m["r2"] is None else f" R2 {m['r2']:.3f}"
        if "p_value" in m:
            side = "better" if m["rbf_lead"] > 0 else "worse"
            line += f"  RBF {abs(m['rbf_lead']):,.6g} {side}, {evidence(m['p_value'])}"
        return line + (f"  cross-validated RMSE {m['cv_rmse']:,.6g}" if "cv_rmse" in m else "")


CONTESTS: dict[str, Contest] = {"classification": Classes(), "regression": Numbers()}


def cost_scores(
    costs: Costs | None, y: np.ndarray, answers: Answers, network: Answers | None = None
) -> Scores:
    """The mean cost of the answers and, for a baseline, the `network`'s lead over it."""
    if costs is None:
        return {}
    paid = costs.paid(y, answers.predicted)
    if network is None:
        return {"cost": float(paid.mean())}
    mine = costs.paid(y, network.predicted)
    lead, p_value = float(paid.mean() - mine.mean()), paired_t_test(mine, paid)
    return {"cost": float(paid.mean()), "cost_lead": lead, "cost_p_value": p_value}


def evidence(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
