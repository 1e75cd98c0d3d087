"""Who a model is worse for: scores for each value of some columns, and its weakest segments."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.copies import cell_hashes, find_copies
from rbflow.data.hashes import fingerprints
from rbflow.data.tables.frames import as_frame
from rbflow.data.tables.names import find_column
from rbflow.data.targets import measurements
from rbflow.data.units import report_unknown_groups, units_of
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.groups.intervals import among
from rbflow.inspection.groups.scores import GroupScores, favourable, group_scores
from rbflow.inspection.groups.segments import WeakSegments, weak_segments
from rbflow.inspection.quantities import label_code
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model


def score_groups(
    model: Model, table: pd.DataFrame, y: pd.Series, by: Any, selected: Any = None
) -> GroupScores:
    """`by` names columns of the table, or holds the groups. People hope to be `selected`."""
    code = favourable(Subject.of(model)) if selected is None else label_code(model, selected)
    names = [by] if isinstance(by, str | Integral) else by
    if isinstance(names, list | tuple) and len(names) != len(table):
        header = list(map(str, table.columns))
        found = (
            find_column(name, header, "the columns to group by", "The table") for name in names
        )
        by = table.iloc[:, list(map(header.index, found))]
    elif not isinstance(by, pd.DataFrame):
        name = getattr(by, "name", None) or "group"
        by = as_frame(by) if np.ndim(by) == 2 else pd.DataFrame({name: np.asarray(by)})
    outputs, coded, by, units = _scored(model, table, y, by)
    return group_scores(model, outputs, coded, by, units, code)


def find_weak_segments(model: Model, table: pd.DataFrame, y: pd.Series) -> WeakSegments:
    aside = {c.name for c in table_encoder(model, "Segments").columns if c.identifying}
    aside |= {name for name in (model.target, model.structure.group) if name} | {y.name}
    searched = table[[name for name in table if name not in aside]]
    outputs, coded, searched, units = _scored(model, table, y, searched)
    hashes = cell_hashes(searched, searched) if len(searched) else []
    copies = find_copies(hashes, coded, model.task.split_labels(coded)) if hashes else None
    # A row that is given several times is still one error.
    rows = slice(None) if copies is None else np.unique(copies, return_index=True)[1]
    return weak_segments(model, outputs[rows], coded[rows], searched.iloc[rows], among(units, rows))


def _scored(model: Model, table: pd.DataFrame, y: pd.Series, by: pd.DataFrame) -> tuple[Any, ...]:
    """The outputs, coded targets, groups and units of the rows that have a target."""
    if not len(table) == len(y) == len(by):
        raise RBFlowError(
            f"There are {len(table):,} rows, {len(y):,} targets and {len(by):,} groups. Give one "
            "target and one group for each row."
        )
    if not model.task.has_classes:
        y = pd.Series(measurements(y, "Correct or empty it."))
    known = (y.notna() & (y != "")).to_numpy()
    if not known.all():
        report(f"Left out {(~known).sum():,} row(s) with no target.")
    features = model.encode(table).features[known]
    examples, steady = model.stored_examples, model.encoder.steady
    if examples and _mostly_among(steady(features), steady(examples.features)):
        report("Most of these rows are training rows, so the scores flatter. Give new ones.")
    if (units := units_of(model.structure, model.encoder, table[known])) is None:
        report_unknown_groups(model.structure)
    return model.outputs(features), model.task.known(y[known].to_numpy()), by[known], units


def _mostly_among(rows: np.ndarray, training: np.ndarray) -> bool:
    """In a table of few distinct rows, new ones repeat them too, which says nothing."""
    prints, own = fingerprints(training), fingerprints(rows)
    distinct = len(np.unique(prints)) > 0.9 * len(prints)
    return distinct and len(rows) > 0 and bool(np.isin(own, prints).mean() > 0.5)
