"""Who the model is worse for: the groups that the user named, and the weakest segments."""

from typing import Any, NamedTuple

import numpy as np

from rbflow.inspection.groups.intervals import among
from rbflow.inspection.groups.scores import RATIO, favourable, group_scores
from rbflow.inspection.groups.segments import WeakSegments, weak_segments
from rbflow.inspection.importance import ranked_columns
from rbflow.inspection.reference import evenly
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

SEARCHED_COLUMNS = 30
SEARCHED_ROWS = 20_000
FOUR_FIFTHS = 0.8
_HEADINGS = {
    "accuracy": "Right",
    "predicted_rate": "Answered {}",
    "false_negative_rate": "{} missed",
    "false_positive_rate": "False alarms",
    "selection_rate": "Selection rate",
    RATIO: "Adverse-impact ratio",
    "mae": "Off by, on average",
    "bias": "Too high by, on average",
}


class Grouping(NamedTuple):
    """One column: for each of its values, the number of rows and a score under each heading.

    A score is its text, that of its interval, and whether it stands out from the `overall` one.
    """

    column: str
    headings: list[str]
    groups: list[tuple[str, int, list[tuple[str, str, bool]]]]
    overall: list[str]


def groupings(results: Results) -> list[Grouping]:
    if not results.groups:
        return []
    rows, named = results.sample, results.table[list(results.groups)]
    how = among(results.units, rows), favourable(results.subject)
    answer = group_scores(results.model, results.outputs, results.y[rows], named.iloc[rows], *how)
    table, name = answer.table[answer.table["metric"].isin(list(_HEADINGS))], ""
    if results.labels:
        label, name = results.model.classes[results.positive], results.named(results.positive)
        selection = table["metric"].isin(["selection_rate", RATIO])
        table = table[table["label"].isna() | (table["label"] == label) | selection]
    if not results.shows_examples:
        table = table[table["rows"] >= LEAST_ANONYMOUS_ROWS]

    def score(row: Any) -> tuple[str, str, bool]:
        own, low, high = (answer.written(one, row.metric) for one in (row.score, row.low, row.high))
        return own, f"{low} to {high}" * (row.low <= row.high), _stands_out(row)

    found = []
    for column, own in table.groupby("column", sort=False):
        first = own.drop_duplicates("metric")
        groups = [
            (str(value), int(scores["rows"].iloc[0]), list(map(score, scores.itertuples())))
            for value, scores in own.groupby("value", sort=False)
        ]
        headings = [_HEADINGS[metric].format(name) for metric in first["metric"]]
        overall = list(map(answer.written, first["overall"]))
        found.append(Grouping(str(column), headings, groups, overall))
    return found


def _stands_out(row: Any) -> bool:
    """Whether its whole interval is worse than the score of all rows, or than four fifths."""
    if row.metric == RATIO:
        return row.count >= 10 and row.high < FOUR_FIFTHS
    rises = row.metric in ("accuracy", "selection_rate")
    better = row.low > row.overall if rises else row.high < row.overall
    better &= row.metric not in ("bias", "predicted_rate")  # Neither way is better for these.
    return row.count >= 10 and (row.overall < row.low or row.overall > row.high) and not better


def weakest(results: Results) -> WeakSegments | None:
    """Among the named columns and the most important ones. None for images."""
    if not (used := ranked_columns(results.model)[:SEARCHED_COLUMNS]):
        return None
    some = evenly(np.arange(len(results.sample)), SEARCHED_ROWS)
    rows = results.sample[some]
    table = results.table[list(dict.fromkeys([*results.groups, *used]))].iloc[rows]
    units = among(results.units, rows)
    return weak_segments(results.model, results.outputs[some], results.y[rows], table, units)
