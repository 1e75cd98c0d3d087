"""Text, timestamps and images among a table's columns, from the file to the report."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from rbflow import RBFClassifier, load
from rbflow.cli import app
from rbflow.pipeline.dataset import Dataset

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


def listings(folder, n, seed=0):
    """A sale takes two of a bright photo, a good word and a weekend."""
    rng = np.random.default_rng(seed)
    bright, good = rng.random((2, n)) < 0.5
    days = pd.Timestamp("2023-01-02") + pd.to_timedelta(rng.integers(0, 300, n), "D")
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for i, one in enumerate(bright):
        pixels = rng.integers(0, 100, (16, 16, 3)) + 150 * one
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "photos" / f"{seed}-{i}.png")
    words = np.where(good, "lovely", "damp")
    table = {
        "photo": [f"photos/{seed}-{i}.png" for i in range(n)],
        "blurb": [f"=a <script>{w}</script> flat, ref {seed}x{i}" for i, w in enumerate(words)],
        "memo": [f"zzmemo called back {i * 7 % 997} times" for i in range(n)],
        "shown": days,
        "sold": np.where(1 * bright + good + (days.day_of_week > 3) > 1, "yes", "no"),
    }
    return pd.DataFrame(table)


@pytest.fixture(scope="module")
def project(create_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listings")
    listings(folder / "export", 400).to_csv(file := folder / "export" / "flats.csv", index=False)
    project = create_project(folder / "work", file, "sold")
    project.set(embed={"backbone": "small"}, train={"epochs": 25}, cross_validation={"repeats": 0})
    return project.set(baselines={"models": ["boosting"]}).run_through("report")


def prepared(project):
    return replace(project.run("fetch", "prepare").data, as_prepared=True)


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def test_all_columns_join_one_network_and_the_baselines_get_them_too(project):
    roles = [column["role"] for column in project.data.about["columns"]]
    assert roles == ["image", "text", "unused", "date"]
    assert min(project.metrics[model]["accuracy"] for model in ("rbf", "boosting")) > 0.9
    assert list((project.path / ".rbflow" / "embeddings").iterdir())
    assert not [name for name, raw in project.files("data", "models").items() if b"zzmemo" in raw]


def test_python_fits_the_same_model(project):
    folder = project.path.parent / "export"
    table = pd.read_csv(folder / "flats.csv")
    table["photo"] = [folder / name for name in table["photo"]]
    train, saved = table.iloc[project.data.names("train") - 2], load(project.workspace.model)
    model = RBFClassifier(epochs=25, backbone="small").fit(train.iloc[:, :-1], train["sold"])
    np.testing.assert_allclose(model.predict_proba(table), saved.predict_proba(table), atol=1e-4)


def test_the_pages_name_words_and_weekdays_and_keep_text_as_text(project, tmp_path):
    listings(tmp_path, 5, 1).drop(columns="memo").to_csv(new := tmp_path / "new.csv", index=False)
    said = invoke("explain", project.workspace.model, new, "--out", tmp_path / "why.html")
    assert re.search("blurb says “(lovely|damp)”", said) and re.search(r"shown is \w+day, ", said)
    why, report = (
        f.read_text("utf-8") for f in (tmp_path / "why.html", project.path / "reports/index.html")
    )
    assert re.search("<mark[^>]*>(lovely|damp)</mark>", why) and 'alt="heat map"' in why
    assert "shown: weekday" in report and ">lovely</th>" in report
    assert not re.search("<script>(lovely|damp|<mark)", why + report)


def test_a_changed_image_makes_the_stages_stale_and_a_lost_one_is_named(create_project, tmp_path):
    listings(tmp_path, 30).to_csv(tmp_path / "flats.csv", index=False)
    project = create_project(tmp_path / "work", tmp_path / "flats.csv", "sold").run("fetch")
    before = project.run("prepare").files("data/stages/prepare")
    Image.new("RGB", (16, 16)).save(tmp_path / "photos" / "0-3.png")
    assert project.run("fetch", "prepare").files("data/stages/prepare") != before
    (tmp_path / "photos" / "0-3.png").write_bytes(b"no image")
    with pytest.raises(ValueError, match=r"flats.csv, row 5, column 'photo'.*cannot be read"):
        project.run("prepare")
    notes = prepared(project.set(prepare={"skip_broken": True})).about["notes"]
    assert "1 image(s) in 'photo' that cannot be read, the first at row 5" in notes[0]


def test_new_resamples_have_their_images_embedded_again(create_project, tmp_path):
    listings(tmp_path, 40).to_csv(tmp_path / "flats.csv", index=False)
    project = create_project(tmp_path / "work", tmp_path / "flats.csv", "sold")
    project.set(embed={"backbone": "small"}).run_through("embed")
    before = project.files("data/stages/prepare")  # All that DVC watches for `embed`.
    project.set(cross_validation={"repeats": 1, "n_folds": 2}).run("prepare")
    assert project.files("data/stages/prepare") != before
    with pytest.raises(ValueError, match="Run `rbflow embed`"):
        Dataset.resamples(project.workspace)[0].features("train")
    resample = Dataset.resamples(project.run("embed").workspace)[0]
    assert resample.encoder(project.params).used[0].scores == 1


def test_rows_of_one_long_text_stay_on_one_side(table_project):
    texts = [f"listing {i} has a view of {i * 37} trees" for i in range(100)] * 3
    table = pd.DataFrame({"blurb": texts, "x": np.sin(range(300)), "y": np.cos(range(300))})
    data = table_project(table, "y").run("fetch", "prepare").data
    assert not {*(data.names("train") % 100)} & {*(data.names("test") % 100)}


def test_images_alone_or_columns_alone_can_be_asked_for_and_a_split_is_obeyed(
    create_project, tmp_path
):
    table = listings(tmp_path, 40).assign(split=["train"] * 31 + ["test"] * 9)
    table.to_csv(tmp_path / "flats.csv", index=False)
    project = create_project(tmp_path / "work", tmp_path / "flats.csv", "sold")
    assert list(prepared(project).names("test")) == list(range(33, 42))
    assert prepared(project).about["columns"][-1]["role"] == "dropped"
    assert project.set(data={"image_column": "photo"}).run("fetch").workspace.kind == "image"
    project.set(data={"image_column": None}).run("fetch", "prepare")
    assert project.data.about["columns"][0]["role"] == "dropped"


def test_edits_are_made_again_with_copies_of_the_added_images(project, tmp_path):
    listings(tmp_path, 20, 2).to_csv(tmp_path / "more.csv", index=False)
    invoke("add", project.workspace.model, tmp_path / "more.csv")
    invoke("remove", project.workspace.model, "--example", f"row {project.data.names('train')[3]}")
    assert len(json.loads(project.workspace.edits_file.read_text())["edits"]) == 2
    for file in (tmp_path / "photos").iterdir():
        file.unlink()
    project.run_through("train")
    assert len(load(project.workspace.model).model_.examples.labels) == 280 + 20 - 1
