"""Edits of models/rbf, and what the pipeline makes of them."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import rbflow
from rbflow.cli import main
from rbflow.cli.live.review import Review
from rbflow.cli.live.session import Session
from rbflow.errors import RBFlowError
from rbflow.pipeline.fit import fit_in_folder

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

OTHER = {"yes": "no", "no": "yes"}


@pytest.fixture
def project(table_project, customers):
    return table_project(customers).set(train={"epochs": "auto", "refine": False})


@pytest.fixture
def edit(monkeypatch, capsys):
    def edit(project, command, *arguments):
        words = [command, project.workspace.model, *arguments]
        monkeypatch.setattr(sys, "argv", ["rbflow", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code
        return "".join(capsys.readouterr())

    return edit


@pytest.fixture
def more(customers, tmp_path):
    rows = customers[:3].assign(**{"customer id": ["N1", "N2", "N3"]}, spend=[1.25, 2.25, 3.25])
    rows.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def examples(project):
    """Each example's label by its name."""
    model = rbflow.load(project.workspace.model).model_
    labels = model.task.decode(model.examples.labels).tolist()
    return dict(zip(model.examples.names.tolist(), labels, strict=True))


def prepared(project):
    data = project.data
    labels = data.targets.task.decode(data.y("train")).tolist()
    return dict(zip(data.names("train").tolist(), labels, strict=True))


def test_dvc_makes_the_edits_again_here_and_in_a_clone(project, edit, more, customers, tmp_path):
    project.command("dvc", "repro", "train")
    wanted, tested = examples(project), project.data.names("test").tolist()
    gone, wrong = list(wanted)[:2]
    del wanted[gone]
    wanted[wrong] = OTHER[wanted[wrong]]
    wanted |= {f"{row + 2} of new.csv": customers["churn"][row] for row in (0, 2)}
    edit(project, "remove", "--example", f"row {gone}")
    edit(project, "relabel", "--example", f"row {wrong}", "--label", wanted[wrong])
    edit(project, "add", more)
    edit(project, "remove", "--example", "row 3 of new.csv")
    more.unlink()
    assert examples(project) == wanted

    assert "> rbflow train" in project.command("dvc", "repro", "train")
    assert examples(project) == wanted
    assert project.data.names("test").tolist() == tested
    assert "> rbflow prepare" not in project.command("dvc", "repro", "train")

    project.command("dvc", "remote", "add", "--default", "team", str(tmp_path / "remote"))
    project.command("dvc", "push")
    for words in ["add", "."], ["commit", "-qm", "Edit"], ["clone", "-q", ".", tmp_path / "clone"]:
        subprocess.run(["git", *words], cwd=project.path, check=True)
    clone = type(project)(tmp_path / "clone")
    committed = b"".join(clone.files("data").values()) + clone.workspace.edits_file.read_bytes()
    for cell in *customers.loc[wrong - 2, ["customer id", "spend"]], "N1", "PAR1":
        assert str(cell).encode() not in committed
    clone.command("dvc", "pull", "data/added")
    assert prepared(clone.run("fetch", "prepare")) == wanted


def test_edits_that_the_data_has_overtaken_are_skipped(project, edit, more, customers, capsys):
    customers[:120].to_csv(source := project.params.data.source, index=False)
    customers[120:].to_csv(test := project.path / "test.csv", index=False)
    project.set(data={"test_source": str(test), "target": "churn"}).run_through("train")
    edit(project, "remove", *(f"--index={index}" for index in range(4)))
    edit(project, "add", more)

    new, train = pd.read_csv(more), customers[:120].drop([0, 2])
    train.loc[1, "churn"] = OTHER[train.loc[1, "churn"]]
    pd.concat([train, new[:1]])[::-1].assign(later=1).to_csv(source, index=False)
    pd.concat([customers[120:], customers[2:3], new[1:2]]).assign(later=1).to_csv(test, index=False)
    project.run("fetch", "prepare")

    said = capsys.readouterr().out
    for why in "is gone or has changed, the first", "has since been corrected", "is now a test row":
        assert f"Skipped 1 edit(s) whose row {why}" in said
    assert "Skipped 2 added row(s) already present" in said
    # The file's rows are now in reverse, so the fourth of the old ones is in row 119.
    assert list(prepared(project)) == [*range(2, 119), 120, "4 of new.csv"]
    assert len(project.data.y("test")) == 42


def test_an_edit_outlives_an_unused_column_and_names_a_used_one(project, edit, customers):
    project.set(data={"target": "churn"}).run_through("train")
    edit(project, "remove", "--index=0")
    wanted, source = examples(project), project.params.data.source
    customers.drop(columns="customer id").to_csv(source, index=False)
    assert prepared(project.run("fetch", "prepare")) == wanted
    customers.drop(columns="spend").to_csv(source, index=False)
    with pytest.raises(RBFlowError, match="by the column 'spend', which the data no longer has"):
        project.run("fetch", "prepare")


