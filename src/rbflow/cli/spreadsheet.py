"""CSV files that are safe to open in a spreadsheet."""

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
