import gzip
from dataclasses import replace
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from pandas.testing import assert_frame_equal

from rbflow.data import limits
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables import formats
from rbflow.data.tables.reading import ReadOptions, iter_rows, read_labelled
from rbflow.errors import RBFlowError
from rbflow.findings import collected

CLEAN = "size,city,kind\n1.5,Zürich,a\n1200.25,Leeds,b\n,Leeds,a\n-3,Zürich,b\n"
TABLE = pd.DataFrame(
    {
        "size": [1.5, 1200.25, np.nan, -3],
        "city": ["Zürich", "Leeds", "Leeds", "Zürich"],
        "kind": list("abab"),
    }
)
ARFF = (
    "% a remark\n@RELATION\tmy shops\n@attribute size integer % cm\n@attribute city string\n"
    "@attribute\tkind {a, b} % the class\n@data\n"
    "1.5,'Zürich',a\n1200.25, Leeds, b\n?,Leeds,a\n-3,Zürich,b\n"
)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CELLS", 1)
    monkeypatch.setattr(formats, "MIN_BLOCK_ROWS", 3)


def read(path, target=None, **options):
    return read_labelled(path, target, ReadOptions(**options))[0]


def assert_is_the_table(frame):
    assert_frame_equal(frame.reset_index(drop=True), TABLE)


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "money": CLEAN.replace("1200.25", '"$1,200.25"').replace("-3", "(3)"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("size", '"size"').replace("\n", "\r\n"),
    "padded": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "title": "Sales in 2024\nexported, by hand\n\n" + CLEAN,
    "remark": "# size, city, kind of shop\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("b\n", "b\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "footer": CLEAN + "Source: the shop\n",
    "word for a missing value": CLEAN.replace("\n,", "\nN/A,"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("target", ["kind", None])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(write, way, target):
    assert_is_the_table(read(write(SAVED[way]), target))


def test_every_format_gives_the_same_table(write, tmp_path):
    TABLE.to_parquet(tmp_path / "t.parquet")
    TABLE.to_excel(tmp_path / "t.XLSX", index=False, startrow=2, engine="openpyxl")
    assert_is_the_table(read(tmp_path / "t.parquet"))
    assert_is_the_table(read(tmp_path / "t.XLSX"))
    assert_is_the_table(read(write(gzip.compress(CLEAN.encode()), "t.csv.gz")))
    assert_is_the_table(read(write(ARFF, "t.arff")))


def test_categories_that_a_format_declares_stay_categories(write, tmp_path):
    arff = (
        "@relation r\n@attribute shop {1,2,3}\n@attribute day date 'yyyy-MM-dd'\n"
        "@attribute y {no,yes}\n@data\n1,2024-01-02,yes\n{0 3, 1 2024-01-05}\n"
    )
    frame = read(write(arff, "t.arff"))
    assert list(frame["y"]) == ["yes", "no"]
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (frame, read(tmp_path / "t.parquet")):
        assert [c.role for c in TableEncoder.fit(table).columns[:2]] == ["category", "date"]


def test_the_sheet_is_the_one_with_the_target_or_must_be_named(tmp_path):
    path = save_book(
        tmp_path / "t.xlsx",
        old=[["x", "was"], [1, "a"]],
        new=[["day", "y"], [datetime(2024, 2, 1), 1], [datetime(2024, 2, 3, 12), 2.0]],
    )
    frame = read(path, "y")
    assert list(frame["y"]) == ["1", "2"]
    assert frame["day"].iloc[1] == datetime(2024, 2, 3, 12)
    assert list(read(path, sheet="old")) == ["x", "was"]
    with pytest.raises(RBFlowError, match=r"several sheets.*options\.sheet"):
        read(path)


def test_a_line_may_be_longer_than_a_cell_may(write):
    row = ",".join(["a" * 1000] * 150)
    assert read(write(f"{row},y\n{row},b\n"), "y").shape == (1, 151)


def test_labels_are_text(write):
    labels = ["NA", "01", "1", "2", "2.1", "None"]
    frame = read(write("x,y\n" + "".join(f"1,{label}\n" for label in labels)), "y")
    assert list(frame["y"]) == labels


@pytest.mark.parametrize("first", ["5.1", "#DIV/0!", "about 5"])
def test_a_first_row_of_data_is_not_taken_for_a_header(write, first):
    frame = read(write(f"{first},3,2,a\n" + "4.9,3,1,a\n4.7,2,1,b\n" * 4))
    assert frame.shape == (9, 4)
    assert "no header" in frame.attrs["notes"][0]


def test_a_header_of_years_is_a_header(write):
    assert list(read(write("id,2019,2020,y\n1,5,6,a\n2,7,8,b\n"))) == ["id", "2019", "2020", "y"]


def test_options_overrule_what_the_file_suggests(write):
    assert list(read(write("1,2\n3,4\n"), header=True)) == ["1", "2"]
    assert len(read(write(CLEAN), header=False)) == 5
    assert_is_the_table(read(write("a,b,c\n" + CLEAN), header=2))
    assert_is_the_table(read(write(CLEAN.replace(",", ":")), separator=":"))
    assert_is_the_table(read(write(CLEAN.encode("utf-16")), encoding="utf-16"))
    assert_is_the_table(read(write(CLEAN.replace("\n,", "\n-999,")), missing=["-999"]))


def test_rows_without_a_label_are_counted_and_left_out(write):
    frame = read(write("x,y\n1,a\n2,\n3,b\n4\n"))
    assert list(frame.index) == [2, 4]
    assert frame.attrs["notes"] == ["Left out 2 row(s) with no label, the first at row 3."]


def test_a_row_of_totals_is_not_a_class_unless_it_recurs(write):
    assert list(read(write("y,x\na,1\nb,2\nTotal,3\n"), "y")["y"]) == ["a", "b"]
    assert len(read(write("y,x\ntotal,1\npartial,2\ntotal,3\n"), "y")) == 3


@pytest.mark.parametrize(
    ("content", "option", "settled", "value"),
    [
        ("x;y\n1,234;a\n2,500;b\n", "decimal", ",", 1.234),
        ('x,y\n"1,234",a\n"2,500",b\n', "decimal", ".", 1234),
        ("x\tu\tv\ty\n3.450\t1,5\t1.5\ta\n3.300\t2,5\t2.5\tb\n", "decimal", ",", 3450),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "date_order", "dmy", datetime(2024, 2, 1)),
    ],
)
def test_an_ambiguous_cell_names_the_option_that_settles_it(write, content, option, settled, value):
    with pytest.raises(RBFlowError, match=rf"row 2.*'x'.*two ways.*options\.{option}"):
        TableEncoder.fit(read(write(content)))
    assert read(write(content), **{option: settled})["x"].iloc[0] == value


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "x,label\n", "no rows"),
        ("t.csv", "x,Lable\n1,a\n", r"Did you mean 'Lable'\? Set `target`"),
        ("t.csv", "x,label\n1,\n", "no row with a label"),
        ("t.csv", "label\na\nb\n", "only one column"),
        ("t.csv", "x,label\n1,a\n2,b,c\n3,a\n", "row 3 has 3 cells"),
        ("t.csv", 'x,label\n1,a\n2,"b\n3,a\n', "row 3: a quote"),
        ("t.csv", "x,label\n1,é\n".encode("cp1252"), r"options\.encoding"),
        ("t.csv", "x,label\n1,a\n".encode("utf-16-le"), r"options\.encoding"),
        ("t.csv", "," * limits.MAX_COLUMNS + "label\n", "25,001 columns; the limit"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        ("t.xlsx", CLEAN, "cannot be read"),
        ("t.parquet", CLEAN, "cannot be read"),
        ("t.arff", ARFF + "1,Leeds,5%s\n", "not valid ARFF.*5%s.*line 11"),
        ("t.arff", ARFF.replace("{a, b}", "{" + "a," * 60 + "b c}"), "quote values with spaces"),
        ("t.csv", "x,label\n1," + "a" * 200_000 + "\n", "row 2.*limit of 131,072"),
        ("t.json", CLEAN, r"does not read \.json"),
        ("t.xls", CLEAN, "is what its name says"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_one_clear_error(write, name, content, message):
    with pytest.raises(RBFlowError, match=message):
        read(write(content, name), "label")


def test_a_missing_file_suggests_its_neighbour(write):
    with pytest.raises(RBFlowError, match=r"Did you mean 'table\.csv'"):
        read(write(CLEAN).with_name("tabel.csv"))


def test_bad_options_are_reported_together():
    with pytest.raises(RBFlowError, match=r"options\.separator.*options\.encoding"):
        ReadOptions(separator="::", encoding="klingon")


def test_what_only_a_late_block_shows_applies_to_the_whole_column(write, small_blocks):
    rows = "1.50,01/02/2024,1.234,a\n" * 6 + "3+,25/02/2024,2.5,b\n"
    frame = read(write(("rooms,day,x,y\n" + rows).replace(",", ";")))
    assert list(frame["rooms"]) == ["1.50"] * 6 + ["3+"]
    assert frame["day"].iloc[0] == datetime(2024, 2, 1)
    assert frame["x"].iloc[0] == 1.234


def test_a_test_file_takes_the_training_files_names_and_date_order(write):
    train = read(write("Day,Kind\n25/02/2024,a\n"))
    for content in ("kind,DAY\na,01/02/2024\n", "01/02/2024,a\n"):
        test, target = read_labelled(write(content), "Kind", like=train)
        assert (test["Day"].iloc[0], test[target].iloc[0]) == (datetime(2024, 2, 1), "a")


class TestTomorrowsFile:
    @pytest.fixture
    def encoder(self, write):
        return TableEncoder.fit(read(write(CLEAN)).drop(columns="kind"))

    @pytest.mark.parametrize(
        "content",
        [
            *(SAVED[way] for way in ("clean", "decimal commas", "money", "title", "padded")),
            "note,CITY,Size\nx,Zürich,1.5\ny,leeds,1200.25\nz,Leeds\nw,Zürich,-3\n",
            "1.5,Zürich\n1200.25,Leeds\n,Leeds\n-3,Zürich\n",
            CLEAN.split("\n", 1)[1],
        ],
    )
    def test_it_streams_to_the_same_features(self, write, encoder, small_blocks, content):
        frames = list(iter_rows(write(content), encoder))
        assert [len(frame) for frame in frames] == [3, 1]
        features = np.concatenate([encoder.transform(frame) for frame in frames])
        np.testing.assert_array_equal(features, encoder.transform(TABLE))

    def test_parquet_streams_too(self, tmp_path, encoder):
        TABLE.to_parquet(tmp_path / "t.parquet")
        (frame,) = iter_rows(tmp_path / "t.parquet", encoder)
        np.testing.assert_array_equal(encoder.transform(frame), encoder.transform(TABLE))

    def test_rows_match_one_to_one_and_ids_stay_as_typed(self, write, encoder, small_blocks):
        path = write('id,size,city\n007,1,"two\nlines"\nNA,,\n,,\n,,\n1.10,2,Oslo\n,,\n\n')
        frame = pd.concat(iter_rows(path, encoder, keep_text=["id"]))
        assert list(frame["id"]) == ["007", "NA", "", "", "1.10"]
        assert list(frame.index) == [2, 3, 4, 5, 6]

    def test_the_training_files_words_for_a_missing_value_still_hold(self, write, encoder):
        encoder = replace(encoder, spelling=replace(encoder.spelling, missing=("-999",)))
        (frame,) = iter_rows(write("size,city\n-999,Leeds\n"), encoder)
        np.testing.assert_array_equal(encoder.transform(frame), encoder.transform(TABLE[2:3]))

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("size,cty\n1,Leeds\n", "no column 'city'.*Did you mean 'cty'"),
            ("size,city\n1,Leeds\nbig,Leeds\n", "row 3, column 'size': 'big' is not a number"),
            ("1,2,3,4\n5,6,7,8\n", "no header and 4 columns"),
            ("size,city\n", "no rows"),
        ],
    )
    def test_what_the_model_cannot_use_is_named(self, write, encoder, content, message):
        with pytest.raises(RBFlowError, match=message):
            [encoder.transform(frame) for frame in iter_rows(write(content), encoder)]


