"""How the prediction moves with one column: accumulated local effects (Apley and Zhu, 2020).

Between two neighbouring values, the curve rises by the mean change in the prediction when the rows
that lie between them move from the one to the other. No row is moved far from where it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from rbflow.data.columns.base import OrderedColumn, Part, UsedColumn
from rbflow.data.columns.remarks import Values
from rbflow.data.features import Matrix
from rbflow.data.tables.names import listing
from rbflow.errors import RBFlowError, setting
from rbflow.inspection.curves import Effect
from rbflow.inspection.flags import Flags, member
from rbflow.inspection.quantities import label_code, quantity, quantity_name
from rbflow.inspection.reference import evenly, input_name, reference_rows, table_encoder
from rbflow.model.fitted import Model

ROWS = 6400  # Shared among the intervals or the categories.

# The mean prediction of the rows at some positions, with the column at each of some features.
Moved = Callable[[NDArray, Matrix], NDArray[np.float64]]


def has_effect(column: UsedColumn) -> bool:
    if values := column.named_values():
        return bool(values.names)
    return column.movable or isinstance(column, OrderedColumn)


def effect(model: Model, column: Any, label: Any = None) -> Effect:
    """value, effect and share, with a last row for missing values if training had any.

    The effect is in log-odds of the `label`, or in the target's units, and its mean over the
    training rows is zero. `share` is the part of those rows at the value, or since the one before.
    """
    encoder, code = table_encoder(model, "Effects"), label_code(model, label)
    name = input_name(encoder, column, "column")
    own = encoder.columns[encoder.input_names.index(name)]
    if not isinstance(own, UsedColumn):
        raise RBFlowError(
            f"Column {name!r} has no effect, as the model does not use it ({own.role}: "
            f"{own.detail}). To use it, train with it in {setting('prepare.keep')}."
        )
    if code is None:
        raise RBFlowError(
            f"Each of the model's {len(model.classes)} classes has its own curve. "
            f"Give one as the label: {listing(model.classes.tolist())}."
        )
    rows, group = reference_rows(model), encoder.groups[name]
    unit, ends = quantity_name(model, code), model.summary.feature_range[:, group]
    predicted = partial(_predicted, model, code)
    if not has_effect(own):
        raise RBFlowError(
            f"Column {name!r} has no values that enough rows share. Use explain, which shows what "
            "counts in each row."
        )
    if named := own.named_values():
        table = _of_values(named, evenly(rows, 4 * ROWS // len(named.names)), group, predicted)
        return Effect(table, name, unit, verb=named.verb)

    def curve(part: Part, rows: Matrix) -> pd.DataFrame:
        def moved(positions: NDArray, values: Matrix) -> NDArray[np.float64]:
            some, found = rows[positions], []
            for value in values:
                some[:, group][:, part.features] = value
                found.append(predicted(some))
            return np.array(found)

        column, cells = part.column, rows[:, group][:, part.features]
        known = np.flatnonzero(~column.missing(cells) | column.missing(cells).all())
        values = column.grid(cells[known], ends[:, part.features], model.has_examples)
        if isinstance(column, OrderedColumn):
            values, effects, shares = _along_a_line(column, cells, known, values, moved)
        else:
            effects, shares = _in_pairs(cells, values, moved)
        return pd.DataFrame({"value": column.decode(values), "effect": effects, "share": shares})

    whole, *others = own.parts
    filled = rows[~(missing := own.missing(rows[:, group])) | missing.all()] if others else rows
    parts = {part.title: curve(part, filled).to_dict("list") for part in others}
    directions, outlying = getattr(own, "directions", None), tuple(getattr(own, "outlying", ()))
    return Effect(curve(whole, rows), name, unit, directions, outlying, parts)


def shown_effect(model: Model, column: Any, label: Any = None) -> Effect:
    """For a person: a one-hot set, named by its title or by any of its columns, is one category."""
    encoder, code, flags = table_encoder(model, "Effects"), label_code(model, label), Flags(model)
    name = column if column in flags.categories else input_name(encoder, column, "column")
    owners = (title for title, own in flags.categories.items() if name in (title, *own))
    if (title := next(owners, None)) is None:
        return effect(model, name, label)
    columns = flags.categories[title]
    if code is None:
        return effect(model, columns[0], label)  # Which asks for the label.
    rows = reference_rows(model)
    at = np.concatenate([np.arange(encoder.n_features)[encoder.groups[own]] for own in columns])
    values = np.array(
        [np.concatenate([flags.states[own][int(own == on)] for own in columns]) for on in columns]
    )

    def moved(positions: NDArray, values: Matrix) -> NDArray[np.float64]:
        some, found = rows[positions], []
        for value in values:
            some[:, at] = value
            found.append(_predicted(model, code, some))
        return np.array(found)

    effects, shares = _in_pairs(rows[:, at], values, moved)
    names = [member(columns, on).value for on in columns]
    table = pd.DataFrame({"value": names, "effect": effects, "share": shares})
    return Effect(table, title, quantity_name(model, code))


def _predicted(model: Model, code: int, rows: Matrix) -> float:
    return float(quantity(model, torch.from_numpy(model.outputs(rows)), code).mean())


def _of_values(
    values: Values, rows: Matrix, group: slice, predicted: Callable[[Matrix], float]
) -> pd.DataFrame:
    """The effect of adding each word to the rows, or of giving them each category."""

    def given(features: Matrix) -> float:
        some = rows.copy()
        some[:, group] = values.added * rows[:, group] + features
        return predicted(some)

    if values.added:
        effects = np.array([given(step / 2) - given(-step / 2) for step in values.features])
    else:
        effects = np.array(list(map(given, values.features))) - predicted(rows)
    shares = values.shares.astype(np.float64)
    return pd.DataFrame({"value": values.names, "effect": effects, "share": shares})


def _in_pairs(own: Matrix, values: Matrix, moved: Moved) -> tuple[NDArray, NDArray]:
    """Two values are compared on the rows nearest to them, and each effect is a mean of those."""
    slots = (np.square(values).sum(1) - 2 * own @ values.T).argmin(1)
    shares = np.bincount(slots, minlength=len(values)) / len(slots)
    gains = np.zeros((len(values), len(values)))  # For a row's value, of moving to a column's.
    for slot in np.flatnonzero(shares):
        found = moved(evenly(np.flatnonzero(slots == slot), ROWS // len(values)), values)
        gains[slot] = shares[slot] * (found - found[slot])
    return shares @ ((gains - gains.T) / (shares + shares[:, None]).clip(1e-12)), shares


def _along_a_line(
    column: OrderedColumn, own: Matrix, known: NDArray, values: Matrix, moved: Moved
) -> tuple[Matrix, NDArray, NDArray]:
    """`known` are the rows that have a value, or all if none has."""
    missing, known = column.missing(own), known[own[known, 0].argsort(kind="stable")]
    z = own[known, 0]
    edges = values[:, 0].astype(float)
    stops = np.searchsorted(z, edges + 1e-4 * np.diff(edges, append=np.inf), "right")
    effects = np.zeros(len(values))
    for i in range(1, len(values)):
        # Rows at the lower value count too. An empty interval borrows its neighbours.
        start, stop = int(np.searchsorted(z, edges[i - 1])), int(stops[i])
        between = known[start:stop] if start < stop else known[max(start - 1, 0) : stop + 1]
        low, high = moved(evenly(between, ROWS // len(values)), values[i - 1 : i + 1])
        effects[i] = effects[i - 1] + high - low
    effects -= np.interp(z, edges, effects).mean()
    shares = np.diff(stops, prepend=0) / len(own) * (not missing.all())
    if column.blanks:
        absent = column.at(np.array([np.nan]))
        rows = np.flatnonzero(missing) if missing.any() else known
        found = moved(evenly(rows, ROWS // len(values)), np.concatenate([values, absent]))
        gain = found[-1] - np.average(found[:-1] - effects, weights=shares + 1e-12)
        values, shares = np.concatenate([values, absent]), np.append(shares, missing.mean())
        effects = np.append(effects, gain) - gain * missing.mean()
    return values, effects, shares
