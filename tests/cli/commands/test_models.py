import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rbflow
from rbflow.cli import main
from rbflow.data.tables import formats


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A table and its model, whose row 2 is mislabelled; images and theirs."""
    root, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    age = np.r_[20, rng.integers(20, 40, 99), rng.integers(50, 70, 100)]
    rows = pd.DataFrame(
        {"age": age, "spend": rng.normal(50, 9, 200).round(2), "plan": rng.choice(["a", "é"], 200)},
        index=range(2, 202),
    )
    labels = np.where((age > 45) | (rows.index == 2), "=old", "-1")
    rbflow.RBFClassifier(4, refine=False, n_folds=3).fit(rows, labels).save(root / "table")
    rows.assign(id=[f"{n:04}" for n in rows.index], label=labels).to_csv(
        root / "rows.csv", index=False
    )
    for number in range(16):
        path = root / "pictures" / ("red", "green")[number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 100, (16, 16, 3)) + 150 * np.eye(3)[number % 2]
        Image.fromarray(pixels.astype("uint8")).save(path)
    images = rbflow.CNNRBFClassifier("small", 4, fine_tune=False, refine=False, n_folds=2)
    images.fit(root / "pictures").save(root / "image")
    return root


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    """A function that runs a command among copies of the files, and returns what it printed."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, fails=False, stream="out"):
        monkeypatch.setattr(sys, "argv", ["rbflow", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else getattr(capsys.readouterr(), stream)

    return run


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CELLS", 1)
    monkeypatch.setattr(formats, "MIN_BLOCK_ROWS", 30)


def read(source):
    return pd.read_csv(source, dtype={"id": str, "label": str})


def test_help_imports_no_heavy_package():
    script = "import sys, rbflow.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"torch", "numpy", "pandas", "matplotlib", "mlflow", "jinja2"} & set(modules)


def test_predict_writes_what_the_library_predicts_with_labels_kept_as_text(run):
    run("predict table rows.csv --out out.csv")

    written, rows, model = read("out.csv"), read("rows.csv"), rbflow.load("table")
    assert list(written) == ["label", "confidence", "novelty"]
    assert written["label"].tolist() == [
        {"=old": "'=old", "-1": "-1"}[p] for p in model.predict(rows)
    ]
    np.testing.assert_allclose(written["confidence"], model.predict_proba(rows).max(1), rtol=1e-6)


def test_tomorrows_file_streams_row_for_row_with_its_ids(run, small_blocks):
    expected = read(io.StringIO(run("predict table rows.csv")))
    rows = read("rows.csv")[["plan", "label", "id", "spend", "age"]].rename(columns={"age": "Age"})
    rows.loc[7, ["plan", "spend"]] = "unseen", np.nan
    rows.to_csv("new.csv", sep=";", decimal=",", index=False)

    summary = run("predict table new.csv --out out.csv --id id --id label", stream="err")

    assert "Wrote 200 predictions" in summary
    assert "in 1 row, column 'plan' holds a category that training did not have" in summary
    written = read("out.csv")
    assert list(written) == ["id", "input_label", "label", "confidence", "novelty"]
    assert written["id"].tolist() == rows["id"].tolist()
    pd.testing.assert_frame_equal(written[list(expected)].drop(7), expected.drop(7), atol=1e-5)


def test_a_bad_cell_late_in_the_file_leaves_the_earlier_output(run, small_blocks):
    Path("out.csv").write_text("earlier")
    with Path("rows.csv").open("a") as file:
        file.write("old,1,a,9,x\n")

    assert "row 202, column 'age'" in run("predict table rows.csv --out out.csv", fails=True)
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".partial*"))


def test_the_threshold_applies_to_the_positive_class(run):
    p = rbflow.load("table").predict_proba(read("rows.csv"))[:, 0]
    threshold = np.sort(p)[-31:-29].mean()

    run(f"predict table rows.csv -o out.csv --probabilities --threshold {threshold} --positive=-1")

    written = read("out.csv")
    assert (written["label"] == "-1").tolist() == (p >= threshold).tolist()
    np.testing.assert_allclose(written["p_-1"], p, rtol=1e-6)


def test_it_abstains_when_unsure(run):
    confidence = rbflow.load("table").predict_proba(read("rows.csv")).max(1)
    least = np.sort(confidence)[9:11].mean()

    written = read(io.StringIO(run(f"predict table rows.csv --min-confidence {least}")))

    assert written["label"].isna().tolist() == (confidence < least).tolist()


