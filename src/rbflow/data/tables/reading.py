"""Reading a table: a labelled one whole, or tomorrow's in blocks.

A frame's index holds row numbers as a spreadsheet shows them. Its `attrs` hold the file's name
and folder, its `Spelling`, and notes for the user. A cell that fits no type is left as text: the
encoder, which knows the columns that matter, is the one to complain.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain, filterfalse
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbflow.data.options import ReadOptions
from rbflow.data.tables import cells, names
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.formats import Block, OpenTable, is_typed, joined, open_table, text_of
from rbflow.data.tables.notations import SAMPLE, ZONED, notations
from rbflow.errors import RBFlowError, setting
from rbflow.findings import once_each, report
from rbflow.progress import progress

_AUTO = ReadOptions()
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")


class Expected(Protocol):
    """What a reader must know of the training table. A `TableEncoder` provides it."""

    @property
    def input_names(self) -> list[str]: ...
    @property
    def groups(self) -> dict[str, slice]: ...
    @property
    def spelling(self) -> Spelling: ...


@once_each()
def read_labelled(
    path: str | os.PathLike[str],
    target: str | None = None,
    options: ReadOptions = _AUTO,
    *,
    like: pd.DataFrame | None = None,
    keep_text: Iterable[str] = (),
) -> tuple[pd.DataFrame, str]:
    """Read a table with a target from a CSV, Excel, Parquet or ARFF file.

    Parameters
    ----------
    path : str or path-like
        The file. Its name decides the format.
    target : str, default=None
        The target's column. The default is the last.
    options : ReadOptions, default=ReadOptions()
        Settles what the file leaves open, such as its encoding.
    like : DataFrame, default=None
        The training table, when this is its test file. The columns get its names, and its way of
        writing numbers and dates where this file shows none.
    keep_text : iterable of str, default=()
        Columns to leave as text.

    Returns
    -------
    table : DataFrame
        Indexed by row numbers as a spreadsheet shows them. The target is text, and rows without
        one are left out.
    target : str
        The target's name, as the file spells it.
    """
    path = Path(path)
    expected = [] if like is None else list(like.columns)
    known = expected or ([] if target is None else [str(target)])
    stored = None if like is None else like.attrs.get("spelling")
    captions = stored is None or stored.get("captioned", False)
    with open_table(path, options, known, captions) as table:
        header = _renamed(table, expected) if expected else table.names
        target = _find_target(target, header, table, path.name)
        position = header.index(target)
        first = next(table.blocks, None)
        if first is None or not len(first.rows):
            raise RBFlowError(f"{path.name} has a header but no rows.")
        others = [column for j, column in enumerate(first.columns) if j != position]
        spelling = _spelling(others, table, options, stored and Spelling.from_dict(stored))
        verbatim = {position, *table.categorical, *names.locate(keep_text, header).values()}
        signs = {
            name: sorted(found)
            for j, (name, column) in enumerate(zip(header, first.columns, strict=True))
            if j not in verbatim and not is_typed(column) and not cells.starts_with_words(column)
            if (found := notations(column[:SAMPLE].to_pylist()))
        }
        blocks = progress(chain([first], table.blocks), f"Reading {path.name}")
        rows, parts, late = _gather(blocks, header, verbatim, spelling)
    if late:  # numbers until some later block: their text is needed after all
        with open_table(path, options, known, captions) as again:
            for block in again.blocks:
                for j in late:
                    parts[j].append(_blanked(block.columns[j], spelling))
    text = {j: pa.chunked_array(p) for j, p in enumerate(parts) if isinstance(p[0], pa.Array)}
    # Only the rows past the first block may have shown the order of dates.
    shown = (c for j in text.keys() - {position} for c in text[j].chunks if not is_typed(c))
    spelling = replace(
        spelling,
        date_order=spelling.date_order or cells.shown_date_order(shown),
        target_position=position,
        captioned=table.captioned,
        notations=signs,
    )
    text[position] = _without_errors(target, text[position])
    columns = {}
    for j, name in enumerate(header):
        if j in text:
            columns[name] = _from_text(name, text.pop(j), spelling, verbatim=j in verbatim)
        else:
            columns[name] = _narrowed(np.concatenate(parts[j]))
        if j in table.categorical and j != position:
            columns[name] = pd.Categorical(columns[name])
        parts[j] = []
    frame = pd.DataFrame(columns, copy=False).set_axis(pd.Index(rows), axis="index")
    frame, notes = _labelled_rows(frame, target, path.name)
    for j, name in enumerate(header if notes else ()):  # a footer's words may have gone with it
        if j not in verbatim and frame[name].dtype.kind == "O":
            left = pa.chunked_array([pa.array(frame[name].fillna("").tolist(), pa.string())])
            frame[name] = pd.Series(_from_text(name, left, spelling, verbatim=False)).array
    frame.attrs = {
        "file": path.name,
        "folder": str(path.absolute().parent),
        "spelling": asdict(spelling),
        "notes": table.notes + table.warnings + notes,
    }
    report(*frame.attrs["notes"])
    return frame, target


def iter_rows(
    path: str | os.PathLike[str],
    encoder: Expected,
    options: ReadOptions = _AUTO,
    keep_text: Iterable[str] = (),
) -> Iterator[pd.DataFrame]:
    """Frames for `encoder.transform`: the columns that it uses, and those in `keep_text`.

    Cells stay text, since their column's role is the encoder's to know and not this file's.
    """
    path, keep_text = Path(path), list(keep_text)
    needed = list(encoder.groups)
    with open_table(path, options, needed, encoder.spelling.captioned) as table:
        report(*table.warnings)
        expected = list(encoder.input_names)
        if len(table.names) == len(expected) + 1:  # with no header, the extra one is the target
            position = encoder.spelling.target_position
            expected.insert(len(expected) if position is None else position, "")
        header = _renamed(table, expected)
        if missing := [name for name in needed if name not in header]:
            if not table.has_header:
                raise RBFlowError(
                    f"{path.name} has no header and {len(header)} columns, but the model was "
                    f"trained on {len(encoder.input_names)}: {names.listing(encoder.input_names)}. "
                    "Add a header, or give those columns in that order."
                )
            spare = [name for name in header if name not in encoder.input_names]
            raise names.missing_columns(missing, spare, path.name)
        positions = names.locate(needed, header)
        for name in keep_text:
            positions[name] = header.index(
                names.find_column(name, header, "--id, --by or --target to one of them", path.name)
            )
        spelling = None
        for block in _without_trailing_blanks(table.blocks):
            used = [block.columns[positions[name]] for name in needed]
            spelling = spelling or _spelling(used, table, options, encoder.spelling)
            columns = {name: block.columns[j] for name, j in positions.items()}
            columns |= {name: text_of(columns[name]) for name in keep_text}
            frame = pa.table(columns).to_pandas().set_axis(pd.Index(block.rows), axis="index")
            frame.attrs = {"file": path.name, "spelling": asdict(spelling)}
            frame.attrs["folder"] = str(path.absolute().parent)
            yield frame
        if spelling is None:
            raise RBFlowError(f"{path.name} has a header but no rows.")


def _renamed(table: OpenTable, expected: Sequence[str]) -> list[str]:
    """The table's names, spelled as `expected`; by position if either side has no header."""
    found = names.locate(expected, table.names) if table.has_header else {}
    nameless = not table.has_header or all(n.startswith("column_") for n in expected if n)
    if nameless and not found:
        return list(expected) if len(expected) == len(table.names) else [""] * len(table.names)
    spelled = {position: name for name, position in found.items()}
    return [spelled.get(position, name) for position, name in enumerate(table.names)]


