"""What would change a prediction: a possible row, with few columns changed, that reaches a goal."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from rbflow.data.columns.base import UsedColumn
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.frames import as_frame
from rbflow.data.tables.names import listing
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.inspection.counterfactuals.candidates import Array, Candidates
from rbflow.inspection.counterfactuals.search import Goal, Search
from rbflow.inspection.reference import input_name, table_encoder
from rbflow.model.fitted import Model
from rbflow.nn.threads import threads_for
from rbflow.tasks.regression import Regression

UNREACHED = "no change that was tried reaches it within the training range"
NOVEL = "only rows unlike the training data reach it"
UNWRITTEN = "the change does not hold once it is written in the table's own types"


@torch.no_grad()
@threads_for()
def counterfactual(
    model: Model, X: Any, to: Any, vary: Iterable[Any] | str | None = None, margin: float = 0
) -> pd.DataFrame:
    """X's rows, changed in few of the columns in `vary` so that the model answers `to`.

    For numbers, `to` is a value to reach from the row's side, or a range (low, high). A row that
    is there already is unchanged, and one for which no change was found is all missing. Where it
    can, a changed row has the class `to` ahead by the `margin`, in log-odds.
    """
    encoder = table_encoder(model, "Counterfactuals")
    candidates, goal_from = Candidates(model, _varied(encoder, vary)), _goals(model, to)
    table = as_frame(X)
    features = model.encode(table).features
    outputs = model.outputs(features)
    limits = model.novelty_of(features).clip(min=model.detector.threshold)
    goals = [goal_from(row[None]) for row in outputs]
    changed, failures = features.copy(), {}
    for i, goal in enumerate(goals):
        if goal is not None:
            search = Search(candidates, features[i], goal, limits[i])
            found, reached = search.run()
            if found is not None and margin and model.task.has_classes:
                found = search.with_margin(found, margin)
            if found is None:
                failures[i] = NOVEL if reached else UNREACHED
            else:
                changed[i] = found

    result, (_, positions, spelling) = table.copy(), encoder.opened(table)
    for column, part in zip(candidates.columns, candidates.parts, strict=True):
        if len(rows := np.flatnonzero((changed[:, part] != features[:, part]).any(1))):
            own = table.iloc[:, positions[column.name]]
            new = column.entered(changed[rows, part], _filled(own), spelling)
            result.isetitem(positions[column.name], _with(own, rows, new))

    again = encoder.transform(result)
    outputs, novelty = model.outputs(again), model.novelty_of(again)
    for i, goal in enumerate(goals):
        if goal and not (goal.lead(outputs[[i]])[0] > 0 and novelty[i] <= limits[i] * (1 + 1e-6)):
            failures.setdefault(i, UNWRITTEN)
    if failures:
        why = "; ".join(f"for {n:,}, {text}" for text, n in Counter(failures.values()).items())
        more = " Allow more columns to vary." * (
            len(candidates.columns) < len(_varied(encoder, None))
        )
        report(
            f"No counterfactual to {to!r} was found for {len(failures):,} of {len(table):,} "
            f"row{'s' * (len(table) > 1)}, left empty: {why}.{more}"
        )
        return _emptied(result, np.isin(np.arange(len(table)), list(failures)))
    return result


def _varied(encoder: TableEncoder, vary: Any) -> list[UsedColumn]:
    movable = {column.name: column for column in encoder.used if column.movable}
    if not movable:
        raise RBFlowError(
            "A counterfactual changes no text, image or exposure, and the model uses nothing else. "
            "Use explain, which marks the words and regions that count."
        )
    if vary is None:
        return list(movable.values())
    given = [vary] if isinstance(vary, str) or not isinstance(vary, Iterable) else list(vary)
    names = [input_name(encoder, name, "vary") for name in given]
    if not (columns := [column for name, column in movable.items() if name in names]):
        raise RBFlowError(
            f"vary names no column that the model uses and can change. Those are "
            f"{listing([*movable])}."
        )
    if fixed := [name for name in names if name in encoder.groups and name not in movable]:
        report(f"A counterfactual leaves any text, image or exposure alone: {listing(fixed)}.")
    if unused := [name for name in names if name not in encoder.groups]:
        report(f"The model does not use {listing(unused)}, so varying that changes nothing.")
    return columns


def _goals(model: Model, to: Any) -> Callable[[Array], Goal | None]:
    """A function from one row's outputs to its goal, or to None if it is there already."""
    if not isinstance(task := model.task, Regression):
        code = task.code(to)

        def lead(outputs: Array) -> Array:
            return model.margins(outputs, code)

        return lambda outputs: None if model.choose(outputs)[0] == code else Goal(lead, lead)

    ends = np.array([np.nan])
    with suppress(TypeError, ValueError):
        ends = np.array(to, float)
    if not (np.isfinite(ends) if ends.ndim == 0 else ends.shape == (2,) and ends[0] < ends[1]):
        raise RBFlowError(
            "This model predicts numbers, so `to` must be a number to reach, or a range "
            f"(low, high) with low below high; got {to!r}."
        )
    low, high = np.broadcast_to(ends, 2)
    unit = min(task.unit, 100 * (high - low) or np.inf)  # The margin must fit in a narrow range.

    def above(outputs: Array) -> Array:
        return (task.predict(outputs) - low) / unit

    def below(outputs: Array) -> Array:
        return (high - task.predict(outputs)) / unit

    def goal(outputs: Array) -> Goal | None:
        if above(outputs)[0] >= 0 and below(outputs)[0] >= 0:
            return None
        past = above if above(outputs)[0] < 0 else below
        return Goal((lambda o: np.minimum(above(o), below(o))) if ends.ndim else past, past)

    return goal


def _filled(own: pd.Series) -> pd.Series:
    """The values of the user's column, in the type that they share."""
    if isinstance(own.dtype, pd.CategoricalDtype):
        own = pd.Series(own.cat.categories)
    return own.dropna().infer_objects()


def _with(own: pd.Series, rows: NDArray, new: list[Any]) -> Any:
    """The column with new cells. Its type changes only if it cannot hold them."""
    if isinstance(own.dtype, pd.CategoricalDtype):
        own = own.cat.add_categories([v for v in dict.fromkeys(new) if v not in own.cat.categories])
    values = own.to_numpy(object, copy=True)
    values[rows] = new
    mixed = pd.Series(values, dtype=object)
    with suppress(TypeError, ValueError, OverflowError):
        typed = mixed.astype(own.dtype)
        if own.dtype.kind == "f" or typed.iloc[rows].tolist() == new:
            return typed.set_axis(own.index)
    return mixed.infer_objects().set_axis(own.index)


def _emptied(table: pd.DataFrame, rows: NDArray[np.bool_]) -> pd.DataFrame:
    """Whole numbers and booleans take pandas' nullable types, as floats would alter long ids."""
    for j, dtype in enumerate(table.dtypes):
        column = table.iloc[:, j]
        column = column.convert_dtypes() if dtype.kind in "iub" else column
        table.isetitem(j, column.mask(rows))
    return table
