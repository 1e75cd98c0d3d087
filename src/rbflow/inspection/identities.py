"""What to call a row: by its id, where the table has one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rbflow.data.columns.identifiers import id_column
from rbflow.data.encoder import TableEncoder
from rbflow.inspection.display.wording import cell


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
