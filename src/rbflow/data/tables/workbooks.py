"""A spreadsheet's sheets: their rows as text, and their merged cells."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import fromstring
from zipfile import BadZipFile, ZipFile

from rbflow.data.tables.cells import as_text
from rbflow.data.tables.layout import Record

Range = tuple[tuple[int, int], tuple[int, int]]  # Two corners as (row, column), counted from 0.

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Sheet(NamedTuple):
    rows: Callable[[], Iterable[Sequence[object]]]
    merged: Callable[[], Iterable[Range]]

    def records(self) -> Generator[Record, None, None]:
        for number, row in enumerate(self.rows(), 1):
            yield number, [as_text(value) for value in row] or ["", ""]

    def body(self, first_row: int) -> Iterator[Record]:
        """The records from `first_row` on, with a merged cell's value in each cell that it covers.

        A wide cell that has its row to itself is a heading or a footnote, and is not repeated.
        """
        starting: dict[int, list[tuple[int, int, int]]] = {}
        for (top, left), (bottom, right) in self.merged():
            starting.setdefault(top + 1, []).append((left, right, bottom + 1))
        covered: dict[int, tuple[str, int]] = {}  # For a column: the value, and its last row.
        for number, row in self.records():
            if number < first_row:
                continue
            covered = {j: (value, last) for j, (value, last) in covered.items() if last >= number}
            for left, right, last in starting.get(number, ()):
                if left < len(row) and (left == right or sum(map(bool, row)) > 1):
                    covered |= dict.fromkeys(range(left, right + 1), (row[left], last))
            for j, (value, _) in list(covered.items()):
                row += [""] * (j + 1 - len(row))
                if row[j] not in ("", value):  # pandas writes .ods ranges that reach too far.
                    del covered[j]
                row[j] = row[j] or value
            yield number, row


def streamed_sheets(stream: IO[bytes]) -> dict[str, Sheet]:
    """Of an .xlsx file, which may have a million rows."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except KeyError as error:
        raise BadZipFile("it is not an Excel workbook") from error
    return {
        s.title: Sheet(partial(_xlsx_rows, s), partial(_xlsx_merged, s)) for s in book.worksheets
    }


def _xlsx_rows(sheet: Any) -> Iterator[list[object]]:
    sheet.reset_dimensions()  # Some programs store wrong ones.
    for row in sheet.iter_rows():
        yield [_shown(cell) if isinstance(cell.value, int) else cell.value for cell in row]


def _shown(cell: Any) -> object:
    """Excel keeps a code such as 06450 as a number, and its leading zeros in the format 00000."""
    digits = re.fullmatch(r"(0{3,})(;@)?", cell.number_format)
    return str(cell.value).zfill(len(digits[1])) if digits else cell.value


def _xlsx_merged(sheet: Any) -> Iterator[Range]:
    """The list follows the last row, where openpyxl does not look while it streams."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        rest = b""
        while chunk := source.read(1 << 20):
            text, _, rest = (rest + chunk).rpartition(b">")
            for found in re.findall(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""", text):
                left, top, right, bottom = (n - 1 for n in range_boundaries(found.decode()))
                yield (top, left), (bottom, right)


def loaded_sheets(stream: IO[bytes]) -> dict[str, Sheet]:
    """Of an .xls or .ods file, which is read whole."""
    from python_calamine import CalamineError, load_workbook

    try:
        book = load_workbook(stream)
        sheets = [book.get_sheet_by_name(title) for title in book.sheet_names]
    except CalamineError as error:
        raise OSError(str(error)) from error

    def merged(sheet: Any) -> Iterable[Range]:
        ranges = sheet.merged_cell_ranges  # calamine has none for an .ods file.
        return _ods_merged(stream, sheet.name) if ranges is None else ranges

    return {
        s.name: Sheet(partial(s.to_python, skip_empty_area=False), partial(merged, s))
        for s in sheets
    }


def _ods_merged(stream: IO[bytes], title: str) -> Iterator[Range]:
    def count(element: Any, what: str) -> int:
        return max(int(element.get(f"{_ODS}number-{what}", 1)), 1)

    tables = fromstring(ZipFile(stream).read("content.xml")).iter(f"{_ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == title).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
