"""Where the table is in a file's first rows: its separator, its header and its first data row."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rbflow.data.tables import cells
from rbflow.data.tables.names import loose

Record = tuple[int, list[str]]  # a row's number as a spreadsheet shows it, and its cells

# A tie goes to the earlier one: decimal commas can mimic a separator, and semicolons cannot.
SEPARATORS = ("\t", ";", "|", ",")
_TITLES = 30  # The most rows above a header.


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_row: int
    width: int
    titles: int
    header_rows: int = 1
    row_names: bool = False  # Whether each row starts with a name, which the header lacks.
    captioned: bool = False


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
    records: Sequence[Record], header: bool | int | str, known: Sequence[str], captions: bool
) -> Layout:
    """`records` are the first rows that are not empty; `known` are names to expect in a header."""
    rows, guessed = (
        [row for _, row in records],
        header == "auto" or isinstance(header, bool) or not header,
    )
    if header and guessed:
        if _has_row_names(rows):
            return Layout(rows[0], records[0][0] + 1, len(rows[0]), 0, row_names=True)
        for start in range(min(len(rows) - 3, _TITLES)):
            if names := _joined_header(rows[start], rows[start + 1], rows[start + 2 :], known):
                return Layout(names, records[start + 1][0] + 1, len(names), start, 2)
            if _filled(rows[start]) > 1:
                break
    if guessed:
        start, has_header = _named_header(rows, known) or _guess_start(rows)
        has_header = has_header if header == "auto" else bool(header)
    else:
        start, has_header = sum(number < int(header) for number, _ in records[:-1]), True
    number, first = records[start]
    if not has_header:
        width = Counter(map(len, rows[start:])).most_common(1)[0][0]
        return Layout(None, number, min(width, max(map(_extent, rows[start:]))), start)
    width = min(len(first), max(map(_extent, rows[start:])))
    below = _captions(rows[start + 1 :]) if guessed and captions else 0
    return Layout(
        first[:width], records[start + below][0] + 1, width, start, 1 + below, captioned=below > 0
    )


def _has_row_names(rows: list[list[str]]) -> bool:
    """R's `write.table` starts each row with a name of its own, and gives those no heading."""
    header, *body = rows
    firsts = [row[0] for row in body]
    return (
        len(body) > 1
        and _filled(header) == len(header) > 1
        and {len(row) for row in body} == {len(header) + 1} == set(map(_extent, body))
        and len(set(firsts)) == len(firsts)
        and not _kinds([header])[0].any()
        and not cells.matches(pa.array(firsts), r"^-?\d*[.,]\d+$|^$").any()
        and not loose(header[0]).endswith("id")  # Then it is the last column that has no name.
    )


def _joined_header(
    upper: list[str], lower: list[str], body: list[list[str]], known: Sequence[str]
) -> list[str] | None:
    """A survey's names: a question spans several columns, with an option or a year under each."""
    width = max(map(_extent, [upper, lower, *body]))
    upper, lower = ((row + [""] * width)[:width] for row in (upper, lower))
    questions = pd.Series(upper).replace("", None).ffill().fillna("").tolist()
    spanned = [j > 0 and "" != questions[j] == questions[j - 1] for j in range(width)] + [False]
    if _filled(upper) < 2 or not any(spanned):
        return None
    optioned = np.logical_or(spanned[:-1], spanned[1:])
    value, word = (kind[:, :width] for kind in _kinds([upper, lower, *body]))
    option = word[1] | cells.matches(pa.array(lower), r"^(19|20)\d\d$")
    if value[0].any() or value[1, ~optioned].any() or not option[optioned].all():
        return None
    recurs = [
        bool(cell) and [cell] in (row[j : j + 1] for row in body) for j, cell in enumerate(lower)
    ]
    if np.any(recurs & ~optioned) or not (value.any() or sum(spanned) > 1):
        return None
    names = [
        f"{q} {o}" if both else q or o
        for q, o, both in zip(questions, lower, optioned, strict=True)
    ]
    if wanted := set(map(loose, known)):
        hits, alone = (len(wanted & set(map(loose, row))) for row in (names, lower))
        return names if hits > alone else None
    return None if all(lower[bool(not upper[0]) :]) and not value[1].any() else names


def _captions(rows: list[list[str]]) -> int:
    """How many rows under the header, such as one of units or of questions, are no data.

    Such a row has words above all the numbers, and none of a column's few categories.
    """
    if len(rows) < 6 or _kinds(rows[:1])[0].any():
        return 0
    value, word = _kinds(rows)
    numeric = np.array(value[2:].any(axis=0) & ~word[2:].any(axis=0))
    columns = [set(column) - {""} for column in zip_longest(*rows[2:], fillvalue="")]
    few = [j for j, seen in enumerate(columns) if not numeric[j] and 0 < len(seen) <= len(rows) / 3]

    def is_caption(i: int) -> bool:
        texts = [(rows[i][j], columns[j]) for j in few if j < len(rows[i]) and rows[i][j]]
        if value[i].any() or not word[i, numeric].all() or any(t in seen for t, seen in texts):
            return False
        return bool(numeric.sum() + sum(" " in text for text, _ in texts) > 1)

    return len(list(takewhile(is_caption, range(2))))


def _kinds(rows: list[list[str]]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which cells are numbers or dates, and which are words. The others are missing."""
    width = max(map(len, rows))
    flat = pa.array([cell for row in rows for cell in row + [""] * (width - len(row))], pa.string())
    value = (cells.looks_like_number(flat) | cells.looks_like_date(flat)).reshape(-1, width)
    return value, ~value & ~cells.is_missing(flat).reshape(-1, width)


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
    value, word = _kinds(rows)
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
