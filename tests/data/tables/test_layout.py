import pytest

from rbflow import RBFlowError, RBFlowWarning
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables import iter_rows, read_labelled

ANSWERS = "".join(
    f"{900 + n},{'Apple' * (n % 2)},{'Pear' * (n % 3 > 0)},,{'YN'[n % 2]}\n" for n in range(9)
)
NUMBERS = "".join(f"{n}.5,{n % 4},{'YN'[n % 2]}\n" for n in range(9))
FRUIT = ["Who", "Fruit? Apple", "Fruit? Pear", "Fruit? Fig", "Owner"]


@pytest.mark.parametrize("target", ["Owner", None])
@pytest.mark.parametrize(
    ("text", "names", "note"),
    [
        ("Who,Fruit?,,,Owner\n,Apple,Pear,Fig,Response\n" + ANSWERS, FRUIT, "first 2 rows"),
        (
            "Our survey\nWho,Fruit?,Fruit?,Fruit?,Owner\n,Apple,Pear,Fig,\n" + ANSWERS,
            FRUIT,
            "first 2 rows",
        ),
        (
            "Sales,,Owner\n2019,2020,label\n" + NUMBERS,
            ["Sales 2019", "Sales 2020", "Owner"],
            "first 2 rows",
        ),
        (
            ",a,a,Owner\n,x,y,\n"
            + "".join(f"{n},{row}\n" for n, row in enumerate(NUMBERS.split())),
            ["column_1", "a x", "a y", "Owner"],
            "first 2 rows",
        ),
        (
            "Q1,Owner\nWhich town?,Do you own one?\n"
            + "".join(f"{'ab'[n % 3 > 0]},{'YN'[n % 2]}\n" for n in range(9)),
            ["Q1", "Owner"],
            "first 2 rows",
        ),
        ("size,mass,Owner\ncm,kg,\n" + NUMBERS, ["size", "mass", "Owner"], "first 2 rows"),
        (
            '"size" "mass" "Owner"\n'
            + "".join(f'"r{n}" {n}.5 {n % 4} "{"YN"[n % 2]}"\n' for n in range(9)),
            ["size", "mass", "Owner"],
            "one name short",
        ),
    ],
)
def test_a_header_of_two_rows_or_without_row_names(tmp_path, text, names, note, target):
    (file := tmp_path / "t.txt").write_text(text)
    with pytest.warns(RBFlowWarning) as caught:
        table, found = read_labelled(file, target)
    assert any(note in str(warning.message) for warning in caught)
    assert (list(table), found, table[found].tolist()) == (names, "Owner", [*"YNYNYNYNY"])
    encoder = TableEncoder.fit(inputs := table.drop(columns=found))
    assert (encoder.transform(next(iter_rows(file, encoder))) == encoder.transform(inputs)).all()


@pytest.mark.parametrize(
    "top", ["size,,Owner\n", "Made by,Ann,\nsize,,Owner\n", "Sizes,,2024\nsize,mass,Owner\n"]
)
def test_a_blank_name_or_a_title_is_no_second_header_row(tmp_path, top):
    (file := tmp_path / "t.csv").write_text(top + NUMBERS)
    table, _ = read_labelled(file, "Owner")
    assert len(table) == 9 and table.columns[0] == "size"


def test_a_last_column_without_a_name_is_not_shifted(tmp_path):
    (file := tmp_path / "t.csv").write_text("size,mass\n" + NUMBERS)
    with pytest.raises(RBFlowError, match="has 3 cells"):
        read_labelled(file, "mass")


def test_a_first_row_with_words_for_numbers_is_still_a_row(tmp_path):
    (file := tmp_path / "t.csv").write_text("size,mass,Owner\n" + NUMBERS)
    encoder = TableEncoder.fit(read_labelled(file)[0].drop(columns="Owner"))
    file.write_text("size,mass,Owner\npending,pending,Y\n" + NUMBERS)
    assert len(read_labelled(file)[0]) == 10
    file.write_text("size,mass,Owner\npending,pending,\n" + NUMBERS)
    with pytest.raises(RBFlowError, match="row 2, column 'size': 'pending' is not a number"):
        encoder.transform(next(iter_rows(file, encoder)))


def test_a_mostly_empty_last_column_without_a_name_is_not_shifted(tmp_path):
    rows = "".join(f"n{n},{'YN'[n % 2]},{n}.5,{'late' * (n == 3)}\n" for n in range(9))
    (file := tmp_path / "t.csv").write_text("name,Owner,mass\n" + rows)
    with pytest.raises(RBFlowError, match="has 4 cells"):
        read_labelled(file, "Owner")
