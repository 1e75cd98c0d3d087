"""How the network did against each baseline, in plain words."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbflow.report.results import Results
from rbflow.report.wording import count, model_name, percent

SIGNIFICANCE = 0.05

Outcome = Literal["win", "noise", "loss"]
_VERBS: dict[Outcome, str] = {"win": "beats", "loss": "loses to", "noise": "is within noise of"}


@dataclass(frozen=True)
class Duel:
    """The network against one baseline. `won` and `lost` count the rows only one got right."""

    name: str
    accuracy: float
    lead: float
    p_value: float
    won: int
    lost: int
    training_rows: int | None

    @property
    def outcome(self) -> Outcome:
        if self.p_value >= SIGNIFICANCE:
            return "noise"
        return "win" if self.lead > 0 else "loss"

    @property
    def gap(self) -> str:
        if self.won == self.lost:
            return f"Level with the {self.name}"
        points = 100 * abs(self.lead)
        amount = (
            f"{points:.1f}" if points >= 0.1 else np.format_float_positional(points, 1, True, False)
        )
        return f"{amount} points {'ahead of' if self.lead > 0 else 'behind'} the {self.name}"

    @property
    def evidence(self) -> str:
        return "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"


def duels(results: Results) -> list[Duel]:
    right = {model: codes == results.y for model, codes in results.predictions.items()}
    return [
        Duel(
            name=model_name(model),
            accuracy=scores["accuracy"],
            lead=scores["rbf_lead"],
            p_value=scores["p_value"],
            won=int(np.sum(right["rbf"] & ~right[model])),
            lost=int(np.sum(~right["rbf"] & right[model])),
            training_rows=scores.get("training_rows"),
        )
        for model, scores in results.metrics.items()
        if model != "rbf"
    ]


def headline(results: Results) -> str:
    against = duels(results)
    if not against:
        accuracy = percent(results.metrics["rbf"]["accuracy"])
        return f"The RBF network is right on {accuracy} of {count(len(results.y), 'test example')}."
    clauses = [
        f"{verb} {_listed(names)}"
        for outcome, verb in _VERBS.items()
        if (names := [f"the {duel.name}" for duel in against if duel.outcome == outcome])
    ]
    return f"The RBF network {_listed(clauses, ', and ')}."


def _listed(items: list[str], last: str = " and ") -> str:
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))
