"""From encoded inputs to a table of answers, in which the model may abstain."""

from collections.abc import Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.checks import Encoded
from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError, check_flags
from rbflow.findings import report
from rbflow.model.costs import Array, Costs
from rbflow.model.fitted import Model
from rbflow.tasks import Classification

_FLAGS = ("abstain_on_novel", "probabilities", "per_class")


def decide(model: Model, X: Any, **rules: Any) -> pd.DataFrame:
    """The decision's columns, with novelty and is_novel among them. A frame's index is kept.

    X may be `Encoded` already. `rules` are `abstain_on_novel`, and those of `_labels` or
    `_numbers`. None is not given.
    """
    answer: Any = _labels if model.task.has_classes else _numbers
    flags = {name: rules[name] for name in _FLAGS if rules.get(name) is not None}
    check_flags(**flags)
    rules |= {name: flag or None for name, flag in flags.items()}
    wary = bool(rules.pop("abstain_on_novel", None))
    rules = {name: rule for name, rule in rules.items() if rule is not None}
    if unknown := rules.keys() - signature(answer).parameters.keys():
        raise RBFlowError(
            f"This model predicts numbers, and the option {min(unknown)!r} is for classes."
        )
    encoded = X if isinstance(X, Encoded) else model.encode(X)
    novelty = model.novelty_of(encoded)
    is_novel = novelty > model.detector.threshold
    first, last = answer(model, encoded.features, is_novel & wary, **rules)
    table = pd.DataFrame({**first, "novelty": novelty, "is_novel": is_novel, **last})
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table


def choose_classes(
    model: Model,
    outputs: Array,
    threshold: float | None = None,
    positive: Any = None,
    costs: Any = None,
    margin: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, and whether it lies within `margin` of the boundary to another.

    With `threshold`, one of two classes (`positive`, by default the second) is chosen when its
    probability reaches it. Otherwise the choice is of least expected cost, under the given `costs`
    or else the model's own.
    """
    task = model.task
    if not isinstance(task, Classification):
        raise RBFlowError("This model predicts numbers, and a threshold is for classes.")
    _check_shares(threshold=threshold, margin=margin)
    p = task.loss.expected(outputs)
    if threshold is None:
        if positive is not None:
            raise RBFlowError("The positive class matters only with a threshold. Give one too.")
        rule = model.costs if costs is None and model.costs else Costs.of(task, costs)
        close = rule.clearance(p) < margin if margin else np.zeros(len(p), bool)
        return rule.merits(outputs).argmax(1), close
    if costs is not None:
        raise RBFlowError("Costs set the threshold themselves. Give either, not both.")
    if task.n_outputs != 2:
        raise RBFlowError(
            f"A threshold needs two classes, and this model has {task.n_outputs}. "
            "Give costs or, to abstain when unsure, a margin or a minimum confidence."
        )
    code = 1 if positive is None else task.code(positive)
    if positive is None and 0 < threshold < 0.5 and _second_is_commoner(model):
        first, second = task.classes.tolist()
        report(
            f"The threshold applies to {second!r}, the second class, which is the commoner one. If "
            f"you mean {first!r}, name it as the positive class."
        )
    above = p[:, code] - threshold
    return np.where(above >= 0, code, 1 - code), np.abs(above) < (margin or 0)


def _second_is_commoner(model: Model) -> bool:
    labels = getattr(model.conformal, "labels", ())
    return len(labels) > 0 and bool(np.mean(labels) > 0.6)


def _check_shares(**shares: Any) -> None:
    for name, value in shares.items():
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise RBFlowError(f"{name} must be between 0 and 1; got {value!r}.")


def _numbers(
    model: Model,
    features: Matrix,
    withheld: np.ndarray,
    coverage: float | None = None,
    costs: Any = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """prediction and, with a `coverage`, low and high. They are NaN where `withheld`.

    With `costs` for each unit over and under, the prediction is the quantile under / (over + under)
    of the target.
    """
    outputs = model.outputs(features)
    columns = {"prediction": model.task.predict(outputs)}
    if costs is not None:
        columns["prediction"] = model.quantile(features, _level(costs), outputs)
    if coverage is not None:
        columns["low"], columns["high"] = model.intervals(features, coverage, outputs).T
    return {name: np.where(withheld, np.nan, values) for name, values in columns.items()}, {}


def _level(costs: Any) -> float:
    both = {"over": 1, "under": 1, **costs} if isinstance(costs, Mapping) else {}
    if len(both) != 2 or not all(
        isinstance(c, Real) and 0 < float(c) < np.inf for c in both.values()
    ):
        raise RBFlowError(
            "For a number, costs are those of each unit too high and too low, both above 0, as in "
            f"{{over: 1, under: 3}}; got {costs!r}."
        )
    return both["under"] / (both["under"] + both["over"])


def _labels(
    model: Model,
    features: Matrix,
    withheld: np.ndarray,
    min_confidence: float | None = None,
    threshold: float | None = None,
    positive: Any = None,
    probabilities: bool = False,
    coverage: float | None = None,
    per_class: bool = False,
    costs: Any = None,
    margin: float | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """label and confidence and, on request, the prediction set and p_<class>.

    `confidence` is the chosen label's probability. The label is None where that is under
    `min_confidence`, within the `margin`, and where it is `withheld`.
    """
    _check_shares(min_confidence=min_confidence)
    if per_class and coverage is None:
        raise RBFlowError("Covering each class needs a coverage. Give one too, such as 0.9.")
    if min_confidence and (threshold is not None or costs is not None or model.costs):
        report(
            "With a threshold, costs or class weights, the chosen class often has a low "
            "probability, so a minimum confidence removes those answers. Use a margin instead."
        )
    classes, outputs = model.classes, model.outputs(features)
    codes, close = choose_classes(model, outputs, threshold, positive, costs, margin)
    p = model.task.loss.expected(outputs)
    confidence, labels = p[np.arange(len(p)), codes], classes.astype(object)[codes]
    labels[(confidence < (min_confidence or 0)) | close | withheld] = None
    more: dict[str, Any] = {}
    if coverage is not None:
        sets = model.sets(features, coverage, per_class, outputs)
        more["set"] = pd.Series([classes[row].tolist() for row in sets], dtype=object)
    if probabilities:
        more |= {f"p_{label}": p[:, code] for code, label in enumerate(classes)}
    return {"label": pd.Series(labels, dtype=object), "confidence": confidence}, more
