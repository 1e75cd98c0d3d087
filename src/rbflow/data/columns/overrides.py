"""The settings by which a user overrules what a column is taken for."""

from collections.abc import Iterable, Sequence
from typing import Any

from rbflow.data.tables import names
from rbflow.errors import RBFlowError, setting

ROLES = ("scaling", "keep", "drop", "categorical", "text", "images")  # Of `TableEncoder.fit`.


def overrides_of(header: Sequence[str], table: str, **lists: Iterable[str]) -> dict[str, Any]:
    overrides: dict[str, str] = {}
    for override, given in lists.items():
        for name in [given] if isinstance(given, str) else given:
            column = names.find_column(name, header, setting(f"prepare.{override}"), table)
            if overrides.get(column, override) not in (override, "keep" * (override != "drop")):
                raise RBFlowError(
                    f"Column {column!r} is in both {setting(f'prepare.{overrides[column]}')} and "
                    f"{setting(f'prepare.{override}')}."
                )
            overrides[column] = override
    return overrides