def test_it_abstains_on_a_stranger(run):
    Path("new.csv").write_text("age,spend,plan\n28,50,a\n28,5000,a\n")

    written = read(io.StringIO(run("predict table new.csv --abstain-on-novel --flag-novel")))

    assert written["is_novel"].tolist() == written["label"].isna().tolist() == [False, True]


def test_an_unreadable_file_names_the_option_that_reads_it(run):
    Path("old.csv").write_bytes(Path("rows.csv").read_text("utf-8").encode("cp1252"))

    assert "--set data.encoding=" in run("predict table old.csv", fails=True)
    assert run("predict table old.csv --set data.encoding=cp1252") == run("predict table rows.csv")


def test_predict_takes_a_folder_or_one_image(run):
    folder = read(io.StringIO(run("predict image pictures")))
    single = read(io.StringIO(run("predict image pictures/red/00.png")))

    assert len(folder) == 16
    assert folder["label"].tolist() == [Path(file).parent.name for file in folder["file"]]
    assert single[["file", "label"]].to_numpy().tolist() == [["pictures/red/00.png", "red"]]


def test_explain_prints_shares_that_add_up_for_the_row_asked_for(run):
    lines = run("explain table rows.csv --row 150 --out why.html").splitlines()

    details = lines[len(lines) - lines[::-1].index("") : -1]
    *shares, lead = [float(line.split()[0]) for line in details]
    model = rbflow.load("table")
    p = dict(zip(model.classes_, model.predict_proba(read("rows.csv")[148:149])[0], strict=True))
    toward, away = re.findall(r"“(?:\w+ = )?(.+?)”", details[-1])
    assert lines[0].startswith("For row 150, the model predicts that") and "“=old”" in lines[0]
    for line, share in zip(details[:-3], shares, strict=False):
        near, chance = "near prototype" in line, int(re.search(r"(\d+)% “", line)[1])
        assert (share > 0) == (near == (chance > 50))
    assert sum(shares) == pytest.approx(lead, abs=0.03)
    assert lead == pytest.approx(np.log(p[toward] / p[away]), abs=0.006)
    assert "row 150" in Path("why.html").read_text("utf-8")


def test_a_images_pages_hold_its_heat_map_and_its_neighbours(run):
    run("explain image pictures/red/00.png --out why.html")
    run("similar image pictures/red/00.png -k 4 --out near.html")

    assert 'alt="heat map"' in Path("why.html").read_text("utf-8")
    assert Path("near.html").read_text("utf-8").count("data:image/jpeg") == 5


def test_similar_finds_the_row_itself_or_keeps_to_a_class(run):
    run("similar table rows.csv --row 150 -k 3 --out near.csv")
    run("similar table rows.csv --row 150 -k 3 --label=-1 --farthest --out far.csv")

    near, far = read("near.csv"), read("far.csv")
    assert near.loc[0, ["input", "example", "distance"]].tolist() == ["row 150", "row 150", 0]
    assert set(far["label"]) == {"-1"}
    assert far["distance"].is_monotonic_decreasing


def test_the_mislabelled_row_is_the_first_suspect_and_the_least_typical(run):
    run("suspects table -k 2 --out suspects.csv")

    assert read("suspects.csv").iloc[0, :3].tolist() == ["row 2", "'=old", "-1"]
    assert "row 2 " in run("typical table =old --least -k 3")
    assert "row 2 " not in run("typical table -k 20")


def test_a_copy_without_examples_predicts_alike_and_says_what_it_cannot_do(run):
    run("export table --without-examples --out bare")

    full, bare = (read(io.StringIO(run(f"predict {name} rows.csv"))) for name in ("table", "bare"))
    assert full[["label", "confidence"]].equals(bare[["label", "confidence"]])
    assert not list(Path("bare").glob("examples*"))
    assert "like row" not in run("explain bare rows.csv")
    assert "without its training examples" in run("similar bare rows.csv", fails=True)


def test_an_edited_model_is_exported_for_mlflow_over_an_earlier_export(run):
    import mlflow.pyfunc

    run("export table --mlflow --out served")
    rows = pd.read_csv("rows.csv")
    edited = rbflow.load("table").add(rows[:30].assign(spend=rows["spend"] + 99), ["new"] * 30)
    edited.save("table")
    assert "serve -m served" in run("export table --mlflow --without-examples --out served")

    rows.loc[:5, "spend"] += 99
    labels = mlflow.pyfunc.load_model("served").predict(rows)["label"].tolist()
    assert labels == edited.predict(rows).tolist() and "new" in labels
    assert not list(Path("served").rglob("examples*"))


