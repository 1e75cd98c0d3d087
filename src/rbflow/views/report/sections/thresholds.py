"""What to do with the predictions: what the costs save, and where to put a threshold."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rbflow.errors import RBFlowError
from rbflow.inspection.display.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series, class_color
from rbflow.inspection.display.wording import count, percent
from rbflow.model.costs import Costs
from rbflow.views.report.results import Results

RATIOS = (1, 2, 5, 10)
_THRESHOLDS = np.linspace(0, 1, 101)


class Saving(NamedTuple):
    """The mean cost of the model's answers, of its likeliest classes, and of a fixed answer."""

    cost: float
    likeliest: float
    constant: float
    constant_code: int


class Option(NamedTuple):
    """The threshold for a miss that costs `ratio` false alarms, and how it does on test rows."""

    ratio: int
    threshold: float
    found: float
    false_alarms: float
    saving: Saving


def saving(results: Results, costs: Costs, answers: np.ndarray) -> Saving:
    y, n = results.y, len(costs.missed)
    shares = np.bincount(y, minlength=n)[None, :n] / len(y)
    code = int(costs.gains(shares).argmax())
    options = answers, results.likeliest, np.full(len(y), code)
    cost, likeliest, constant = (float(costs.paid(y, one).mean()) for one in options)
    return Saving(cost, likeliest, constant, code)


def own_threshold(results: Results) -> float:
    """The chance of the class of interest from which the model answers it."""
    weights = results.model.costs.class_weights if results.model.costs else np.ones(2)
    return float(weights[1 - results.positive] / weights.sum())


def options(results: Results) -> list[Option]:
    """Each threshold follows from its costs alone, so the test rows judge it fairly."""
    code, found = results.positive, []
    own = results.y == code
    for ratio in RATIOS if results.binary and 0 < own.mean() < 1 else ():
        flagged = results.chances >= (threshold := 1 / (1 + ratio))
        saved = saving(results, _costs(code, ratio), np.where(flagged, code, 1 - code))
        found.append(Option(ratio, threshold, flagged[own].mean(), flagged[~own].mean(), saved))
    return found


def threshold_charts(results: Results) -> list[Chart]:
    if not results.binary:
        return [_abstaining(results)]
    name, own = results.named(results.positive), results.y == results.positive
    across = Axis.around(f"threshold: the least chance for {name}", [0, 1], shares=True)
    series, threshold = [], own_threshold(results)
    if costs := results.model.costs:
        series.append(Series("", _THRESHOLDS, cost_curve(results, costs, _THRESHOLDS)))
        for text, at, color in (
            ("likeliest class", 0.5, GRAY),
            (f"your {results.stakes}", threshold, ORANGE),
        ):
            series.append(Series(text, [at], cost_curve(results, costs, [at]), color, "mark"))
    for place, ratio in enumerate(() if costs else RATIOS):
        # Over the mean cost of a mistake, so that the four curves share one scale.
        costs, at, color = _costs(results.positive, ratio), 1 / (1 + ratio), class_color(place)
        curve = cost_curve(results, costs, [*_THRESHOLDS, at]) / costs.missed.mean()
        series.append(
            Series(f"a miss costs {count(ratio, 'false alarm')}", _THRESHOLDS, curve[:-1], color)
        )
        series.append(Series("", [at], curve[-1:], color, "mark"))
    label = "cost" if results.model.costs else "relative cost"
    up = Axis.around(f"{label} for each {results.noun}", 0, *(one.y for one in series))
    note = "Lower is better. A dot marks the threshold that follows from the costs."
    misses, alarms = (_below(results.chances[part], _THRESHOLDS) for part in (own, ~own))
    mistakes = [
        Series(f"{name} missed", _THRESHOLDS, misses / max(own.sum(), 1), ORANGE),
        Series("false alarms", _THRESHOLDS, (alarms.max() - alarms) / max((~own).sum(), 1), BLUE),
        Series(f"now, {percent(threshold, 0)}", [threshold] * 2, [0, 1], GRAY, "guide"),
    ]
    shares = Axis.around("share of each kind", [0, 1], shares=True)
    return [
        Chart("Cost curve", across, up, series, note),
        Chart("The two mistakes", across, shares, mistakes, "A lower threshold misses fewer."),
    ]


def cost_curve(results: Results, costs: Costs, thresholds: np.ndarray | list[float]) -> np.ndarray:
    """The mean cost of answering the class of interest from each threshold on."""
    y, code, order = results.y, results.positive, np.argsort(results.chances)
    flagged, passed = (costs.paid(y, np.full(len(y), one))[order] for one in (code, 1 - code))
    change = np.r_[0, np.cumsum(passed - flagged)]
    return (flagged.sum() + change[_below(results.chances, thresholds)]) / len(y)


def _below(chances: np.ndarray, thresholds: np.ndarray | list[float]) -> np.ndarray:
    """At a threshold of 1, nothing is flagged, even where a chance was rounded to 1."""
    return np.searchsorted(np.sort(chances.clip(max=1 - 1e-9)), thresholds)


def _costs(code: int, ratio: float) -> Costs:
    return Costs(np.where(np.arange(2) == code, ratio, 1.0), np.empty((2, 0), int), np.empty(0))


def _abstaining(results: Results) -> Chart:
    p, answers = results.probabilities, results.predictions["rbf"][results.sample]
    confidence, right = p[np.arange(len(p)), answers], answers == results.y[results.sample]
    least = np.array([t for t in _THRESHOLDS[:-1] if (confidence >= t).mean() >= 0.05])
    kept = confidence >= least[:, None]
    series = [
        Series("answered", least, kept.mean(1)),
        Series("right, among those", least, (kept & right).sum(1) / kept.sum(1), ORANGE),
    ]
    across = Axis.around("the least confidence for an answer", [0, 1], shares=True)
    up = Axis.around(f"share of {results.noun}s", 1, *(one.y for one in series), shares=True)
    return Chart("Leaving the unsure cases to a person", across, up, series)


def leanings(results: Results) -> list[tuple[int, int, float, float]]:
    """For numbers: the costs of a unit over and under, the mean shift, and the share saved."""
    y, plain = results.y[results.sample], results.predictions["rbf"][results.sample]
    found, features = [], results.features[results.sample]
    for under, over in (3, 1), (1, 3), (9, 1), (1, 9):
        with suppress(RBFlowError):  # There may be too few held-out rows.
            shifted = results.model.quantile(features, under / (under + over), results.outputs)
            new, old = (
                np.maximum(over * (v - y), under * (y - v)).mean() for v in (shifted, plain)
            )
            found.append((over, under, float((shifted - plain).mean()), 1 - new / (old or 1)))
    return found
