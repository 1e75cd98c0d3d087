"""Copies, counts and the choice of a task, as `prepare` sees them in a file."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rbflow import load
from rbflow.pipeline.dataset import Dataset

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(150, 3)).round(3), columns=list("abc"))
TABLE["y"] = np.where(TABLE["a"] + RNG.normal(size=150) > 0, "yes", "no")


def originals(data, part):
    return (data.names(part) - 2) % len(TABLE)


@pytest.mark.parametrize(
    "more",
    [
        lambda n: {},
        lambda n: {"id": np.arange(n)},
        lambda n: {"key": [f"r-{i}" for i in range(n)]},
        lambda n: {"batch": np.arange(n) // 150},
    ],
    ids=["exact", "new ids", "new keys", "a dropped column"],
)
def test_copies_stay_on_one_side_and_in_one_fold(table_project, more):
    table = pd.concat([TABLE] * 3, ignore_index=True).assign(**more(450))
    project = table_project(table, "y").set(cross_validation={"repeats": 1, "n_folds": 2})
    project.set(prepare={"drop": ["Batch"] * ("batch" in table)}).run("fetch", "prepare")
    for data in [project.data, *Dataset.resamples(project.workspace)]:
        assert not set(originals(data, "train")) & set(originals(data, "test"))
        assert pd.Series(data.targets.folds).groupby(originals(data, "train")).nunique().max() == 1
        assert (np.bincount(data.test_units()) == 3).all()


def test_rows_that_a_test_file_repeats_are_not_trained_on(table_project):
    project = table_project(TABLE.assign(id=range(150)), "y").set(data={"test_source": "new.csv"})
    new = TABLE[:30].assign(id=range(30, 0, -1), a=[*TABLE["a"][:20], *RNG.normal(size=10)])
    new.to_csv(project.path / "new.csv", index=False)
    data = project.run("fetch", "prepare").data
    assert originals(data, "train").tolist() == list(range(20, 150))
    assert len(data.y("test")) == 30
    assert "Left out 20 training row(s) that are also test rows" in "".join(data.about["notes"])


def test_the_training_file_given_as_the_test_file_is_split(table_project):
    project = table_project(TABLE, "y")
    data = (
        project.set(data={"test_source": project.params.data.source}).run("fetch", "prepare").data
    )
    assert sorted([*originals(data, "train"), *originals(data, "test")]) == list(range(150))


@pytest.mark.parametrize("written_out", [False, True])
def test_a_table_of_counts_gives_its_rates(table_project, written_out):
    rates, kinds = np.linspace(0.05, 0.95, 10), list("abcdefghij")
    counts = (400 * np.concatenate([rates, 1 - rates])).round().astype(int)
    table = pd.DataFrame({"kind": kinds * 2, "y": ["yes"] * 10 + ["no"] * 10, "n": counts})
    table = table.loc[table.index.repeat(counts), ["kind", "y"]] if written_out else table
    project = table_project(table, "y").set(baselines={"models": ["linear"]})
    project.set(data={"weight": None if written_out else "n"}, train={"epochs": "auto"})
    project.run_through("evaluate")
    found = load(project.workspace.model).predict_proba(pd.DataFrame({"kind": kinds}))
    np.testing.assert_allclose(found[:, 1], rates, atol=0.08)
    for name in "rbf", "linear":
        assert project.metrics[name]["accuracy"] == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "task"),
    [
        ({}, "regression"),
        ({"train": {"costs": {"5": 3}}}, "classification"),
        ({"train": {"class_weight": "balanced"}}, "classification"),
        ({"report": {"class_of_interest": "5"}}, "classification"),
        ({"data": {"task": "classification"}}, "classification"),
    ],
)
def test_a_setting_for_classes_decides_what_counts_are(table_project, settings, task):
    table = TABLE.assign(y=TABLE["a"].rank().astype(int) // 10)
    data = table_project(table, "y").set(**settings).run("fetch", "prepare").data
    assert data.targets.task.name == task


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_pixels_tell_what_the_numbers_of_listed_images_are(new_project, tmp_path, task):
    y = np.arange(120) % 15
    shades = 16 * y if task == "regression" else 16 * (7 * y % 15)
    for row, shade in enumerate(shades):
        pixels = shade + RNG.integers(0, 20, (16, 16), np.uint8)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{row}.png")
    listed = pd.DataFrame({"file": [f"{row}.png" for row in range(120)], "y": y})
    listed.to_csv(tmp_path / "list.csv", index=False)
    data = new_project(tmp_path / "list.csv", "y").run("fetch", "prepare").data
    assert data.targets.task.name == task