def test_an_export_for_mlflow_never_replaces_a_folder_of_data(run):
    shutil.copytree("pictures", "project/data")
    assert "would be lost" in run("export table --mlflow --out project", fails=True)
    assert len(list(Path("project/data").rglob("*.png"))) == 16


def test_a_folders_broken_images_are_all_named_and_can_be_left_out(run):
    broken = ["pictures/green/01.png", "pictures/red/14.png"]
    for file in map(Path, broken):
        file.write_bytes(file.read_bytes()[:99])

    error = run("predict image pictures --out out.csv", fails=True)
    assert not Path("out.csv").exists()
    warning = run("predict image pictures --out out.csv --skip-broken", stream="err")

    for message in error, warning:
        assert [line.split()[0] for line in message.splitlines()[1:3]] == broken
    assert len(read("out.csv")) == 14
    assert not set(broken) & set(read("out.csv")["file"])


def test_pages_name_the_training_images_that_they_hold(run):
    run("explain image pictures/red/00.png --out why.html")
    run("similar image pictures/red/00.png --out similar.html")

    assert "holds training examples" in Path("why.html").read_text("utf-8")
    assert ">red/00.png</span>" in Path("similar.html").read_text("utf-8")


def test_a_cut_off_model_and_a_newer_one_are_named(run):
    weights, description = Path("table/weights.safetensors"), Path("image/model.json")
    weights.write_bytes(weights.read_bytes()[:-9])
    description.write_text(json.dumps({"format": 999}))

    assert "cut off" in run("predict table rows.csv", fails=True)
    assert "Upgrade rbflow" in run("predict image pictures", fails=True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict table pictures/red/00.png", "is an image"),
        ("predict image rows.csv", "is a table"),
        ("predict image table", "no images in table"),
        ("predict table nothing.csv", "nothing.csv does not exist"),
        ("predict nowhere rows.csv", "nowhere does not exist"),
        ("predict table two.csv", "no column 'spend'"),
        ("predict table rows.csv --id key", "no column 'key'"),
        ("predict table rows.csv --out rows.csv", "would overwrite the input"),
        ("predict table rows.csv --out out.xlsx", "must name a .csv file"),
        ("predict table rows.csv --set data.seperator=;", "Did you mean 'data.separator'?"),
        ("predict table rows.csv --label -1", "Add --reasons"),
        ("predict table rows.csv --reasons 2 --label young", "no class 'young'"),
        ("predict image pictures --reasons 2", "takes images"),
        ("explain table rows.csv --row 900", "run from 2 to 201"),
        ("explain table rows.csv --row 1", "start at 2"),
        ("typical table young", "no class 'young'"),
        ("export table --without-examples --out table", "is the model itself"),
        ("export table --mlflow", "writes a folder"),
        ("export table --mlflow --out table/served", "or inside it"),
        ("export table --without-examples --out pictures", "would be lost"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(run, command, message):
    Path("two.csv").write_text("age,plan\n30,a\n")

    error = run(command, fails=True)

    assert message in error
    assert error.startswith("error: ") and "\n" not in error


def test_reasons_stand_beside_the_decision(run, small_blocks):
    rows = read("rows.csv")[70:135].rename(columns={"id": "value_1"})
    rows.to_csv("new.csv", index=False)
    command = "predict table new.csv --reasons 2 --label =old --id value_1 --out out.csv"

    assert "The reasons are what raises log-odds of =old." in run(command, stream="err")

    written, expected = read("out.csv"), rbflow.load("table").reasons(rows, "=old", 2)
    assert list(written) == ["input_value_1", "label", "confidence", "novelty", *expected]
    old = (rows["age"] > 45).to_numpy()
    assert (written["reason_1"] == "age").tolist() == old.tolist()
    assert written["value_1"][old].astype(int).tolist() == rows["age"][old].tolist()
    for name in "amount_1", "amount_2":
        np.testing.assert_allclose(written[name], expected[name], rtol=1e-6)


def test_a_coverage_adds_a_set_of_labels(run):
    table = pd.read_csv(io.StringIO(run("predict table rows.csv --coverage 0.9")))
    sets = rbflow.load("table").predict_set(pd.read_csv("rows.csv"), 0.9)
    assert [json.loads(cell) for cell in table["set"]] == [
        np.array(["-1", "=old"])[row].tolist() for row in sets
    ]
    assert "needs 999 held-out" in run("predict table rows.csv --coverage 0.999", fails=True)


def test_every_command_works_on_a_model_of_numbers(run):
    rows = pd.read_csv("rows.csv", index_col=False)[["age", "spend", "plan"]]
    price = 1e8 + 1000.5 * rows["age"]
    model = rbflow.RBFRegressor(recipe="exemplar", epochs=8).fit(rows, price)
    model.save("prices")
    table = pd.read_csv(io.StringIO(run("predict prices rows.csv --coverage 0.9")))
    assert list(table) == ["prediction", "low", "high", "novelty"]
    np.testing.assert_allclose(table[["low", "high"]], model.predict_interval(rows), atol=0.01)
    why = run("explain prices rows.csv --row 9 --out why.html")
    number = model.predict(rows[7:8])[0]
    assert f"For row 9, the model predicts that age is {number:,.0f} (90% likely" in why
    assert "whose center is row" in why and "Its own value" in Path("why.html").read_text("utf-8")
    run("similar prices rows.csv --row 9 --out near.csv")
    assert pd.read_csv("near.csv")["label"][0] == price[7]
    assert "typical examples" in run("typical prices")
    assert "suggested" in run("suspects prices")
    assert "predicts numbers" in run("predict prices rows.csv --probabilities", fails=True)
    assert "predicts numbers" in run("similar prices rows.csv --label 3", fails=True)


def test_redirected_output_keeps_every_letter_under_a_windows_code_page(run):
    rows = read("rows.csv")
    labels = np.where(rows["age"] > 45, "猫", "Łódź")
    rbflow.RBFClassifier(4, refine=False).fit(rows[["age"]], labels).save("cities")
    command = [sys.executable, "-m", "rbflow", "predict", "cities", "rows.csv"]
    written = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert read(io.BytesIO(written))["label"].tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("predict table rows.csv", "data.csv"),
        ("contributions table rows.csv", "data.csv"),
        ("similar table rows.csv", "data.csv"),
        ("typical table", "data.csv"),
        ("suspects table", "data.csv"),
        ("prototypes table", "data.csv"),
        ("effect table age", "data.csv"),
        ("counterfactual table rows.csv --to==old --row 3", "data.csv"),
        ("groups table rows.csv --target label", "data.csv"),
        ("drift table rows.csv", "data.csv"),
        ("importance table", "pictures/red/00.png"),
        ("explain table rows.csv --row 3", "notes.html"),
    ],
)
def test_a_users_file_is_replaced_only_by_force(run, command, file):
    shutil.copy("rows.csv", "data.csv")
    Path("notes.html").write_text("<p>What rbflow said</p>")
    before = Path(file).read_bytes()
    assert "--force" in run(f"{command} --out {file}", fails=True)
    assert Path(file).read_bytes() == before and not list(Path(file).parent.glob(".*"))
    run(f"{command} --out {file} --force")
    assert Path(file).read_bytes() != before


