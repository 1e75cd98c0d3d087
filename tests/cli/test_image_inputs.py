import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rbflow
from rbflow.cli import image_inputs, main
from rbflow.data.images.encoder import ImageEncoder

MODEL = "work/models/rbf"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Six new images, and a model in a workspace whose cache holds its training images."""
    root, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for number in range(18):
        folder = f"train/{('red', 'green')[number % 2]}" if number >= 6 else "lists/new"
        (root / folder).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 100, (16, 16, 3)) + 150 * np.eye(3)[number % 2]
        Image.fromarray(pixels.astype("uint8")).save(root / folder / f"{number}.png")
    options = {"fine_tune": False, "n_folds": 2, "precision": "float32"}
    model = rbflow.CNNRBFClassifier("small", cache=root / "work/.rbflow", **options)
    model.fit(root / "train").save(root / MODEL)
    (root / "lists/t.csv").write_text("Code,Photo\n007,new/3.png\n008,new\\0.png\n009,new/3.png\n")
    return root


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(image_inputs, "IMAGES_IN_A_BATCH", 2)

    def run(command, fails=False, stream="out"):
        name, _, rest = command.partition(" ")
        monkeypatch.setattr(sys, "argv", ["rbflow", name, MODEL, *rest.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else getattr(capsys.readouterr(), stream)

    return run


@pytest.fixture
def opened(monkeypatch):
    """The name of each new image's file, each time that it is opened."""
    names, open_ = [], Image.open

    def spy(file, **options):
        names.extend([Path(file).name] if "new" in str(file).split("/") else [])
        return open_(file, **options)

    monkeypatch.setattr(Image, "open", spy)
    return names


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"Code": str})


def test_a_table_of_paths_is_answered_row_for_row_with_its_ids(run):
    answers = read(run("predict lists/t.csv --id Code --probabilities"))
    assert list(answers["Code"]) == ["007", "008", "009"]
    assert list(answers["file"]) == [f"lists/new/{number}.png" for number in (3, 0, 3)]
    expected = rbflow.load(MODEL).predict_proba(answers["file"])
    np.testing.assert_allclose(answers[["p_green", "p_red"]], expected, atol=1e-4)


def test_a_bare_list_keeps_its_first_path(run):
    Path("list.txt").write_text("lists/new/1.png\n\nlists/new/2.png\n")
    assert list(read(run("predict list.txt"))["label"]) == ["green", "red"]


def test_one_of_two_columns_of_paths_must_be_chosen(run):
    Path("lists/two.csv").write_text("a,b\nnew/0.png,new/1.png\nnew/2.png,new/3.png\n")
    assert "--set data.image_column" in run("predict lists/two.csv", fails=True)
    assert set(read(run("predict lists/two.csv --set data.image_column=b"))["label"]) == {"green"}


def test_rows_without_a_readable_image_are_named(run):
    paths = "new/0.png", "gone.png", "new/1.png", "new/2.png", "lost.png"
    Path("lists/t.csv").write_text(
        "Code,Photo\n" + "".join(f"{n},{p}\n" for n, p in enumerate(paths))
    )
    error = run("predict lists/t.csv", fails=True)
    assert "2 of 5" in error and "gone.png" in error and "lost.png" in error
    assert list(read(run("predict lists/t.csv --id Code --skip-broken"))["Code"]) == ["0", "2", "3"]
    Path("lists/t.csv").write_text("Code,Photo\n1,new/0.png\n2,\n")
    assert "Row 3 of t.csv has no image" in run("predict lists/t.csv", fails=True)


@pytest.mark.parametrize("command", ["explain", "similar"])
def test_a_row_of_the_table_is_chosen_and_decoded_once(command, run, opened):
    assert "0.png" in run(f"{command} lists/t.csv --row 3 --out page.html")
    assert opened == ["0.png"]
    assert "no image in row 9" in run(f"{command} lists/t.csv --row 9", fails=True)


def test_an_image_is_decoded_once_and_then_comes_from_the_cache(run, opened, monkeypatch):
    first = run("predict lists/new")
    assert sorted(opened) == [f"{number}.png" for number in range(6)]
    monkeypatch.setattr(ImageEncoder, "embed", lambda *_: pytest.fail("embedded again"))
    assert run("predict lists/new") == first
    assert len(opened) == 6
    assert len(read(run("predict train"))) == 12


@pytest.mark.parametrize("state", ["absent", "damaged", "unwritable"])
def test_a_cache_that_cannot_be_used_changes_no_answer(state, run):
    expected, cache = run("predict lists/new"), Path("work/.rbflow")
    shutil.rmtree(cache)
    if state != "absent":
        cache.mkdir()  # Permissions would not stop root. A file in a folder's place does.
        (cache / ("image-digests.sqlite" if state == "damaged" else "embeddings")).write_text(
            "x" * 999
        )
    assert run("predict lists/new") == expected
    assert cache.exists() == (state != "absent")


def test_an_image_off_the_models_scale_is_named_each_time(run):
    Image.fromarray(np.full((16, 16), 1000, np.uint16)).save("lists/new/deep.png")
    for _ in range(2):
        assert "lists/new/deep.png has 16-bit values" in run("predict lists/new", stream="err")
