import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rbflow import load
from rbflow.errors import RBFlowError
from rbflow.pipeline.fit import fit_in_folder
from rbflow.pipeline.refit import refit_on_all_rows
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import load_params
from rbflow.pipeline.workspace.scaffold import create_workspace

RELEASED = Path(__file__).parents[1] / "released" / "workspace"
QUICK = ["train.epochs=5", "baselines.models=[knn]"]


@pytest.fixture
def rows(customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers.to_csv("rows.csv", index=False, sep="|")
    return "rows.csv"


def test_fit_needs_no_git_and_gives_the_model_of_a_released_workspace_under_dvc(rows, new_project):
    changes = [
        word
        for change in [*QUICK, "data.separator=|", "prepare.group=null"]
        for word in ("--set", change)
    ]
    command = [sys.executable, "-m", "rbflow", "fit", rows, "--target", "churn", "--out", "out"]
    said = subprocess.check_output([*command, *changes], env=os.environ | {"PATH": ""}, text=True)
    assert "the report out/reports/index.html" in said

    project = new_project()
    fitted = type(project)(Path("out").resolve())
    assert fitted.runs()[0].data.metrics["rbf.accuracy"] == fitted.metrics["rbf"]["accuracy"]
    shutil.copy(RELEASED / "stages.yaml", project.path / "dvc.yaml")
    shutil.copy(RELEASED / "defaults.yaml", project.path / "params.yaml")
    data = {"source": str(Path(rows).resolve()), "target": "churn"}
    project.set(data=data, train={"epochs": 5}, baselines={"models": ["knn"]})
    project.command("dvc", "repro")
    assert project.files("models") == fitted.files("models")

    before = fitted.params
    create_workspace(fitted.path)
    assert fitted.params == before
    assert "params.yaml" in subprocess.check_output(["git", "ls-files"], cwd="out", text=True)
    with pytest.raises(RBFlowError, match="is a DVC workspace"):
        fit_in_folder(Path("out"), rows, None, [])


def test_a_second_fit_replaces_the_first_unless_it_fails_or_would_lose_an_edit(rows, monkeypatch):
    monkeypatch.setattr("rbflow.pipeline.fit.STAGES", ["fetch", "prepare", "cluster", "train"])
    file = Path("out/params.yaml")
    fit_in_folder(file.parent, rows, None, QUICK)
    fit_in_folder(file.parent, rows, None, [*QUICK, "seed=4", f"data.test_source={rows}"])
    with pytest.raises(RBFlowError, match="distinct rows"):
        fit_in_folder(file.parent, rows, None, ["cluster.n_centers=999"])
    params = load_params(file)
    assert (params.seed, params.data.test_source) == (4, Path(rows).resolve().as_posix())

    load("out/models/rbf").remove([0]).save("out/models/rbf")
    with pytest.raises(RBFlowError, match="would lose the edits"):
        fit_in_folder(file.parent, rows, None, QUICK)
    load("out/models/rbf").save("out/models/final")
    with pytest.raises(RBFlowError, match="would lose the edits"):
        refit_on_all_rows(Workspace(file.parent, file.parent), params)
    shutil.rmtree("out/models")

    file.write_text(file.read_text("utf-8") + "# my note\n", "utf-8")
    with pytest.raises(RBFlowError, match="was edited"):
        fit_in_folder(file.parent, rows, None, QUICK)


def test_fit_replaces_no_file_of_the_users(rows):
    Path("reports/figures").mkdir(parents=True)
    with pytest.raises(RBFlowError, match="figures exists and would be replaced"):
        fit_in_folder(Path(), rows, None, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("kernel", "takes KEY=VALUE"),
        ("kernel=linear", "belongs under train"),
        ("train=fast", "train must hold"),
        ("train.kernel=gausian", "Did you mean 'gaussian'"),
        ("prepare.drop=[a", "not valid YAML"),
        ("compute.processes=2", "one process"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(rows, change, message):
    with pytest.raises(RBFlowError, match=message):
        fit_in_folder(Path("out"), rows, None, [change])
    assert not Path("out").exists()
