"""How the network did against each baseline, in plain words."""

from dataclasses import dataclass

import numpy as np

from rbflow.comparison.scorers import MEASURES, Outcome, evidence, matters, outcome
from rbflow.inspection.display.charts import BLUE, GRAY, Bar, Bars
from rbflow.inspection.display.wording import count, fact, listed, percent
from rbflow.views.report.results import Results
from rbflow.views.report.sections import timeline
from rbflow.views.report.sections.thresholds import saving
from rbflow.views.report.wording import model_name

FEW_TEST_ROWS = 200

_VERBS: dict[Outcome, str] = {
    "win": "beats",
    "loss": "loses to",
    "level": "is level with",
    "noise": "is within noise of",
}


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
    def loss(self) -> float:
        """The baseline's, of which a lead must be a fair share to matter."""
        return self.score

    @property
    def outcome(self) -> Outcome:
        return outcome(self.lead, self.loss, self.p_value)

    @property
    def gap(self) -> str:
        if not matters(self.lead, self.loss):
            return f"About the same {self.measure} as {self.name}"
        if not self.score:
            return f"Higher {self.measure} than {self.name}"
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
    def loss(self) -> float:
        return 1 - self.score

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
        return Duel(name, MEASURES[results.measure], m[results.measure], *test)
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
    """By the main measure, and by log loss too where that decides what accuracy does not."""
    against, own = duels(results), results.metrics["rbf"]
    if not against:
        examples = count(len(results.y), "test example")
        if not results.labels:
            error = f"{MEASURES[results.measure]} is {fact(own[results.measure])}"
            return f"The RBF network's {error} on {examples}."
        return f"The RBF network is right on {percent(own['accuracy'])} of {examples}."
    behind = behind_guess(results)
    text = f"The RBF network {behind}. " * bool(behind)
    text += f"By {against[0].measure}, {'it' if behind else 'the RBF network'} {_clauses(against)}."
    seconds = ((duel, getattr(duel, "log_loss", None)) for duel in against)
    if others := [s for d, s in seconds if s and s.outcome in {"win", "loss"} - {d.outcome}]:
        text += f" By log loss, which judges its probabilities, it {_clauses(others)}."
    return text


def _clauses(against: list[Duel]) -> str:
    clauses = [
        f"{verb} {listed(names)}"
        for kind, verb in _VERBS.items()
        if (names := [duel.name for duel in against if duel.outcome == kind])
    ]
    return listed(clauses, ", and ")


def behind_guess(results: Results) -> str:
    """A clause on the constant or seasonal answer that the network does not beat, or nothing.

    Test rows with a single target make no fair guess.
    """
    y, own = results.y, results.predictions["rbf"]
    if not np.ptp(y):
        return ""
    seasonal = f"does worse than a {results.guess_name}" * timeline.trails(results)
    if not results.labels:
        name, guessed = results.plain_guess
        behind = results.scorer.error(own) >= results.scorer.error(guessed)
        return f"does no better than always guessing {name}" if behind else seasonal
    code, behind = int(np.bincount(y).argmax()), np.mean(own == y) <= results.largest_share
    if "cost" in results.metrics["rbf"] and (costs := results.model.costs):
        saved = saving(results, costs, own)
        code, behind = saved.constant_code, saved.cost >= saved.constant
    return f"does no better than always answering {results.named(code)}" if behind else seasonal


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
    bars, key = [], results.measure
    for model, m in results.metrics.items():
        name, color = model_name(model, bool(results.labels)), BLUE if model == "rbf" else GRAY
        if results.labels:
            ends = m["accuracy_low"], m["accuracy_high"]
            bars.append(Bar(name, m["accuracy"], percent(m["accuracy"]), color, ends))
        else:
            ends = m.get(f"{key}_low") or m[key], m.get(f"{key}_high") or m[key]
            bars.append(Bar(name, m[key], results.error(m[key]), color, ends))
    return Bars(f"Test {MEASURES.get(key, key)}, with 95% intervals", "", bars)
