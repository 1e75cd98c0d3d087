import csv

import pandas as pd
import pytest

from rbflow.cli.spreadsheet import as_text, write_csv


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "-1\n=2"])
def test_a_formula_gets_an_apostrophe(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-1", "+1", "-0.5", "<=50K", "a=b", "007", ""])
def test_numbers_and_ordinary_text_are_left_alone(cell):
    assert as_text(cell) == cell


def test_blocks_make_one_table_whose_header_and_cells_are_text(tmp_path):
    block = pd.DataFrame({"=name": ["=cmd", None, 'a,"b"\nc'], "score": [-0.25, 1e-9, 1.0]})

    write_csv([block[:1], block[1:]], tmp_path / "out.csv")

    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=name", "score"], ["'=cmd", "-0.25"], ["", "1e-09"], ['a,"b"\nc', "1"]]
