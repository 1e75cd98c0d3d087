"""A spreadsheet's sheets, each as a function that yields its rows from the first."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import IO
from zipfile import BadZipFile

Sheets = dict[str, Callable[[], Iterable[Sequence[object]]]]


def streamed_sheets(stream: IO[bytes]) -> Sheets:
    """Of an .xlsx file, which may have a million rows."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except KeyError as error:
        raise BadZipFile("it is not an Excel workbook") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs store wrong ones
    return {sheet.title: partial(sheet.iter_rows, values_only=True) for sheet in book.worksheets}


def loaded_sheets(stream: IO[bytes]) -> Sheets:
    """Of an .xls or .ods file, which is read whole."""
    from python_calamine import CalamineError, load_workbook

    try:
        book = load_workbook(stream)
        sheets = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except CalamineError as error:
        raise OSError(str(error)) from error
    return {title: partial(s.to_python, skip_empty_area=False) for title, s in sheets.items()}
