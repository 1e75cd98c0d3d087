import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from rbflow import RBFlowWarning
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables import iter_rows, read_labelled

SHOPS = pd.DataFrame(
    {"region": list("nnssswwe"), "area": [5, 3, 8, 1, 9, 2, 7, 4], "kind": list("abababab")}
)


def saved(path, rows, merged=()):
    """`merged` holds (first row, last row, first column, last column), counted from 0."""
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("data")
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                if value is not None:
                    sheet.write(i, j, value)
        sheet.merged_ranges.extend(merged)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for top, bottom, left, right in merged:
            book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_cells_merged_down_rows_are_read_as_their_value(tmp_path, suffix):
    SHOPS.set_index(["region", "area"]).to_excel(path := tmp_path / f"t.{suffix}")
    table = read_labelled(path, "kind")[0]
    pd.testing.assert_frame_equal(table.reset_index(drop=True), SHOPS)
    [streamed] = iter_rows(path, TableEncoder.fit(SHOPS[["region", "area"]]))
    assert list(streamed["region"]) == list(SHOPS["region"])


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_a_merged_block_is_filled_and_a_title_a_footnote_and_an_empty_cell_are_not(
    tmp_path, suffix
):
    rows = [
        ["Shops in 2024"],
        ["town", "low", "high", "kind"],
        ["Ely", 1, None, "a"],
        [None, None, None, None],
        [None, 3, 4, "b"],
        ["York", 5, None, "b"],
        ["Source: the shops"],
    ]
    merged = [(0, 0, 0, 3), (2, 3, 0, 0), (2, 3, 1, 2), (2, 3, 3, 3), (6, 6, 0, 3)]
    with pytest.warns(RBFlowWarning):
        table = read_labelled(saved(tmp_path / f"t.{suffix}", rows, merged), "kind")[0]
    assert table.fillna({"town": "", "high": 0}).to_numpy().tolist() == [
        ["Ely", 1, 1, "a"],
        ["Ely", 1, 1, "a"],
        ["", 3, 4, "b"],
        ["York", 5, 0, "b"],
    ]


def test_zeros_that_a_format_shows_are_part_of_a_code(tmp_path):
    book = openpyxl.Workbook()
    for row in ["zip", "text", "n", "y"], [6450, "007", 5, "a"], [60614, "012", 12, "b"]:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.number_format = "00000"
    book.active["C2"].number_format = "0.00"
    book.save(tmp_path / "t.xlsx")
    table = read_labelled(tmp_path / "t.xlsx")[0]
    assert table.to_numpy().tolist() == [["06450", "007", 5, "a"], ["60614", "012", 12, "b"]]


def test_error_cells_are_missing_values(tmp_path):
    rows = [["x", "y"], [1.5, "a"], ["#DIV/0!", "b"], [2.5, "#REF!"], [3.5, "a"]]
    with pytest.warns(RBFlowWarning) as told:
        table = read_labelled(saved(tmp_path / "t.xlsx", rows), "y")[0]
    np.testing.assert_array_equal(table["x"], [1.5, np.nan, 3.5])
    assert "'x' has spreadsheet errors such as #DIV/0!" in str(told[0].message)