def _find_target(target: str | None, header: list[str], table: OpenTable, file: str) -> str:
    if not any(header):
        raise RBFlowError(
            f"{file} has {len(header)} columns and no names in common with the training table. "
            "Give both files the same columns."
        )
    if len(header) < 2:
        raise RBFlowError(
            f"{file} has only one column, {header[0][:60]!r}, and a table needs a label and a "
            f"feature. If it has more, set {setting('data.separator')}."
        )
    if target is None:
        return header[-1]
    hint = "" if table.has_header else f", or {setting('data.header')} if row 1 holds names"
    return names.find_column(
        target, header, setting("data.target in params.yaml", "`target`") + hint, file
    )


def _spelling(
    columns: list[pa.Array], table: OpenTable, options: ReadOptions, earlier: Spelling | None
) -> Spelling:
    """What the options say, or else what the cells show, or else what training had."""
    earlier = earlier or Spelling()
    text = [column for column in columns if not is_typed(column)]
    marks = cells.shown_decimals(text) if options.decimal == "auto" else {options.decimal}
    if not marks and earlier.decimal and table.separator == earlier.separator is not None:
        marks = {earlier.decimal}
    if not marks and table.separator != ";":
        valued = filterfalse(cells.starts_with_words, text)
        commas = (cells.matches(column, r"^\D?\d+,\d{3}\D*$").any() for column in valued)
        marks = set() if any(commas) else {"."}
    decimal = marks.pop() if len(marks) == 1 else None
    order = cells.shown_date_order(text) if options.date_order == "auto" else options.date_order
    if options.date_order == "auto" and order and earlier.date_order not in (None, order):
        report(
            f"This file's dates are read in the order {order}, as its days past the 12th show, "
            f"though training had {earlier.date_order}."
        )
    missing, order = (
        tuple(dict.fromkeys(earlier.missing + options.missing)),
        order or earlier.date_order,
    )
    return Spelling(table.separator, decimal, order, missing, last_year=earlier.last_year)


