"""The questions as the estimators and the commands put them: raw inputs in, marked frames out.

`attrs["answer"]` tells `rbflow.plot` how to draw a frame.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.copies import feature_hashes
from rbflow.data.tables.frames import as_frame
from rbflow.data.tables.names import find_column
from rbflow.data.targets import measurements
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.inspection import contributions as shapley
from rbflow.inspection import counterfactuals, effects, groups
from rbflow.inspection import drift as drifting
from rbflow.inspection.quantities import label_code
from rbflow.inspection.reference import input_name, table_encoder
from rbflow.model import importance
from rbflow.model.fitted import Model
from rbflow.model.profile import Profile
from rbflow.nn.refine import Rows
from rbflow.tasks import Regression


def importances(model: Model) -> pd.Series:
    """By input column. One that was set aside has 0."""
    encoder, found = table_encoder(model, "Importances"), model.importances
    if found is None:
        X, y = model.examples.features, model.examples.labels
        rows = Rows(*map(model.tensor, (X, y, np.ones(len(y), "f4"))), model.task.losses)
        found = importance.importances([model.network], rows, np.zeros(len(y), int), encoder.groups)
        report(
            "This model is from before importances were stored, so these are measured on its "
            "training rows, which flatters columns that it overfits. Train it again."
        )
    named = pd.Series(found, list(encoder.groups), name="importance")
    return named.reindex(encoder.input_names, fill_value=0.0).rename_axis("column")


def effect(model: Model, column: Any, label: Any = None) -> pd.DataFrame:
    column = input_name(table_encoder(model, "Effects"), column, "column")
    return _marked(effects.effect(model, column, label), "effect", unit=_unit(model, label))


def contributions(model: Model, X: Any, label: Any = None) -> pd.DataFrame:
    return _marked(
        shapley.contributions(model, X, label), "contributions", unit=_unit(model, label)
    )


def counterfactual(model: Model, X: Any, to: Any, vary: Any = None) -> pd.DataFrame:
    table, encoder = as_frame(X), table_encoder(model, "Counterfactuals")
    found = counterfactuals.counterfactual(model, table, to, vary)
    changes: list[dict[str, tuple[Any, Any]]] = [{} for _ in range(len(table))]
    reached, after = found.notna().any(axis=1).to_numpy(), encoder.select(found)
    for name, cells in encoder.select(table).items():
        old, new = cells.to_numpy(object), after[name].to_numpy(object)
        for row in np.flatnonzero(reached & ~pd.isna(new)):
            if pd.isna(old[row]) or old[row] != new[row]:
                changes[row][name] = old[row], new[row]
    return _marked(found, "counterfactual", changes=changes)


def drift(model: Model, batches: Iterable[Any]) -> pd.DataFrame:
    profile = model.profile or Profile.of(model.encoder, model.network, model.examples.features)
    return _marked(drifting.drift(model, batches, profile), "drift")


def group_scores(model: Model, table: pd.DataFrame, y: pd.Series, by: Any) -> pd.DataFrame:
    names = [by] if isinstance(by, str | Integral) else by
    if isinstance(names, list | tuple) and len(names) != len(table):
        header = list(map(str, table.columns))
        by = table.iloc[
            :,
            [
                header.index(find_column(n, header, "the columns to group by", "The table"))
                for n in names
            ],
        ]
    elif not isinstance(by, pd.DataFrame):
        by = (
            as_frame(by)
            if np.ndim(by) == 2
            else pd.DataFrame({getattr(by, "name", None) or "group": np.asarray(by)})
        )
    return _marked(groups.group_scores(model, *_scored(model, table, y, by)), "group_scores")


def weak_segments(model: Model, table: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    aside = {c.name for c in table_encoder(model, "Segments").columns if c.identifying}
    searched = table[[name for name in table if name not in aside | {model.target, y.name}]]
    return _marked(
        groups.weak_segments(model, *_scored(model, table, y, searched)), "weak_segments"
    )


def _scored(model: Model, table: pd.DataFrame, y: pd.Series, by: pd.DataFrame) -> tuple[Any, ...]:
    """The outputs, coded targets and groups of the rows that have a target."""
    if not len(table) == len(y) == len(by):
        raise RBFlowError(
            f"There are {len(table):,} rows, {len(y):,} targets and {len(by):,} groups. Give one "
            "target and one group for each row."
        )
    if isinstance(model.task, Regression):
        y = pd.Series(measurements(y, "Correct or empty it."))
    known = (y.notna() & (y != "")).to_numpy()
    if not known.all():
        report(f"Left out {(~known).sum():,} row(s) with no target.")
    features = model.encode(table).features[known]
    if (examples := model.stored_examples) and _mostly_among(features, examples.features):
        report("Most of these rows are training rows, so the scores flatter. Give new ones.")
    return model.outputs(features), model.task.known(y[known].to_numpy()), by[known]


def _mostly_among(rows: np.ndarray, training: np.ndarray) -> bool:
    """In a table of few distinct rows, new ones repeat them too, which says nothing."""
    [prints], [own] = (feature_hashes(X, [slice(None)]) for X in (training, rows))
    distinct = len(np.unique(prints)) > 0.9 * len(prints)
    return distinct and len(rows) > 0 and bool(np.isin(own, prints).mean() > 0.5)


def _unit(model: Model, label: Any) -> str:
    if isinstance(model.task, Regression):
        return model.target or "the prediction"
    code = label_code(model, label)
    return f"log-odds of {'the predicted class' if code is None else model.classes[code]}"


def _marked(table: pd.DataFrame, answer: str, **facts: Any) -> pd.DataFrame:
    table.attrs = {**table.attrs, "answer": answer, **facts}
    return table
