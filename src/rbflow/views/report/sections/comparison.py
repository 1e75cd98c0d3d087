"""How the network did against each baseline, in plain words."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbflow.comparison.scorers import evidence
from rbflow.inspection.display.charts import BLUE, GRAY, Bar, Bars
from rbflow.inspection.display.wording import count, fact, listed, percent
from rbflow.views.report.results import Results
from rbflow.views.report.wording import model_name

SIGNIFICANCE = 0.05
FEW_TEST_ROWS = 200

Outcome = Literal["win", "noise", "loss"]
_VERBS: dict[Outcome, str] = {"win": "beats", "loss": "loses to", "noise": "is within noise of"}


@dataclass(frozen=True)
class Duel:
    """The network against one baseline, whose `score` it leads by `lead`. Positive is better."""

    name: str
    measure: str
    score: float
    lead: float
    p_value: float
    training_rows: int | None = None

    @property
    def outcome(self) -> Outcome:
        if self.p_value >= SIGNIFICANCE:
            return "noise"
        return "win" if self.lead > 0 else "loss"

    @property
    def gap(self) -> str:
        if abs(self.lead) < 0.0005 * self.score or not self.score:
            return f"The same {self.measure} as {self.name}"
        side = "lower" if self.lead > 0 else "higher"
        return f"{percent(abs(self.lead) / self.score)} {side} {self.measure} than {self.name}"

    @property
    def evidence(self) -> str:
        return evidence(self.p_value).replace(" ", "\N{NO-BREAK SPACE}")


@dataclass(frozen=True, kw_only=True)
class AccuracyDuel(Duel):
    """`won` and `lost` count the rows that only one of the two got right."""

    won: int
    lost: int
    log_loss: Duel | None

    @property
    def gap(self) -> str:
        if self.won == self.lost:
            return f"Level with {self.name}"
        points = 100 * abs(self.lead)
        amount = (
            f"{points:.1f}" if points >= 0.1 else np.format_float_positional(points, 1, True, False)
        )
        return f"{amount} points {'ahead of' if self.lead > 0 else 'behind'} {self.name}"


def duels(results: Results) -> list[Duel]:
    return [_duel(results, model) for model in results.metrics if model != "rbf"]


def _duel(results: Results, model: str) -> Duel:
    m = results.metrics[model]
    name = model_name(model, bool(results.labels))
    name = name if name.endswith(("boosting", "regression")) else f"the {name}"
    test = m["rbf_lead"], m["p_value"], m.get("training_rows")
    if not results.labels:
        return Duel(name, "RMSE", m["rmse"], *test)
    if "cost_lead" in m:
        return Duel(name, "cost", m["cost"], m["cost_lead"], m["cost_p_value"], test[-1])
    mine, theirs = (results.predictions[one] == results.y for one in ("rbf", model))
    log_loss = None
    if "log_loss_lead" in m:
        log_loss = Duel(name, "log loss", m["log_loss"], m["log_loss_lead"], m["log_loss_p_value"])
    won, lost = int(np.sum(mine & ~theirs)), int(np.sum(~mine & theirs))
    return AccuracyDuel(
        name, "accuracy", m["accuracy"], *test, won=won, lost=lost, log_loss=log_loss
    )


def headline(results: Results) -> str:
    """By accuracy, by the RMSE, or by cost if the user gave costs."""
    against, own = duels(results), results.metrics["rbf"]
    if not against:
        examples = count(len(results.y), "test example")
        if not results.labels:
            return f"The RBF network is off by {fact(own['mae'])} on average, on {examples}."
        return f"The RBF network is right on {percent(own['accuracy'])} of {examples}."
    clauses = [
        f"{verb} {listed(names)}"
        for outcome, verb in _VERBS.items()
        if (names := [duel.name for duel in against if duel.outcome == outcome])
    ]
    return f"{'By cost, the' if 'cost' in own else 'The'} RBF network {listed(clauses, ', and ')}."


def caution(results: Results) -> str:
    """How little a small test set can tell."""
    rows, own = len(results.y), results.metrics["rbf"]
    if rows >= FEW_TEST_ROWS:
        return ""
    doubt = "A few of them can decide the ranking."
    if results.labels:
        doubt = (
            f"Each is worth {100 / rows:.1f} points, and the true accuracy could be anywhere from "
            f"{percent(own['accuracy_low'], 0)} to {percent(own['accuracy_high'], 0)}."
        )
    helps = results.columns and not results.cross_validation
    remedy = " For a steadier comparison, set cross_validation.repeats." if helps else ""
    return f"{count(rows, 'test example')} can tell little. {doubt}{remedy}"


def comparison_chart(results: Results) -> Bars:
    bars = []
    for model, m in results.metrics.items():
        name, color = model_name(model, bool(results.labels)), BLUE if model == "rbf" else GRAY
        if results.labels:
            ends = m["accuracy_low"], m["accuracy_high"]
            bars.append(Bar(name, m["accuracy"], percent(m["accuracy"]), color, ends))
        else:
            bars.append(Bar(name, m["rmse"], results.amount(m["rmse"]), color))
    return Bars("Test accuracy, with 95% intervals" if results.labels else "Test RMSE", "", bars)