def test_older_and_open_workbooks_read_as_a_new_one_does(tmp_path):
    table = TABLE.assign(seen=pd.to_datetime(["2024-02-01", "2024-03-05"] * 2), count=[1, 2, 3, 3])
    for name in "t.xlsx", "t.ods":
        table.to_excel(tmp_path / name, index=False, startrow=2, startcol=1)
    book = xlwt.Workbook()
    sheet, dates = book.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for i, row in enumerate([list(table), *table.to_numpy()], 2):
        for j, value in enumerate(row, 1):
            if pd.notna(value):
                sheet.write(i, j, value, *[dates] * isinstance(value, datetime))
    book.save(tmp_path / "t.xls")
    new, *others = (
        read_labelled(tmp_path / f"t.{end}", "kind")[0] for end in ("xlsx", "xls", "ods")
    )
    for other in others:
        assert_frame_equal(other, new)


ERRORS = [
    *("#VALUE!", "#DIV/0!", "#NAME?", "#SPILL!", "#Num!", "#WERT!", "#NV", "#¡VALOR!", "#¿NOMBRE?"),
    *("#N/D", "#ДЕЛ/0!", "#ΔΙΑΙΡ./0!", "#DĚLENÍ_NULOU!", "#YOK", "Err:502", "######"),
]