def test_an_output_is_replaced_until_someone_has_corrected_it(run):
    for count in 3, 5:
        run(f"suspects table -k {count} --out s.csv")
        assert len(read("s.csv")) == count
    read("s.csv").assign(label="-1").to_csv("s.csv", index=False)
    shutil.copy("s.csv", "colleague.csv")
    for file in "s.csv", "colleague.csv":
        assert "--force" in run(f"suspects table --out {file}", fails=True)
        assert set(read(file)["label"]) == {"-1"}


def test_an_output_from_another_machine_is_made_again(run):
    Path("p.csv").write_text(run("predict table rows.csv").splitlines()[0] + "\n")
    run("predict table rows.csv --out p.csv")
    assert len(read("p.csv")) == 200
    for command, suffix in ("typical table", "html"), ("importance table", "png"):
        run(f"{command} --out a.{suffix}")
        run(f"{command} --out {shutil.copy(f'a.{suffix}', f'b.{suffix}')}")


def test_onnx_holds_rows_only_when_asked(run):
    rows = read("rows.csv")
    rbflow.RBFRegressor(recipe="solved").fit(rows[["age", "spend"]], rows["age"] * 1.5).save("all")
    assert "--include-rows" in run("export all --out a.onnx", fails=True)
    assert not Path("a.onnx").exists()
    run("export all --out a.onnx --include-rows")
    run(f"export all --out {shutil.copy('a.onnx', 'b.onnx')} --include-rows")
