"""What the model would answer if one value of a row were another, and all else stayed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit

from rbflow.data.columns.base import OrderedColumn, UsedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.flags import Flags, Term, member
from rbflow.inspection.quantities import quantity
from rbflow.inspection.reference import table_encoder


class Alternative(NamedTuple):
    """Another common `value`, and the chance or the number that it would give."""

    value: Any
    answer: float


def alternatives(
    flags: Flags, x: Matrix, terms: Sequence[Term], code: int, rows: Matrix
) -> list[Alternative | None]:
    """For each term of the one row x, toward the class of that `code`. `rows` are from training."""
    model, encoder = flags.model, table_encoder(flags.model, "Alternatives")
    used = {column.name: column for column in encoder.used}
    changed, values = np.repeat(x, len(terms), 0), {}
    for i, term in enumerate(terms):
        if len(term.columns) > 1:
            others = [name for name in term.columns if member(term.columns, name) != term]
            on = max(others, key=lambda name: float(flags.level(name, model.summary.mean_features)))
            for name in term.columns:
                changed[i, encoder.groups[name]] = flags.states[name][int(name == on)]
            values[i] = member(term.columns, on).value
        elif (column := used[term.name]).movable or not column.opaque:
            part = encoder.groups[term.name]
            ends = model.summary.feature_range[:, part]
            if len(other := _another(column, x[:, part], rows[:, part], ends)):
                changed[i, part] = other[0]
                values[i] = flags.term(term.name, column.decode(other).tolist()[0]).value
    found = quantity(model, torch.from_numpy(model.outputs(encoder.related(changed))), code).numpy()
    answers = (expit(found) if model.task.has_classes else found).tolist()
    return [Alternative(values[i], answers[i]) if i in values else None for i in range(len(terms))]


def _another(column: UsedColumn, own: Matrix, rows: Matrix, ends: Matrix) -> Matrix:
    """One row of features, or none: the farther quartile, or else the commonest other value."""
    rows = rows[~column.missing(rows)]
    if not len(rows):
        return rows
    if isinstance(column, OrderedColumn):
        lacking = column.missing(own)[0]
        levels = [0.5] if lacking else [0.25, 0.75]
        values = column.at(np.quantile(rows[:, 0], levels, method="lower"))
        gaps = (np.abs(values[:, 0] - own[0, 0]) + lacking) * column.proposable(values, ends)
        if gaps.max() > 1e-5:
            return values[[gaps.argmax()]]
    values = column.candidates(rows, ends)
    values = values[column.decode(values) != column.decode(own)[0]]
    if not len(values):
        return values
    cells = column.decode(rows)
    return values[[np.argmax([np.sum(cells == value) for value in column.decode(values)])]]
