"""Which of the columns that were set aside names the rows."""

import re
from collections.abc import Iterable

from rbflow.data.columns.base import Column
from rbflow.data.columns.unused import ID_NAME, IdColumn


def id_column(columns: Iterable[Column]) -> str | None:
    """The first id that is called one, or else one that opens the table."""
    ids = {at: column.name for at, column in enumerate(columns) if isinstance(column, IdColumn)}
    called = (name for name in ids.values() if ID_NAME.search(_words(name)))
    return next(called, ids.get(0))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
