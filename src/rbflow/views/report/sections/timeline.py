"""Test rows in time order: the truth, the prediction and its band, beside a seasonal guess."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.comparison.scorers import MEASURES, Outcome, Predictions, outcome
from rbflow.comparison.scores import mcnemar, paired_t_test
from rbflow.errors import RBFlowError
from rbflow.inspection.display.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series
from rbflow.inspection.display.wording import fact, percent
from rbflow.views.drawing import BAND
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

MAX_POINTS = 120
ROWS_IN_A_SHARE = 30
_Z90 = 1.645
_STRETCHES = {"hour": 1 / 24, "day": 1, "week": 7, "four weeks": 28, "year": 365.25}
_ANSWERS = {"win": "better than", "loss": "worse than"}


class BandChart(Chart):
    def path(self, series: Series) -> str:
        return super().path(series._replace(kind="line") if series.kind == BAND else series)


class Match(NamedTuple):
    """The model's and the guess's scores, as text."""

    measure: str
    own: str
    guess: str
    outcome: Outcome


def _match(results: Results) -> Match | None:
    """By the measure that the baselines are compared by."""
    if (guess := results.seasonal) is None:
        return None
    y, own, units = results.y, results.predictions["rbf"], results.units
    if not results.labels:
        scorer, other = results.scorer, guess.values[:, 0]
        test, theirs = scorer.leads(Predictions(own), Predictions(other)), scorer.error(other)
        scores = results.error(scorer.error(own)), results.error(theirs)
        found = outcome(test["rbf_lead"], theirs, test["p_value"])
        return Match(f"error ({MEASURES[results.measure]})", *scores, found)
    answers = _answers(results, guess.values)
    if "cost" in results.metrics["rbf"] and (costs := results.model.costs):
        mine, paid = costs.paid(y, own), costs.paid(y, answers)
        found = outcome((paid - mine).mean(), paid.mean(), paired_t_test(mine, paid, units))
        return Match("cost", fact(float(mine.mean())), fact(float(paid.mean())), found)
    right, theirs = float(np.mean(own == y)), float(np.mean(answers == y))
    found = outcome(right - theirs, 1 - theirs, mcnemar(y, own, answers, units))
    return Match("accuracy", percent(right), percent(theirs), found)


def _answers(results: Results, chances: np.ndarray) -> np.ndarray:
    return results.model.choose(np.log(chances))


def trails(results: Results) -> bool:
    return bool((found := _match(results)) and found.outcome == "loss")


def verdict(results: Results) -> str:
    if not (found := _match(results)) or not results.seasonal:
        return ""
    return (
        f"The model does {_ANSWERS.get(found.outcome, 'about as well as')} a guess from "
        f"{results.seasonal.words}. Its {found.measure} is {found.own}, and the guess's "
        f"{found.guess}."
    )


def charts(results: Results) -> list[Chart]:
    """The whole test period and, where that hides single times, its end more closely."""
    if (guess := results.seasonal) is None:
        return []
    rows = results.sample
    table = _of_classes(results, guess.values) if results.labels else _of_numbers(results)
    table = table.assign(time=results.times[rows]).dropna(subset="time")
    if (times := np.unique(table["time"])).size < 2:
        return []
    least = 1 if results.shows_examples else LEAST_ANONYMOUS_ROWS
    points, note = _points(results, table, ROWS_IN_A_SHARE if results.labels else least)
    if results.labels:
        return _class_charts(results, points, note)
    found = [_chart(results, "The test period", results.target, points, note)]
    if len(times) > 1.5 * MAX_POINTS:
        last = _points(results, table[table["time"] >= times[-MAX_POINTS]], least)
        found.append(_chart(results, "Its end, more closely", results.target, *last))
    return found


def _of_numbers(results: Results) -> pd.DataFrame:
    assert results.seasonal
    rows = results.sample
    found = {"truth": results.y[rows], "model": results.predictions["rbf"][rows]}
    found["guess"] = results.seasonal.values[rows, 0]
    with suppress(RBFlowError):  # There may be too few held-out rows.
        ends = results.model.intervals(results.features[rows], 0.9, results.outputs)
        found["low"], found["high"] = ends.T
    return pd.DataFrame(found)


def _of_classes(results: Results, guessed: np.ndarray) -> pd.DataFrame:
    rows, code = results.sample, results.positive
    y, p = results.y[rows], results.probabilities[:, code]
    found = {"truth": y == code, "model": p, "guess": guessed[rows, code], "variance": p * (1 - p)}
    found["right"] = results.predictions["rbf"][rows] == y
    return pd.DataFrame(found | {"guess right": _answers(results, guessed[rows]) == y}, dtype=float)


def _points(results: Results, table: pd.DataFrame, least: int) -> tuple[pd.DataFrame, str]:
    """Means over the shortest stretches that are few and full enough, and a note on them."""
    times = table["time"].to_numpy()
    ways: dict[str, Any] = {"at one time": times}
    if results.clock and results.clock.calendar:
        start = np.floor(times.min())
        ways |= {f"of one {n}": (times - start + 1e-6) // d for n, d in _STRETCHES.items()}
    most = max(min(MAX_POINTS, len(times) // least), 1)
    words = next((w for w, keys in ways.items() if 1 < len(np.unique(keys)) <= most), "")
    keys = ways[words] if words else table["time"].rank(method="min").sub(1) * most // len(times)
    grouped = table.groupby(keys)
    points = grouped.mean().assign(rows=grouped.size())
    if not results.shows_examples and (full := points["rows"] >= LEAST_ANONYMOUS_ROWS).any():
        points = points[full]
    words = (words or "of one stretch").replace("one four weeks", "four weeks")
    return points, f"Each point is the mean of the rows {words}." * bool(points["rows"].max() > 1)


def _class_charts(results: Results, points: pd.DataFrame, note: str) -> list[Chart]:
    half = _Z90 * np.sqrt(points["variance"] / points["rows"])
    points = points.assign(low=(points["model"] - half).clip(0), high=points["model"] + half)
    name, x = results.named(results.positive), points["time"].to_numpy()
    share = _chart(results, f"How often it was {name}", f"share of {name}", points, note)
    series = [
        Series(results.guess_name, x, points["guess right"].to_numpy(), GRAY, "guide"),
        Series("model", x, points["right"].to_numpy()),
    ]
    up = Axis.around("accuracy", *(one.y for one in series), shares=True)
    return [share, Chart("How often it was right", share.x, up, series, note)]


def _chart(results: Results, title: str, label: str, points: pd.DataFrame, note: str) -> Chart:
    x, series = points["time"].to_numpy(), []
    if "low" in points:
        outline = np.r_[points["low"], points["high"].to_numpy()[::-1]]
        series.append(Series("90% band", np.r_[x, x[::-1]], outline, BLUE, BAND))
        if results.labels:
            note += " The band holds nine shares in ten, if the chances are right and independent."
        elif note:
            note += " The band is the mean of their intervals, so it is for single rows."
    series += [
        Series(results.guess_name, x, points["guess"].to_numpy(), GRAY, "guide"),
        Series("actual", x, points["truth"].to_numpy(), ORANGE),
        Series("predicted", x, points["model"].to_numpy()),
    ]
    up = Axis.around(label, *(one.y for one in series), shares=bool(results.labels))
    return BandChart(title, _across(results, x), up, series, note)


def _across(results: Results, x: np.ndarray) -> Axis:
    clock = results.clock
    axis = Axis.around(clock.name if clock and not clock.textual else "test row, in order", x)
    if not (clock and clock.calendar):
        return axis
    daily, places = np.ptp(x) > 3, x.min() + np.ptp(x) * np.array([0.12, 0.5, 0.88])
    places = np.unique(places.round() if daily else places)
    names = pd.to_datetime(places, unit="D").strftime("%Y-%m-%d" if daily else "%d %b %H:%M")
    return replace(axis, ticks=list(zip(places.tolist(), names, strict=True)))
