"""The currency or unit that a target's numbers were written with."""

import pandas as pd

from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.notations import SAMPLE, notations
from rbflow.data.tables.values import as_cells


def target_unit(column: pd.Series) -> dict[str, str]:
    """Such as "$", "%" or "mm", under the key that a model's parameters keep it by.

    A target with no unit, or with several, gives nothing.
    """
    spelling = column.attrs.get("spelling", {})
    signs = set((spelling.get("notations") or {}).get(column.name, ()))  # A reader drops them.
    written = [v for v in column.iloc[:: 1 + len(column) // SAMPLE] if isinstance(v, str)]
    signs |= notations(written)
    if written and not signs:
        text = as_cells(written, Spelling.from_dict({"missing": (), **spelling}))
        signs = {cells.shared_unit(text.filter(~cells.is_missing(text)))} - {""}
    return {"target_unit": signs.pop()} if len(signs) == 1 else {}
