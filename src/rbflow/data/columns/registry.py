"""The kinds of column, in the order in which they are offered one."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype

from rbflow.data.columns.base import Column, Learned
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.dates import DateColumn
from rbflow.data.columns.durations import DurationColumn
from rbflow.data.columns.exposure import ExposureColumn
from rbflow.data.columns.images import ImageColumn
from rbflow.data.columns.lesson import Lesson
from rbflow.data.columns.levels import LevelsColumn
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.columns.raw import MANY_CATEGORIES, RawColumn
from rbflow.data.columns.text import TextColumn
from rbflow.data.columns.unused import (
    ID_NAME,
    ClockColumn,
    ConstantColumn,
    DroppedColumn,
    IdColumn,
    PathColumn,
    PersonalColumn,
    UnusedTextColumn,
)
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.frames import spelling_of
from rbflow.errors import RBFlowError
from rbflow.findings import collected

_KINDS: list[type[Column]] = [
    DroppedColumn,
    ExposureColumn,
    ImageColumn,
    NumberColumn,
    DateColumn,
    DurationColumn,
    PathColumn,
    PersonalColumn,
    TextColumn,
    IdColumn,
    ConstantColumn,
    CategoryColumn,  # It takes any column. The rest are made only later.
    LevelsColumn,
    UnusedTextColumn,
    ClockColumn,
]
FEWEST_GROUPS, FEW_ROWS_EACH = 20, 30
_WHO = "(patient|person|subject|participant|respondent)"
_PEOPLE = re.compile(
    rf"{_WHO}|({_WHO}|customer|client|user|member|student|employee|household) ?(id|no|nr|number)"
)
KINDS = {kind.role: kind for kind in _KINDS}


def fit_column(raw: RawColumn) -> Column:
    return next(column for kind in KINDS.values() if (column := kind.take(raw)))


def learn_column(column: Column, lesson: Lesson) -> Learned | None:
    return next((found for kind in KINDS.values() if (found := kind.learn(column, lesson))), None)


def kin_of(table: pd.DataFrame) -> list[NDArray[Any]]:
    """`TableEncoder.kin` of a table that is yet to be split. What is fitted here is not kept."""
    spelling, found = spelling_of(table) or Spelling(), []
    for name in (name for name, dtype in table.dtypes.items() if is_string_dtype(dtype)):
        raw = RawColumn(table[name], spelling)
        if len(raw.counts) > MANY_CATEGORIES:
            with suppress(RBFlowError), collected():  # The fit itself will say what is wrong.
                found += fit_column(raw).kin(raw.texts)
    return found


def names_groups(raw: RawColumn) -> bool:
    """Whether the column would be set aside as an id or a person's name, and yet repeats.

    So few people that they would pass for a category are groups too, if each has few rows.
    """
    people = bool(_PEOPLE.fullmatch(raw.words)) and raw.cells.dtype.kind in "iuO"
    named = people or bool(ID_NAME.search(raw.words))
    if not (named or is_string_dtype(raw.cells.dtype)):
        return False
    with suppress(RBFlowError), collected():  # The fit itself will say what is wrong.
        counts = list(raw.filled.values())
        rows, repeats = sum(counts), sum(counts) - len(counts)
        # Without such a name, a few repeats may be chance, as among tickets or surnames.
        seldom = repeats < rows * (0.03 if named else 1 / 3)
        if seldom or len(counts) <= FEWEST_GROUPS or rows < len(raw.cells) / 2:
            return False
        coded = all(any(map(str.isdigit, text)) for text in raw.sample)
        if people and coded and max(counts) <= FEW_ROWS_EACH:
            return True
        return max(counts) < rows / 5 and isinstance(fit_column(raw), IdColumn | PersonalColumn)
    return False


def column_from_dict(stored: dict[str, Any]) -> Column:
    fields = dict(stored)
    if (role := fields.pop("role")) not in KINDS:
        raise RBFlowError(
            f"The model reads column {stored['name']!r} as {role!r}, which this version of rbflow "
            "does not know. Upgrade rbflow."
        )
    return KINDS[role].from_dict(fields)
