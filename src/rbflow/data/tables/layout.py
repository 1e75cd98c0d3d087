"""Where the table is in a file's first rows: its separator, its header and its first data row."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np
import pyarrow as pa

from rbflow.data.tables import cells
from rbflow.data.tables.names import loose

Record = tuple[int, list[str]]  # a row's number as a spreadsheet shows it, and its cells

# A tie goes to the earlier one: decimal commas can mimic a separator, and semicolons cannot.
SEPARATORS = ("\t", ";", "|", ",")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_row: int
    width: int
    titles: int


def find_separator(lines: Sequence[str], known: Sequence[str]) -> str:
    """The one that cuts most lines into the same number of cells, or shows the `known` names."""
    wanted = set(map(loose, known))
    scores = {}
    for separator in (*SEPARATORS, " "):
        text = (line.strip(" \r\n") for line in lines)
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the wrong one makes a wide line into one cell that is too long
            rows.extend(filter(None, csv.reader(text, delimiter=separator, skipinitialspace=True)))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        agreeing = max(widths.values(), default=0)
        named = bool(wanted) and any(wanted <= set(map(loose, row)) for row in rows[:30])
        if separator == " ":  # spaces are inside cells more often than between them
            scores[separator] = (named and len(wanted) > 1, agreeing / 2)
        else:
            scores[separator] = (named, agreeing)
    return max(scores, key=lambda separator: scores[separator])


def find_layout(
    records: Sequence[Record], header: bool | int | str, known: Sequence[str]
) -> Layout:
    """`records` are the first rows that are not empty; `known` are names to expect in a header."""
    rows = [row for _, row in records]
    if header == "auto":
        start, has_header = _named_header(rows, known) or _guess_start(rows)
    elif isinstance(header, bool) or header == 0:
        start, has_header = _named_header(rows, known) or _guess_start(rows)
        has_header = bool(header)
    else:
        start, has_header = sum(number < int(header) for number, _ in records[:-1]), True
    number, first = records[start]
    if not has_header:
        width = Counter(map(len, rows[start:])).most_common(1)[0][0]
        return Layout(None, number, min(width, max(map(_extent, rows[start:]))), start)
    width = min(len(first), max(map(_extent, rows[start:])))
    return Layout(first[:width], number + 1, width, start)


def _extent(row: list[str]) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _named_header(rows: list[list[str]], known: Sequence[str]) -> tuple[int, bool] | None:
    wanted = set(map(loose, known))
    usual = median(map(_filled, rows))
    hits = [
        (len(wanted.intersection(map(loose, row))), _filled(row))
        if wanted and _filled(row) > usual / 2
        else (0, 0)
        for row in rows[:30]
    ]
    best = max(hits)
    return (hits.index(best), True) if best[0] > len(wanted) / 2 else None


def _guess_start(rows: list[list[str]]) -> tuple[int, bool]:
    """(the table's first row, whether it is a header). A header has words above numbers."""
    width = max(map(len, rows))
    grid = np.array([row + [""] * (width - len(row)) for row in rows], object)
    flat = pa.array(grid.ravel(), pa.string())
    value = (cells.looks_like_number(flat) | cells.looks_like_date(flat)).reshape(grid.shape)
    word = ~value & ~cells.is_missing(flat).reshape(grid.shape)
    filled = (grid != "").sum(axis=1)
    body = slice(len(rows) // 2, None)
    wide = filled > np.median(filled[body]) / 2
    numeric = value[body].sum(axis=0) > 4 * word[body].sum(axis=0)
    if not numeric.any():
        start = int(wide.argmax())
        recurs = (grid[start + 1 :] == grid[start]).any(axis=0) & (grid[start] != "")
        return start, bool(recurs.mean() < 0.5)
    whole = np.array(list(map(len, rows))) >= min(map(len, rows[body]))
    # Among numbers, '#DIV/0!' and 'about 5' are slips; 'id' beside 2019 and 2020 is a name.
    name = word & ~cells.matches(flat, r"^#|\pN").reshape(grid.shape)
    mostly = value[:, numeric].sum(axis=1) > word[:, numeric].sum(axis=1)
    data = wide & whole & mostly & ~name[:, numeric].any(axis=1)
    start = int(data.argmax())
    if wide[:start].any():
        remark = np.array([row[0].startswith("# ") for row in rows[:start]])
        return int((filled[:start] - remark / 2).argmax()), True
    counted = [cell for cell in grid[start, numeric] if cell]  # pandas' header of 0, 1, 2...
    return start, len(counted) > 2 and counted == list(map(str, range(len(counted))))
