"""The kinds of column, in the order in which they are offered one."""

from typing import Any

from rbflow.data.columns.base import Column
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.dates import DateColumn
from rbflow.data.columns.durations import DurationColumn
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.unused import ConstantColumn, DroppedColumn, FreeTextColumn, IdColumn
from rbflow.errors import RBFlowError

_KINDS: list[type[Column]] = [
    DroppedColumn,
    NumberColumn,
    DateColumn,
    DurationColumn,
    FreeTextColumn,
    IdColumn,
    ConstantColumn,
    CategoryColumn,  # It takes any column.
]
KINDS = {kind.role: kind for kind in _KINDS}


def fit_column(raw: RawColumn) -> Column:
    return next(column for kind in KINDS.values() if (column := kind.take(raw)))


def column_from_dict(stored: dict[str, Any]) -> Column:
    fields = dict(stored)
    if (role := fields.pop("role")) not in KINDS:
        raise RBFlowError(
            f"The model reads column {stored['name']!r} as {role!r}, which this version of rbflow "
            "does not know. Upgrade rbflow."
        )
    return KINDS[role].from_dict(fields)
