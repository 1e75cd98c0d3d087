"""A model's scores for each value of some columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.uncertainty import Array, Units
from rbflow.errors import RBFlowError
from rbflow.inspection.bins import binned
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import Bar, Bars
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count, fixed, percent
from rbflow.inspection.groups.intervals import among, average, impact_ratios, rate, size
from rbflow.model.fitted import Model

RANGES = 5
MAX_GROUPS = 40  # In a chart.
RATIO = "adverse_impact_ratio"


@dataclass(frozen=True, eq=False)
class Scores(FrameAnswer):
    """Each row has a `metric` and a `score` from `low` to `high`. Amounts have decimal `places`."""

    places: int | None

    def written(self, score: float, metric: str = "") -> str:
        if not np.isfinite(score):
            return "\N{EN DASH}"
        places = 2 if metric == RATIO else self.places
        return percent(score) if places is None else fixed(score, places)

    def interval(self, row: Any) -> str:
        figures = (self.written(one, row.metric) for one in (row.score, row.low, row.high))
        return "{} ({} to {})".format(*figures)

    def bar(self, name: str, row: Any, more: str = "") -> Bar:
        text = f"{self.written(row.score, row.metric)} on {count(row.rows, 'row')}{more}"
        return Bar(name, row.score, text, ends=(row.low, row.high))


def places(model: Model) -> int | None:
    return None if model.task.has_classes else Subject.of(model).places


def metric_name(row: Any) -> str:
    name = "mean absolute error (mae)" if row.metric == "mae" else row.metric.replace("_", " ")
    return name if pd.isna(label := getattr(row, "label", None)) else f"{name} of “{label}”"


class GroupScores(Scores):
    """One row for each column, value, metric and class.

    `rows` is the group's size, `count` the rows that the score is taken over, and `overall` the
    same score of all rows. A score that is taken over no rows is NaN, and so is the `overall`
    adverse-impact ratio.
    """

    question = "group_scores"

    def text(self) -> list[str | Table]:
        found: list[str | Table] = []
        for column, own in self.table.dropna(subset="score").groupby("column", sort=False):
            header = str(column), "rows", "measure", "score (95% interval)", "all rows"
            rows = [
                (r.value, f"{r.rows:,}", metric_name(r), self.interval(r), self.written(r.overall))
                for r in own.itertuples()
            ]
            found.append(Table(header, rows, 300))
        return found

    def chart(self) -> Bars:
        """The table's first metric, so a filtered table shows another."""
        if not (rows := list(self.table.itertuples())):
            return Bars("Scores by group", "", [], "The table is empty.")
        name, overall = metric_name(rows[0]), self.written(rows[0].overall)
        bars = [self.bar(f"{r.column}: {r.value}", r) for r in rows if metric_name(r) == name]
        label = f"{name}, with 95% intervals" + f"; {overall} overall" * (rows[0].metric != RATIO)
        return Bars("Scores by group", label, bars[:MAX_GROUPS])


def group_scores(
    model: Model,
    outputs: Array,
    y: NDArray,
    groups: pd.DataFrame,
    units: Units = None,
    selected: int | None = None,
) -> GroupScores:
    """`selected` is the code of the class that people hope for, if there is one."""
    predicted, y = predictions(model, outputs, y, groups)

    def scores(rows: NDArray | slice) -> Iterator[tuple[Any, ...]]:
        if not model.task.has_classes:
            return _of_numbers(predicted[rows] - y[rows], among(units, rows))
        labels = model.classes.tolist()
        return _of_classes(labels, predicted[rows], y[rows], among(units, rows), selected)

    overall, found = [score[3] for score in scores(slice(None))], []
    for name, column in groups.items():
        bins = binned(model, column, RANGES)
        members = [bins.codes == code for code in range(len(bins.names))]
        ratios = [] if selected is None else impact_ratios(predicted == selected, members, units)
        for code, (value, rows) in enumerate(zip(bins.names, members, strict=True)):
            group = str(name), value, int(rows.sum())
            found += [(*group, *own, all_) for own, all_ in zip(scores(rows), overall, strict=True)]
            if ratios:
                found.append((*group, RATIO, found[-1][4], *ratios[code], np.nan))
    header = ["column", "value", "rows", "metric", "label", "count", "score", "low", "high"]
    table = pd.DataFrame(found, columns=[*header, "overall"])
    labels = pd.Series([row[4] for row in found], dtype=object)
    return GroupScores(table.assign(label=labels), places(model))


def predictions(
    model: Model, outputs: Array, y: NDArray, table: pd.DataFrame
) -> tuple[NDArray, ...]:
    if not len(outputs) == len(y) == len(table) > 0:
        raise RBFlowError(
            f"There are {len(outputs):,} predictions, {len(y):,} targets and {len(table):,} rows "
            "to group them by. Give the same number of each, and at least one."
        )
    return model.choose(np.asarray(outputs, np.float64)), np.asarray(y)


def favourable(subject: Subject) -> int | None:
    """Of two classes, the one that is not of interest: the commoner, or the cheaper to miss."""
    return 1 - subject.positive if subject.binary else None


def _of_classes(
    labels: list[Any], predicted: NDArray, y: NDArray, units: Units, selected: int | None
) -> Iterator[tuple[Any, ...]]:
    yield "accuracy", None, *rate(predicted == y, units)
    for code, label in enumerate(labels):
        said, true = predicted == code, y == code
        yield "predicted_rate", label, *rate(said, units)
        yield "false_positive_rate", label, *rate(said[~true], among(units, ~true))
        yield "false_negative_rate", label, *rate(~said[true], among(units, true))
    if selected is not None:
        yield "selection_rate", labels[selected], *rate(predicted == selected, units)


def _of_numbers(errors: Array, units: Units) -> Iterator[tuple[Any, ...]]:
    n, *squares = size(errors**2, units)
    yield "mae", None, *size(np.abs(errors), units)
    yield "rmse", None, n, *np.sqrt(squares)
    yield "bias", None, *average(errors, units)
