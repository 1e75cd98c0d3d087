"""How often a model errs: at each step of a threshold, and in one score."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError
from rbflow.inspection.display.wording import count, percent
from rbflow.model.conformal import Sets
from rbflow.views.app.catalogue import Catalogue, Json

_STEPS = np.linspace(0, 1, 101)
FEWEST_UNSEEN = 30


class Unseen(NamedTuple):
    """Inputs that the model was not trained on, with their targets as the user gave them."""

    features: Matrix
    targets: NDArray[Any]
    origin: str


def curves(catalogue: Catalogue, unseen: Unseen | None, code: int | None) -> Json:
    """The two `kinds` of mistake are counted at each of the slider's `steps`.

    For classes, the threshold is the least chance at which the class of this `code` is answered.
    For numbers, it is the largest error that is tolerated.
    """
    subject, model = catalogue.subject, catalogue.model
    if not subject.classes:
        return _tolerances(catalogue, unseen)
    code = subject.positive if code is None else code
    if not 0 <= code < len(subject.classes):
        raise RBFlowError("The model has no such class. Reload the page.")
    chances, own, origin = _chances(catalogue, unseen, code)
    # At a threshold of 1 nothing is answered, even where a chance was rounded to 1.
    missed, passed = (
        np.searchsorted(np.sort(chances[p]).clip(max=1 - 1e-9), _STEPS) for p in (own, ~own)
    )
    weights = model.costs.class_weights if model.costs else np.ones(len(subject.classes))
    miss, alarm = float(weights[code]), float(np.delete(weights, code).mean())
    name, noun = subject.named(subject.classes[code]), subject.noun
    return {
        "code": code,
        "question": f"Answer {name} when its chance is at least",
        "origin": f"Counted on {origin}.",
        "steps": [percent(step, 0) for step in _STEPS],
        "start": round(100 * alarm / (miss + alarm)),
        "kinds": [
            _kind("Missed", f"{noun}s that are {name}", missed, own.sum(), miss),
            _kind("False alarms", f"other {noun}s", (~own).sum() - passed, (~own).sum(), alarm),
        ],
    }


def scores(catalogue: Catalogue, unseen: Unseen | None) -> dict[str, str]:
    """The share of right answers, or the mean error, by what it was measured on."""
    model, subject, found = catalogue.model, catalogue.subject, {}

    def score(answers: NDArray[Any], targets: NDArray[Any]) -> str:
        if subject.classes:
            return f"{percent(float(np.mean(answers.astype(str) == targets.astype(str))))} right"
        return f"off by {subject.amount(np.abs(answers - targets).mean())} on average"

    if unseen:
        answers = model.task.decode(model.choose(model.outputs(unseen.features)))
        found[f"On {unseen.origin}"] = score(answers, unseen.targets)
    if (held := (examples := model.examples).held_out).any():
        name = f"On training {subject.noun}s, each judged while left out"
        found[name] = score(examples.suggested[held], examples.labels[held])
    return found


def _kind(name: str, among: str, counts: NDArray[Any], total: Any, cost: float) -> Json:
    return {"name": name, "among": f"of {total:,} {among}", "counts": counts.tolist(), "cost": cost}


def _left_out(catalogue: Catalogue, size: int) -> str:
    rows = count(size, f"training {catalogue.subject.noun}")
    return f"{rows}, each judged by a model that was fitted without it"


def _chances(catalogue: Catalogue, unseen: Unseen | None, code: int) -> tuple[Any, Any, str]:
    """Each row's chance of the class, whether it has that class, and what the rows are."""
    model, subject = catalogue.model, catalogue.subject
    if subject.binary and isinstance(held := model.conformal, Sets):
        own, right = held.labels == code, np.exp(-held.scores.astype(float))
        return np.where(own, right, 1 - right), own, _left_out(catalogue, len(own))
    if unseen and len(unseen.targets) >= FEWEST_UNSEEN:
        own = unseen.targets.astype(str) == str(subject.classes[code])
        return model.probabilities(unseen.features)[:, code], own, unseen.origin
    examples = _examples(catalogue)
    origin = f"the training {subject.noun}s themselves, so new ones will bring more mistakes"
    return model.probabilities(examples.features)[:, code], examples.labels == code, origin


def _tolerances(catalogue: Catalogue, unseen: Unseen | None) -> Json:
    model, subject = catalogue.model, catalogue.subject
    if model.has_examples and (held := model.examples.held_out).any():
        errors = (model.examples.suggested - model.examples.labels)[held]
        origin = _left_out(catalogue, len(errors))
    elif unseen:
        errors = model.task.predict(model.outputs(unseen.features)) - unseen.targets
        origin = unseen.origin
    else:
        raise _nothing_to_count()
    steps = _STEPS * np.quantile(np.abs(errors), 0.99)
    over, under = (
        len(errors) - np.searchsorted(np.sort(e), steps, "right") for e in (errors, -errors)
    )
    among = f"{subject.noun}s"
    return {
        "code": None,
        "question": "Count a prediction as a mistake when it is off by more than",
        "origin": f"Counted on {origin}.",
        "steps": list(map(subject.amount, steps)),
        "start": 50,
        "kinds": [
            _kind("Too low", among, under, len(errors), 1),
            _kind("Too high", among, over, len(errors), 1),
        ],
    }


def _examples(catalogue: Catalogue) -> Any:
    if not catalogue.model.has_examples:
        raise _nothing_to_count()
    return catalogue.model.examples


def _nothing_to_count() -> RBFlowError:
    return RBFlowError(
        "This is off, since the model holds no tested examples. To count mistakes, start the page "
        "with a file that has the true answers."
    )
