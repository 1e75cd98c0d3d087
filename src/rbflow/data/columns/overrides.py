"""The settings by which a user overrules what a column is taken for."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from rbflow.data.tables import names
from rbflow.errors import RBFlowError, setting

ROLES = ("scaling", "keep", "drop", "categorical", "text", "images")  # Of `TableEncoder.fit`.


def overrides_of(header: Sequence[str], table: str, **lists: Iterable[str]) -> dict[str, Any]:
    overrides: dict[str, str] = {}
    for override, given in lists.items():
        for name in [given] if isinstance(given, str) else given:
            column = names.find_column(name, header, _key(override), table)
            if overrides.get(column, override) not in (override, "keep" * (override != "drop")):
                raise RBFlowError(
                    f"Column {column!r} is in both {_key(overrides[column])} and {_key(override)}."
                )
            overrides[column] = override
    return overrides


def signs_of(header: Sequence[str], table: str, constraints: Any) -> dict[str, int]:
    """The columns that `monotonic_cst` constrains. It may also list a sign for every column."""
    key = setting("train.monotonic_cst")
    signs: dict[str, int] = {}
    if constraints is not None and not isinstance(constraints, Mapping):
        if len(constraints) != len(header):
            raise RBFlowError(
                f"{key} lists {len(constraints):,} signs for {len(header):,} columns. Give one for "
                "each, or a mapping from a column's name to its sign."
            )
        constraints = dict(zip(header, constraints, strict=True))
    for name, sign in (constraints or {}).items():
        if isinstance(name, Integral) and str(name) not in header and 0 <= int(name) < len(header):
            name = header[int(name)]
        column = names.find_column(name, header, key, table)
        if isinstance(sign, bool) or sign not in (-1, 0, 1):
            raise RBFlowError(
                f"{key} has {sign!r} for {column!r}. Give 1 if the prediction may only rise with "
                "the column, -1 if it may only fall, or 0."
            )
        signs |= {column: int(sign)} if sign else {}
    return signs


def _key(override: str) -> str:
    return setting(f"{'train' if override == 'exposure' else 'prepare'}.{override}")
