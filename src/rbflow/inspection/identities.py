"""What to call a row: by its id, where the table has one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rbflow.data.columns.identifiers import id_column
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.names import locate
from rbflow.inspection.display.wording import cell, shorten
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|key|no|nr|number|ref|name))$|[a-z]I[Dd]$")
_NAMELESS = re.compile(r"Unnamed|column_\d")


def by_id(encoder: Any, X: Any, otherwise: Sequence[str]) -> list[str]:
    """Such as "PassengerId 7". A row without an id is called `otherwise`, and one that shares its
    id with another gets both names."""
    column = id_column(encoder.columns) if isinstance(encoder, TableEncoder) else None
    if column is None or not isinstance(X, pd.DataFrame):
        return list(otherwise)
    frame, positions, _ = encoder.opened(X)
    if column not in positions:
        return list(otherwise)
    ids = [cell(value, "").strip() for value in frame.iloc[:, positions[column]]]
    uses = Counter(ids)
    return [
        f"{column} {own}{f' ({other})' * (uses[own] > 1)}" if own else other
        for own, other in zip(ids, otherwise, strict=True)
    ]


def id_column_of(model: Model, table: pd.DataFrame) -> str | None:
    """The first column that the model does not use, and that tells most of the rows apart."""
    names = possible_ids(model, list(table))
    return next((name for name in names if table[name].nunique() > 0.9 * len(table)), None)


def possible_ids(model: Model, header: list[str]) -> list[str]:
    encoder = table_encoder(model, "Rows")
    aside = {column.name for column in encoder.columns if column.identifying}
    taken = {header[at] for at in locate(encoder.groups, header).values()} | {model.target}
    found = [name for name in header if name not in taken and (name in aside or _ID.search(name))]
    return sorted(found, key=lambda name: not _ID.search(name))


def id_title(column: str | None, own: str) -> str:
    """A bare number needs its column's name."""
    column = "id" if _NAMELESS.match(str(column)) else column
    return shorten(own if any(map(str.isalpha, own)) else f"{column} {own}", 80)