def test_a_number_is_corrected_and_an_added_row_keeps_its_weight(table_project, customers, edit):
    table = customers.drop(columns="churn").assign(w=np.arange(160) % 3 + 1)
    project = table_project(table, "spend").set(data={"weight": "w"}).run_through("train")
    table[:1].assign(age=99, w=7, **{"customer id": "N"}).to_csv(
        new := project.path / "new.csv", index=False
    )
    edit(project, "relabel", "--index=0", "--label=12.5")
    edit(project, "add", new, "--weight=w")
    wanted = examples(project)
    assert prepared(project.run("fetch", "prepare")) == pytest.approx(wanted)
    weights = project.data.targets.weights
    assert weights[-1] / weights.min() == pytest.approx(7)


def test_edits_of_images_are_made_again(image_project, edit, tmp_path):
    project = image_project.set(finetune={"enabled": False})
    shutil.move(tmp_path / "images/röt/0.png", tmp_path / "0.png")
    project.run_through("train")
    (tmp_path / "more/röt").mkdir(parents=True)
    shutil.move(tmp_path / "0.png", tmp_path / "more/röt")
    shutil.copy(project.data.names("test")[0], tmp_path / "more/röt/tested.png")
    gone, wrong, *others = (before := examples(project))
    edit(project, "remove", "--index=0")
    edit(project, "relabel", "--index=1", "--label=green", "--new-classes")
    edit(project, "add", tmp_path / "more")
    shutil.rmtree(tmp_path / "more")

    after = examples(project.run_through("train"))
    assert gone not in after and after.pop(wrong) == "green"
    assert all(after.pop(name) == before[name] for name in others)
    assert [(name[-9:], label) for name, label in after.items()] == [("röt/0.png", "röt")]


def test_training_refuses_to_lose_an_edit_that_it_would_not_make(project, edit):
    model = project.run_through("train").workspace.model
    edit(project, "remove", "--index=0")
    with pytest.raises(RBFlowError, match="rbflow prepare"):
        project.run("train")

    rbflow.load(model).remove([1]).save(model)
    assert "cannot make this edit again" in edit(project, "remove", "--index=2")
    with pytest.raises(RBFlowError, match="would lose the edits"):
        project.run_through("train")
    assert len(examples(project)) == 109


def test_a_new_fit_drops_the_edits_only_by_force(customers, tmp_path, edit, project, monkeypatch):
    monkeypatch.setattr("rbflow.pipeline.fit.STAGES", ["fetch", "prepare", "cluster", "train"])
    customers.to_csv(rows := tmp_path / "rows.csv", index=False)
    fitted = type(project)(tmp_path / "out")
    fit = partial(fit_in_folder, fitted.path, str(rows), None, ["train.refine=false"])
    fit()
    edit(fitted, "remove", "--index=0")
    with pytest.raises(RBFlowError, match="would lose the edits"):
        fit()
    assert len(examples(fitted)) == 111
    fit(force=True)
    assert len(examples(fitted)) == 112 and not fitted.workspace.edits_file.exists()


def test_the_live_pages_edits_are_recorded_and_taken_back_with_their_record(
    project, edit, customers, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("typer.get_app_dir", lambda name: tmp_path / "settings")
    wanted = examples(project.run_through("train"))
    edit(project, "remove", "--example", f"row {wanted.popitem()[0]}")
    earlier = project.files("models"), project.workspace.edits_file.read_bytes()
    review = Review(Session(project.workspace.model, None, tmp_path))
    version = (state := review.state())["version"]
    wrong, gone, *_ = (one for one in state["queue"] if not one["tested"])
    rows = dict(zip(customers["customer id"], customers.index + 2, strict=True))
    assert wrong["name"] in edit(project, "suspects", "-k", "1")
    wanted[rows[wrong["name"]]] = OTHER[wrong["tag"]["text"]]
    del wanted[rows[gone["name"]]]
    review.decide(version, wrong["index"], "correct", OTHER[wrong["tag"]["text"]])
    review.decide(version, gone["index"], "remove", "")
    review.apply(version, lambda step, share: None)
    assert "Relabelled 1 example and removed 1 example." in capsys.readouterr().out
    assert examples(project) == wanted == prepared(project.run("prepare"))
    assert project.workspace.model_is_recorded

    review.restore(review.state()["version"])
    assert (project.files("models"), project.workspace.edits_file.read_bytes()) == earlier
