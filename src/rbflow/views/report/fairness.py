"""Who the model is worse for: the groups that the user named, and the weakest segments."""

from typing import Any, NamedTuple

import pandas as pd

from rbflow.inspection.groups import group_scores, weak_segments
from rbflow.inspection.reference import evenly
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

SEARCHED_COLUMNS = 30
SEARCHED_ROWS = 20_000
_HEADINGS = {
    "accuracy": "Right",
    "predicted_rate": "Answered {}",
    "false_negative_rate": "{} missed",
    "false_positive_rate": "False alarms",
    "mae": "Off by, on average",
    "bias": "Too high by, on average",
}


class Score(NamedTuple):
    """`stands_out` if its whole interval is worse than the score of all rows."""

    value: float
    low: float
    high: float
    stands_out: bool


class Grouping(NamedTuple):
    """One column: for each of its values, the number of rows and a score under each heading."""

    column: str
    headings: list[str]
    groups: list[tuple[str, int, list[Score]]]
    overall: list[float]


def groupings(results: Results) -> list[Grouping]:
    if not results.groups:
        return []
    rows, named = results.sample, results.table[list(results.groups)]
    table = group_scores(results.model, results.outputs, results.y[rows], named.iloc[rows])
    table, name = table[table["metric"].isin(list(_HEADINGS))], ""
    if results.labels:
        label, name = results.model.classes[results.positive], results.named(results.positive)
        table = table[table["label"].isna() | (table["label"] == label)]
    if not results.shows_examples:
        table = table[table["rows"] >= LEAST_ANONYMOUS_ROWS]
    found = []
    for column, own in table.groupby("column", sort=False):
        first = own.drop_duplicates("metric")
        groups = [
            (str(value), int(scores["rows"].iloc[0]), list(map(_score, scores.itertuples())))
            for value, scores in own.groupby("value", sort=False)
        ]
        headings = [_HEADINGS[metric].format(name) for metric in first["metric"]]
        found.append(Grouping(str(column), headings, groups, first["overall"].tolist()))
    return found


def _score(row: Any) -> Score:
    better = row.low > row.overall if row.metric == "accuracy" else row.high < row.overall
    better &= row.metric not in ("bias", "predicted_rate")  # Neither way is better for these.
    apart = row.count >= 10 and not row.low <= row.overall <= row.high
    return Score(row.score, row.low, row.high, bool(apart and not better))


def weakest(results: Results) -> list[Any] | None:
    """Among the named columns and the most important ones. None for images."""
    model = results.model
    if not (used := list(model.encoder.groups)):
        return None
    if model.importances is not None:
        used = pd.Series(model.importances, used).nlargest(SEARCHED_COLUMNS).index.tolist()
    columns = list(dict.fromkeys([*results.groups, *used[:SEARCHED_COLUMNS]]))
    some = evenly(pd.RangeIndex(len(results.sample)).to_numpy(), SEARCHED_ROWS)
    rows = results.sample[some]
    table = results.table[columns].iloc[rows]
    return list(weak_segments(model, results.outputs[some], results.y[rows], table).itertuples())
