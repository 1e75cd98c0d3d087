"""The smallest change, as a person would be advised: in round numbers, and with a margin."""

from typing import Any

import numpy as np
import pandas as pd

from rbflow.inspection.counterfactuals.changes import ADVISED, Change
from rbflow.model.fitted import Model

GRAINS = 50  # A column's range has from this many round values to ten times as many.
FURTHER = 0.1  # The share of its range by which a number may move beyond the smallest change.


def rounded(model: Model, X: pd.DataFrame, change: Change, to: Any) -> pd.DataFrame:
    """The one row of X, changed. Its numbers move on to the first round ones with the margin.

    Failing that, it has the round ones that get the answer most surely, or else the exact ones.
    """
    ladders = {name: _ladder(model, name, *ends) for name, ends in change.items()}
    rows = X.iloc[[0] * (1 + max(map(len, ladders.values())))].reset_index(drop=True)
    for name, ladder in ladders.items():
        rungs = [ladder[min(at, len(ladder) - 1)] for at in range(len(rows) - 1)]
        rows[name] = [*rungs, change[name][1]]
    features = model.encode(rows).features
    outputs, novelty = model.outputs(features), model.novelty_of(features)
    if model.task.has_classes:
        code = model.task.code(to)
        margin = ADVISED * (np.arange(outputs.shape[1]) == code)
        merit = model.probabilities(features)[:, code]
        reached, safe = (model.choose(some) == code for some in (outputs, outputs - margin))
    else:
        side = np.sign(to - model.predict(X)[0])
        merit = side * (model.predict(rows) - to)
        reached = safe = merit >= 0
    usable = reached & (novelty <= max(novelty[-1], model.detector.threshold))
    ranks = np.where(usable, np.where(safe, np.inf, merit), -np.inf)[:-1]
    return rows.iloc[[ranks.argmax() if usable[:-1].any() else -1]]


def _ladder(model: Model, name: str, old: Any, new: Any) -> list[Any]:
    """Round values from `new` on, away from `old` and within the training range."""
    column = next(one for one in getattr(model.encoder, "used", ()) if one.name == name)
    if not hasattr(column, "decimals") or not isinstance(new, float | int):
        return [new]
    low, high = column.numbers(model.summary.feature_range[:, model.encoder.groups[name].start])
    values = np.array([*column.values, *column.rare_values], float)
    if len(values):
        values = np.array([float(f"{value:.7g}") if value % 1 else value for value in values])
    elif high > low:
        places = -int(np.floor(np.log10((high - low) / GRAINS)))
        places = places if column.decimals is None else min(places, column.decimals)
        steps = np.arange(np.ceil(low * 10.0**places), np.floor(high * 10.0**places) + 1)
        values = (steps / 10.0**places).round(places)
    side = -1 if isinstance(old, float | int) and new < old else 1
    beyond = side * (values - new) / (high - low or 1)
    near = (beyond > -1e-6) & (beyond <= FURTHER)
    return values[near][np.argsort(beyond[near])].tolist() or [new]
