"""Column names: making them unique, and finding one however it is typed."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rbflow.errors import RBFlowError, suggestion
from rbflow.findings import report

AMOUNT_NAME = re.compile(  # In lower case.
    r"(^|[^a-z])(age|amount|asset|balance|budget|byte|cost|count|income|population|price|profit"
    r"|quantity|revenue|salary|sale|score|size|total|turnover|value|volume)s?([^a-z]|$)"
)


def loose(name: object) -> str:
    """The name without case, spaces and punctuation: 'Body Mass (g)' matches 'body_mass_g'."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column_{position}" for position in range(1, count + 1)]


def unique(header: Sequence[str]) -> list[str]:
    """The header with blanks numbered, and a repeated 'x' renamed 'x_2'."""
    names: dict[str, None] = {}
    renamed = []
    for cell, fallback in zip(header, numbered(len(header)), strict=True):
        name = stem = " ".join(cell.split()) or fallback
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{stem}_{repeat}"
        if repeat > 1:
            renamed.append(stem)
        names[name] = None
    if renamed:
        report(
            f"Several columns are named {listing(list(dict.fromkeys(renamed)))}. The first keeps "
            f"the name, and the next is read as '{renamed[0]}_2'. Rename them if that is wrong."
        )
    return list(names)


def locate(wanted: Iterable[str], header: Sequence[str]) -> dict[str, int]:
    """The position of each wanted name that the header has, exactly or else loosely."""
    wanted = list(wanted)
    exact = {name: position for position, name in enumerate(header)}
    found = {name: exact[name] for name in wanted if name in exact}
    if len(found) < len(wanted):
        spare: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            if name not in found:
                spare.setdefault(loose(name), []).append(position)
        for name in wanted:
            if name not in found and len(spare.get(loose(name), ())) == 1:
                found[name] = spare.pop(loose(name))[0]
    return found


def find_column(name: object, header: Sequence[str], parameter: str, table: str) -> str:
    """The header's own spelling of the column that `parameter` names."""
    found = locate([str(name)], header)
    if not found:
        hint = suggestion(name, header) or f" Its columns are {listing(header)}."
        raise RBFlowError(f"{table} has no column {str(name)!r}.{hint} Set {parameter}.")
    return header[found[str(name)]]


def missing_columns(missing: Sequence[str], spare: Sequence[str], table: str) -> RBFlowError:
    hint = suggestion(missing[0], spare) or (f" Unused are {listing(spare)}." if spare else "")
    return RBFlowError(
        f"{table} has no column {listing(missing)}, which the model needs.{hint} "
        "Rename or add the column; its cells may be empty, unless it is an exposure."
    )


def listing(names: Sequence[object], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + rest
