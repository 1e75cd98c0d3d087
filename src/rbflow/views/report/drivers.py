"""Which columns matter, and which way."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rbflow.inspection.effects import effect
from rbflow.views import answers
from rbflow.views.charts import Axis, Bars, Chart
from rbflow.views.report.results import Results
from rbflow.views.wording import cell, listed, percent, shorten

MAX_CURVES = 6
MAX_CLASSES = 4
_NAMED = 3
_LEAST_IMPORTANCE = 0.01
_CURVES_WORK = 2_000_000  # Curves times centers times features: a large model gets fewer.
_TAIL = 0.02  # Of the rows. A curve stops short of them, or they would squeeze all the others.
_STEADY = 0.7  # A curve has a direction if its net change is so much of all its ups and downs.


@dataclass(frozen=True)
class Drivers:
    importances: Bars
    effects: list[Chart | Bars]
    sentence: str


def drivers(results: Results) -> Drivers | None:
    model = results.model
    if model.importances is None:
        return None
    shares = pd.Series(model.importances, list(model.encoder.groups))
    n = model.task.n_outputs
    codes = list(range(n)) if 2 < n <= MAX_CLASSES else [results.positive]
    top = shares.nlargest(int(np.clip(np.sum(shares >= _LEAST_IMPORTANCE), 1, MAX_CURVES)))
    work = max(len(model.summary.support), 300) * model.encoder.n_features
    affordable = min(_CURVES_WORK // work, 2 * MAX_CURVES) // len(codes)
    charts = []
    ways: dict[str, list[str]] = {}  # For each class, where it is likelier.
    for column in top.index[: max(affordable, 1)]:
        curves = dict(_curve(results, column, code) for code in codes)
        label = "chance of" if results.labels else "predicted"
        charts.append(answers.effects(curves, label, shares=bool(results.labels)))
        steady = {name: way for name, table in curves.items() if (way := _way(column, table))}
        if steady and len(charts) <= _NAMED:
            name = max(steady, key=lambda name: np.ptp(curves[name]["effect"]))
            ways.setdefault(name, []).append(steady[name])
    if levels := [one.y for chart in charts if isinstance(chart, Chart) for one in chart.series]:
        # One scale, so that a steeper curve is a stronger effect.
        chances = bool(results.labels)
        up = Axis.around("", *levels, *[0] * chances, shares=chances)
        charts = [
            replace(c, y=replace(up, label=c.y.label)) if isinstance(c, Chart) else c
            for c in charts
        ]
    names = listed([f"{shorten(name, 40)} ({percent(s, 0)})" for name, s in top[:_NAMED].items()])
    sentence = f"It relies most on {names}."
    for name, where in ways.items():
        what = f"{name} is likelier" if results.labels else "The prediction is higher"
        sentence += f" {what} where {listed(where, ', and ')}."
    return Drivers(answers.importances(shares), charts, sentence)


def _curve(results: Results, column: str, code: int) -> tuple[str, pd.DataFrame]:
    """The effect on a row that is otherwise average, as a chance or in the target's units."""
    model = results.model
    table = effect(model, column, model.classes[code] if results.labels else None)
    if results.labels:
        average = logit(results.probabilities[:, code].mean().clip(1e-6, 1 - 1e-6))
        name, table["effect"] = results.named(code), expit(average + table["effect"])
    else:
        name = results.target
        table["effect"] += results.predictions["rbf"].mean()
    if "directions" not in table.attrs:
        common = table["share"] * model.summary.support.sum() >= 5
        return name, table[common] if common.sum() > 1 else table
    known = table["share"].where(table["value"].notna(), 0)
    passed = known.cumsum() / (known.sum() or 1)
    inner = passed.between(_TAIL / 2, 1 - _TAIL) | table["value"].isna()
    return name, table[inner] if inner.sum() > 10 else table


def _way(column: str, table: pd.DataFrame) -> str:
    """Where the curve is high, or nothing if it has no one direction."""
    column = shorten(column, 40)
    if "directions" not in table.attrs:
        common = table[table["share"] >= min(0.02, table["share"].max())]
        return f"{column} is {shorten(cell(common['value'][common['effect'].idxmax()]), 40)}"
    steps = np.diff(table["effect"][answers.on_line(table)])
    if abs(steps.sum()) <= _STEADY * np.abs(steps).sum():
        return ""
    return f"{column} is {table.attrs['directions'][int(steps.sum() > 0)]}"
