"""Which columns matter, and which way."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from rbflow.inspection.curves import Effect, effect_chart, on_one_scale
from rbflow.inspection.display.charts import Bars, Chart
from rbflow.inspection.display.wording import listed
from rbflow.inspection.effects import has_effect, shown_effect
from rbflow.inspection.importance import NAMED, importances
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

MAX_CURVES = 6
MAX_CLASSES = 4
_CURVES_WORK = 2_000_000  # Curves times centers times features: a large model gets fewer.


class WhatMatters(NamedTuple):
    importances: Bars
    effects: list[Chart | Bars]
    sentence: str


def what_matters(results: Results) -> WhatMatters | None:
    model, n = results.model, len(results.subject.classes)
    if model.importances is None:
        return None
    shares = (found := importances(model)).shares[list(model.encoder.groups)]
    if (exposure := getattr(model.encoder, "exposure", None)) and len(shares) > 1:
        shares = shares.drop(
            exposure
        )  # Its effect is given, and would dwarf those that were learned.
        shares = shares / (shares.sum() or 1)
    found = replace(found, shares=shares)
    codes = list(range(n)) if 2 < n <= MAX_CLASSES else [results.positive]
    names = list(map(results.named, codes)) if n else [results.target]
    work = max(len(model.summary.support), 300) * model.encoder.n_features
    affordable = min(_CURVES_WORK // work, 2 * MAX_CURVES) // len(codes)
    charts = []
    ways: dict[str, list[str]] = {}  # For each class, where it is likelier.
    curved = {column.name for column in getattr(model.encoder, "used", ()) if has_effect(column)}
    leading = [column for column in found.leading.index if column in curved or column in found.sets]
    for rank, column in enumerate(leading[: np.clip(affordable, 1, MAX_CURVES)]):
        effects = [
            shown_effect(model, column, model.classes[code] if n else None) for code in codes
        ]
        for piece in zip(*(one.pieces for one in effects), strict=True):
            curves = list(map(partial(_curve, results), piece, codes))
            charts += _charts(dict(zip(names, curves, strict=True)), bool(n))
        if (steady := [i for i, one in enumerate(effects) if one.high_where]) and rank < NAMED:
            most = max(steady, key=lambda i: np.ptp(curves[i].table["effect"]))
            ways.setdefault(names[most], []).append(effects[most].high_where)
    sentence = found.sentence
    for name, where in ways.items():
        what = f"{name} is likelier" if n else "The prediction is higher"
        sentence += f" {what} where {listed(where, ', and ')}."
    return WhatMatters(found.chart(), on_one_scale(charts, bool(n)), sentence)


def _charts(curves: dict[str, Effect], classes: bool) -> list[Chart | Bars]:
    """One for all the classes' curves, or for words, one for each class."""
    label = "chance of" if classes else "predicted"
    if any(one.verb != "is" for one in curves.values()):
        return [effect_chart({name: one}, label, classes) for name, one in curves.items()]
    if len(curves) > 2:  # The chances of all classes sum to one.
        total = sum(one.table["effect"] for one in curves.values())
        shares = {
            n: one.table.assign(effect=one.table["effect"] / total) for n, one in curves.items()
        }
        curves = {name: replace(one, table=shares[name]) for name, one in curves.items()}
    return [effect_chart(curves, label, classes)]


def _curve(results: Results, found: Effect, code: int) -> Effect:
    """The effect on a row that is otherwise average, as a chance or in the target's units.

    A word's stays a change.
    """
    table = found.without_tails().table
    common = table["share"] * results.model.summary.support.sum() >= LEAST_ANONYMOUS_ROWS
    table = table[common] if common.sum() > 1 and not found.directions else table
    if results.labels:
        average = results.probabilities[:, code].mean().clip(1e-6, 1 - 1e-6)
        levels = expit(logit(average) + table["effect"])
    else:
        levels = (average := results.predictions["rbf"].mean()) + table["effect"]
    return replace(found, table=table.assign(effect=levels - average * (found.verb != "is")))