@pytest.mark.parametrize("error", ERRORS)
def test_a_spreadsheets_error_is_a_missing_value(write, error):
    path = write(f"x,day,y\n{error},2024-01-02,a\n1.5,{error},b\n2.5,2024-01-05,a\n3,,{error}\n")
    with collected() as told:
        table = read(path, "y")
    np.testing.assert_array_equal(table["x"], [np.nan, 1.5, 2.5])
    assert table["day"].isna().tolist() == [False, True, False]
    assert sum(f"spreadsheet errors such as {error}" in note for note in told) == 3
    encoder = TableEncoder.fit(table[["x"]])
    with collected() as told:
        features = encoder.transform(next(iter_rows(path, encoder)))
    np.testing.assert_array_equal(features[:3], encoder.transform(table))
    assert error in told[0]


def test_hashtags_and_numbered_labels_are_no_errors(write):
    table = read(write("tag,rank,y\n#WOW!,#1,#YES!\nnice,#2,#no\n#OK?,#3,#no\n"), "y")
    assert table.to_numpy().tolist()[::2] == [["#WOW!", "#1", "#YES!"], ["#OK?", "#3", "#no"]]


@pytest.mark.parametrize("code", ["06450", "00", "020 794 609"])
def test_a_code_keeps_its_leading_zeros_wherever_it_is(write, tmp_path, small_blocks, code):
    codes = ["60614"] * 7 + [code]
    pd.DataFrame({"zip": codes, "y": "a"}).to_parquet(tmp_path / "t.parquet")
    for path in write("zip,y\n" + "".join(f"{c},a\n" for c in codes)), tmp_path / "t.parquet":
        assert list(read(path, "y")["zip"]) == codes
