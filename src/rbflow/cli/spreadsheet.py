"""CSV and Excel files that are safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from rbflow.atomic import atomic_file

# A plain number such as the label -1 is no formula, and must come back as it went in.
_FORMULA = re.compile(r"(?![+-]\d+([.,]\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def as_text(value: object) -> str:
    """The value, after an apostrophe if a spreadsheet would otherwise evaluate it."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(blocks: Iterable[pd.DataFrame], path: Path | None, digits: int = 7) -> None:
    """Write the blocks as one table, to standard output if there is no path."""
    with ExitStack() as stack:
        file = sys.stdout
        if path:
            scratch = stack.enter_context(atomic_file(path))
            # A file's name need not be valid Unicode.
            file = stack.enter_context(
                scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="")
            )
        for number, block in enumerate(blocks):
            cells = block.apply(lambda c: c if is_numeric_dtype(c) else c.map(as_text, "ignore"))
            header = number == 0 and list(map(as_text, block.columns))
            cells.to_csv(
                file, header=header, index=False, float_format=f"%.{digits}g", lineterminator="\n"
            )


def write_xlsx(table: pd.DataFrame, path: Path) -> None:
    """Text is stored as text, so a spreadsheet neither evaluates it nor turns 01 into 1."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    sheet = (book := Workbook()).active
    sheet.freeze_panes = "B2"
    for column, (name, own) in enumerate(table.items(), 1):
        values = [name, *own.astype(object).where(own.notna(), None)]
        for row, value in enumerate(values, 1):
            cell = sheet.cell(row, column)
            if isinstance(value, str | bool):
                text = str(value).encode(errors="backslashreplace").decode()
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text)
                cell.data_type, cell.number_format = "s", "@"
            else:
                cell.value = value
        longest = max(len(str(value)) for value in values)
        sheet.column_dimensions[cell.column_letter].width = min(longest + 2, 40)
    with atomic_file(path) as scratch:
        book.save(scratch)
