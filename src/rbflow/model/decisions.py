"""From inputs to a table of answers, in which the model may abstain."""

from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbflow.encoders.base import Matrix
from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


def decide(model: "Model", X: Any, *, abstain_on_novel: bool = False, **rules: Any) -> pd.DataFrame:
    """The answer's columns, with novelty and is_novel among them. A frame's index is kept.

    `rules` are those of `_labels` or `_numbers`. One that is None or False is not given.
    """
    choose: Any = {"classification": _labels, "regression": _numbers}[model.task.name]
    rules = {name: rule for name, rule in rules.items() if rule is not None and rule is not False}
    if unknown := rules.keys() - signature(choose).parameters.keys():
        raise RBFlowError(
            f"This model predicts numbers, and the option {min(unknown)!r} is for classes."
        )
    features = model.encoder.transform(X)
    novelty = model.novelty_of(features)
    is_novel = novelty > model.detector.threshold
    first, last = choose(model, features, is_novel & abstain_on_novel, **rules)
    table = pd.DataFrame({**first, "novelty": novelty, "is_novel": is_novel, **last})
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table


def _numbers(
    model: "Model", features: Matrix, withheld: np.ndarray, coverage: float | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """prediction and, with a `coverage`, low and high. They are NaN where `withheld`."""
    columns = {"prediction": model.task.predict(model.outputs(features))}
    if coverage is not None:
        columns["low"], columns["high"] = model.intervals(features, coverage).T
    return {name: np.where(withheld, np.nan, values) for name, values in columns.items()}, {}


def _labels(
    model: "Model",
    features: Matrix,
    withheld: np.ndarray,
    min_confidence: float | None = None,
    threshold: float | None = None,
    positive: Any = None,
    probabilities: bool = False,
    coverage: float | None = None,
    per_class: bool = False,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """label and confidence and, on request, the prediction set and p_<class>.

    With `threshold`, one of two classes (`positive`, by default the second) is chosen when its
    probability reaches it. `confidence` is the chosen label's probability. The label is None where
    that is under `min_confidence`, and where it is `withheld`.
    """
    classes = model.classes
    for name, value in ("min_confidence", min_confidence), ("threshold", threshold):
        if value is not None and not 0 <= value <= 1:
            raise RBFlowError(f"{name} must be between 0 and 1; got {value!r}.")
    if threshold is not None and len(classes) != 2:
        raise RBFlowError(
            f"A threshold needs two classes, and this model has {len(classes)}. "
            "To abstain when unsure, set a minimum confidence."
        )
    if threshold is None and positive is not None:
        raise RBFlowError("The positive class matters only with a threshold. Give one too.")
    if per_class and coverage is None:
        raise RBFlowError("Covering each class needs a coverage. Give one too, such as 0.9.")

    p = model.probabilities(features)
    codes = p.argmax(1)
    if threshold is not None:
        code = 1 if positive is None else model.task.code(positive)
        codes = np.where(p[:, code] >= threshold, code, 1 - code)
    confidence, labels = p[np.arange(len(p)), codes], classes.astype(object)[codes]
    labels[(confidence < (min_confidence or 0)) | withheld] = None
    more: dict[str, Any] = {}
    if coverage is not None:
        sets = [classes[row].tolist() for row in model.sets(features, coverage, per_class)]
        more["set"] = pd.Series(sets, dtype=object)
    if probabilities:
        more |= {f"p_{label}": p[:, code] for code, label in enumerate(classes)}
    return {"label": pd.Series(labels, dtype=object), "confidence": confidence}, more