def _gather(
    blocks: Iterable[Block], header: list[str], verbatim: set[int], spelling: Spelling
) -> tuple[NDArray[np.int64], list[list], set[int]]:
    """(row numbers, each column's pieces, the columns to read again as text).

    Numbers are converted block by block, so that their text is never in memory all at once.
    """
    rows: list[NDArray[np.int64]] = []
    parts: list[list] = []
    text: set[int] = set(verbatim)
    late: set[int] = set()
    for block in blocks:
        parts = parts or [[] for _ in block.columns]
        for j, column in enumerate(block.columns):
            if j in late:
                continue
            column = _blanked(text_of(column) if j in verbatim else column, spelling)
            numbers = None if j in text or is_typed(column) else _numbers(column, spelling)
            if numbers is not None:
                cells.report_errors(header[j], column)
                parts[j].append(numbers)
            elif j in text or not rows:
                text.add(j)
                parts[j].append(column)
            else:
                late.add(j)
                parts[j] = []
        rows.append(block.rows)
    return np.concatenate(rows), parts, late


def _blanked(column: pa.Array, spelling: Spelling) -> pa.Array:
    return column if is_typed(column) else cells.blanked(column, spelling)


def _numbers(column: pa.Array, spelling: Spelling) -> NDArray[np.float64] | None:
    if cells.starts_with_words(column):
        return None
    values, unread = cells.parse_numbers(column, spelling.decimal)
    if unread.any() or cells.has_codes(column.filter(values == np.round(values))):
        return None
    return values


def _narrowed(values: NDArray[np.float64]) -> NDArray:
    whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
    return values.astype(np.int64) if whole else values


def _without_errors(name: str, labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """A failed formula is no label. Among hashtags, or with no other label, #WOW! is one."""
    values = pc.unique(labels)
    errors = cells.is_error(values)
    if errors.all() or cells.matches(values, "^#")[~errors].any():
        return labels
    cells.report_errors(name, values)
    return pc.if_else(pc.is_in(labels, values.filter(errors)), "", labels)


def _from_text(
    name: str, column: pa.ChunkedArray, spelling: Spelling, verbatim: bool
) -> NDArray | pd.Series:
    if is_typed(column):
        return column.to_pandas()
    values = pc.unique(column)
    codes = pc.index_in(column, values).to_numpy()
    if not verbatim and not cells.starts_with_words(values):
        if (numbers := _numbers(values, spelling)) is not None:
            cells.report_errors(name, values)
            return _narrowed(numbers[codes])
        days, unread = cells.parse_dates(values, spelling.date_order, spelling.last_year)
        # A column of timestamps can hold only one zone, and no time as it was written.
        if not unread.any() and ZONED not in notations(
            values[:: 1 + len(values) // SAMPLE].to_pylist()
        ):
            cells.report_errors(name, values)
            return cells.from_days(days)[codes]
    text = [cells.as_text(value) or None for value in values.to_pylist()]
    return pa.array(text, pa.large_string()).take(codes).to_pandas()


def _labelled_rows(frame: pd.DataFrame, target: str, file: str) -> tuple[pd.DataFrame, list[str]]:
    filled = frame.notna().to_numpy().sum(axis=1)
    labelled = frame[target].notna().to_numpy()
    bare = labelled & (filled == 1) & (frame.shape[1] > 3)  # a footer, when labels come first
    totals = np.zeros(len(frame), bool)
    if len(last := np.flatnonzero(labelled & ~bare)[-1:]):
        first = frame.iloc[last[0]].dropna()
        if _TOTAL.fullmatch(str(first.iloc[0])):
            totals[last] = (frame[first.index[0]] == first.iloc[0]).sum() == 1
    reasons = {"no label": ~labelled & (filled > 0), "nothing but a label": bare, "totals": totals}
    notes = [
        f"Left out {rows.sum():,} row(s) with {what}, the first at row {frame.index[rows][0]}."
        for what, rows in reasons.items()
        if rows.any()
    ]
    kept = labelled & ~bare & ~totals
    if not kept.any():
        name = setting("data.target", "`target`")
        raise RBFlowError(f"{file} has no row with a label in {target!r}. Set {name}.")
    return (frame if kept.all() else frame[kept]), notes


def _without_trailing_blanks(blocks: Iterable[Block]) -> Iterator[Block]:
    """A row of empty cells is a row, unless only such rows follow: spreadsheets leave those."""
    waiting: list[Block] = []
    for block in blocks:
        filled = np.full(len(block.rows), any(map(is_typed, block.columns)))
        for column in block.columns:
            if not filled.all():
                filled |= pc.not_equal(column, "").to_numpy(zero_copy_only=False)
        end = len(filled) - int(filled[::-1].argmax()) if filled.any() else 0
        if end:
            yield joined([*waiting, Block(block.rows[:end], [c[:end] for c in block.columns])])
            waiting = []
        waiting.append(Block(block.rows[end:], [column[end:] for column in block.columns]))
