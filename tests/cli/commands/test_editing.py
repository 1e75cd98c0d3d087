import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import rbflow
from rbflow.atomic import locked
from rbflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Models of a table whose rows 2 and 3 have wrong targets, and of red and green images."""
    root, rng = tmp_path_factory.mktemp("editing"), np.random.default_rng(0)
    rows = pd.DataFrame({"age": np.arange(90) % 3 * 20 + rng.random(90)}, range(2, 92))
    labels, price = np.array(["=new", "01", "True"] * 30), rows["age"].to_numpy() * 100 / 7
    labels[:2], price[0] = ["01", "True"], 900
    options = {"refine": False, "n_folds": 3}
    rbflow.RBFClassifier(3, **options).fit(rows, pd.Series(labels, name="kind")).save(root / "m")
    rbflow.RBFRegressor(3, **options).fit(rows, price).save(root / "prices")
    for number in range(18):
        path = root / ("old/red", "old/green", "new/blue")[number % 3] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 100, (16, 16, 3)) + 150 * np.eye(3)[number % 3]
        Image.fromarray(pixels.astype("uint8")).save(path)
    images = rbflow.CNNRBFClassifier("small", fine_tune=False, recipe="discriminant", n_folds=2)
    images.fit(root / "old").save(root / "image")
    shutil.rmtree(root / "old")
    return root


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["rbflow", *command.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else "".join(capsys.readouterr())

    return run


def labels(folder, indices):
    return rbflow.load(folder).examples(indices)["label"].tolist()


def stored(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_suspects_are_corrected_in_a_spreadsheet(run):
    run("suspects m -k 30 --out s.csv")
    assert "--column suggested" in run("relabel m s.csv", fails=True)
    table, before = pd.read_csv("s.csv", dtype={"label": str, "suggested": str}), stored("m")
    table.loc[:1, "label"] = table["suggested"][:2]
    table["label"] = table["label"].replace({"01": "1", "True": "TRUE"})
    saving = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    table[::-1].to_csv("saved.csv", index=False, **saving)
    table.to_excel("saved.xlsx", index=False)
    for file in "saved.csv", "saved.xlsx", "s.csv --column suggested":
        printed = run(f"relabel m {file} --out fixed --force")
        assert "row 2: 01 -> =new" in printed and "Relabelled 2 examples" in printed
        assert labels("fixed", range(90)) == ["=new", "01", "True"] * 30
    assert stored("m") == before


def test_a_rounded_number_is_no_correction(run):
    run("suspects prices --out s.csv")
    table = pd.read_csv("s.csv")
    table.loc[0, "label"] = 8.5
    table.to_csv("s.csv", sep=";", decimal=",", index=False, float_format="%.10g")
    assert "Relabelled 1 example." in run("relabel prices s.csv")
    assert labels("prices", [0]) == [8.5]


def test_a_slip_changes_nothing(run):
    before = stored("m")
    for rows, message in {
        "example,label\nrow 2,Ture": "in row 2. Did you mean 'True'? To make it a new class",
        "example,label\nrow 2,True\nrow 3,": "Row 3 of s.csv has no label",
        "example,label\nrow 200,True": "Row 2 of s.csv names 'row 200'",
        "index,label\n90,True": "no example 90",
        "name,label\n2,True": "no column 'example' or 'index'",
    }.items():
        Path("s.csv").write_text(rows)
        assert message in run("relabel m s.csv", fails=True)
    assert "Give either" in run("relabel m --index 1", fails=True)
    assert "Name the examples" in run("remove m", fails=True)
    assert "would be lost" in run("remove m --index 1 --out new", fails=True)
    assert stored("m") == before
    assert "calibrate" in run("relabel m --index 1 --label Ture --new-classes")
    assert labels("m", [1]) == ["Ture"]


def test_rows_are_added_and_removed_by_name(run):
    Path("more.csv").write_text("kind;age\n007;90,5\n;3\n007;91,5\n007;92,5\n")
    printed = run("add m more.csv")
    assert "Added 3 examples, among them the new '007'" in printed and "at row 3" in printed
    assert rbflow.load("m").predict([[91]]) == ["007"]
    run("suspects m -k 2 --out s.csv")
    assert "which has 89" in run("remove m s.csv --index 50 --example", "row 4 of more.csv")
    assert rbflow.load("m").examples([90, 92])["name"].tolist() == [
        "2 of more.csv",
        "5 of more.csv",
    ]
    assert "may have been removed" in run("remove m s.csv", fails=True)


@pytest.mark.parametrize("data", ["new", "new/list.csv"])
def test_images_are_added_from_folders_and_tables(run, data):
    paths = [f"blue/{number}.png" for number in range(2, 18, 3)]
    pd.DataFrame({"Label": "blue", "file": paths}).to_csv("new/list.csv", index=False)
    assert "Added 6 examples" in run(f"add image {data}")
    assert rbflow.load("image").predict("new/blue").tolist() == ["blue"] * 6
    names = rbflow.load("image").examples([12, 13])["name"]
    assert all(Path(name).is_absolute() and Path(name).is_file() for name in names)
    assert "Removed 2" in run("remove image --example ./new/blue/5.png --example 8.png")
    assert "0.png: red -> green" in run("relabel image --example red/0.png --label green")
    Path("new/blue/2.png").write_text("no image")
    assert "cannot be read" in run(f"add image {data}", fails=True)


def test_edits_at_once_all_survive(run):
    command = [sys.executable, "-m", "rbflow", "remove", "m", "--index"]
    with locked(Path("m")):  # Both are then sure to be running when the first may start.
        edits = [subprocess.Popen([*command, index]) for index in "01"]
        with pytest.raises(subprocess.TimeoutExpired):
            edits[0].wait(3)
    run("remove m --index 2")
    assert [edit.wait() for edit in edits] == [0, 0]
    assert rbflow.load("m").model_.examples.given(range(87)).tolist() == list(range(3, 90))
    assert not list(Path().glob(".*"))


def test_an_edited_model_is_replaced_only_by_force(run):
    run("remove m --index 0 --out prices")
    before = stored("prices")
    assert "--force" in run("remove m --index 1 --out prices", fails=True)
    assert "--force" in run("export m --without-examples --out prices", fails=True)
    assert stored("prices") == before
    run("remove m --index 1 --out prices --force")
    assert labels("prices", [0]) == ["01"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_an_edit_keeps_the_modes_and_respects_them(run):
    def modes():
        return {
            path.name: path.stat().st_mode & 0o777 for path in [Path("m"), *Path("m").iterdir()]
        }

    for file in Path("m").iterdir():
        file.chmod(0o640)
    Path("m").chmod(0o700)
    before = modes()
    run("remove m --index 0")
    assert modes() == before

    content, beside = stored("m"), set(Path().iterdir())
    for path, mode in (Path("m"), 0o500), (Path("m/model.json"), 0o440):
        path.chmod(mode)
        assert "read-only" in run("remove m --index 1", fails=True)
        assert (stored("m"), set(Path().iterdir())) == (content, beside)
        path.chmod(mode | 0o200)


def test_a_fit_says_that_its_test_rows_and_its_report_are_left_out(run):
    shutil.copytree("m", "out/models/rbf")
    Path("out/params.yaml").touch()
    assert "rbflow refit" in run("suspects out/models/rbf")
    assert "rbflow refit" not in run("suspects m")
    assert "as it was before" in run("remove out/models/rbf --index 0")
    assert f"such as {Path('out/models/rbf')}" in run("suspects out", fails=True)


def test_adding_names_a_class_that_is_spelled_anew_and_a_test_folder(run):
    shutil.copytree("new/blue", "more/train/sky_blue")
    shutil.copytree("new/blue", "more/test/sky_blue")
    assert "Left out the 6 test image" in run("add image more")
    assert "differ only in" in run("relabel image --index 0 --new-classes --label", "Sky Blue")


def test_suspects_have_their_ids_and_go_through_excel_as_text(run):
    rows = pd.DataFrame({"age": rbflow.load("m").model_.examples.cells["age"]})
    rows.insert(0, "Person ID", [f"=P{number}" for number in range(90)])
    rows[::-1].to_csv("people.csv", index=False)  # It was sorted since training.
    shown = run("suspects m -k 2 --data people.csv --out list.xlsx")
    assert "=P0" in shown and "=P1" in shown
    sheet = (book := openpyxl.load_workbook("list.xlsx")).active
    header, *lines = ([cell.value for cell in row[:4]] for row in sheet.iter_rows())
    assert header == ["example", "label", "Person ID", "suggested"]
    assert sorted(lines) == [["row 2", "01", "=P0", "=new"], ["row 3", "True", "=P1", "01"]]
    assert {cell.data_type for row in sheet["A2:D3"] for cell in row} == {"s"}
    run("relabel m list.xlsx --column suggested")
    assert labels("m", [0, 1]) == ["=new", "01"]

    sheet["B2"] = "01"
    book.save("list.xlsx")
    assert "has changed" in run("suspects m --out list.xlsx", fails=True)
    rows.assign(age=rows["age"] + 1).to_csv("others.csv", index=False)
    assert "lacks most" in run("suspects m --data others.csv", fails=True)
