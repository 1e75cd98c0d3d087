"""The oracles are the parts of DVC that read params.yaml."""

import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo
from dvc.utils.hydra import apply_overrides

from rbflow.pipeline.fit import fit_in_folder
from rbflow.pipeline.workspace.params import Params, load_params
from rbflow.pipeline.workspace.scaffold import template

RELEASED = Path(__file__).parents[2] / "released" / "workspace"


def check_dvc_accepts(folder):
    with Repo(str(folder)) as repo:
        assert all(listed.get_hash() for stage in repo.index.stages for listed in stage.params)
    copy = shutil.copy(folder / "params.yaml", folder / "copy.yaml")
    apply_overrides(copy, ["++experiment=rbflow"])
    assert load_params(copy) == load_params(folder / "params.yaml")


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "{seed: 3, train: null}",
        template("params.yaml").replace("seed: 0\n", ""),
        "data:\n  missing: [1900-01-01, 1900-01-01T00:00:00, '???']  # mine\n",
        "train: {class_weight: {2024-01-01: 2}}\nprepare:\n  drop: 0000-00-00\n",
    ],
    ids=["empty", "flow", "no seed", "missing", "dates"],
)
def test_fetch_mends_what_dvc_refuses_and_the_settings_stay(new_project, text, released):
    project = new_project()
    if released:
        shutil.copy(RELEASED / "stages.yaml", project.path / "dvc.yaml")
    project.workspace.params_file.write_text(text, "utf-8")
    before = project.params
    assert project.run("fetch").params == before
    assert project.workspace.params_file.read_text("utf-8").count("#") == text.count("#")
    check_dvc_accepts(project.path)


def test_a_file_that_dvc_accepts_is_left_alone(new_project):
    file = (project := new_project()).workspace.params_file
    file.write_text(text := template("params.yaml").replace("\n  ", "\n    "), "utf-8")
    assert project.run("fetch").params == Params()
    assert file.read_text("utf-8") == text


def test_dvc_accepts_what_fit_writes(new_project, tmp_path, monkeypatch):
    monkeypatch.setattr("rbflow.pipeline.fit.STAGES", ["train"])
    monkeypatch.setattr("rbflow.pipeline.fit.run_stage", lambda *_: None)
    changes = ["data.missing=[1900-01-01T00:00:00, '???', -9]", "prepare.group=2024-01-01"]
    fit_in_folder(tmp_path / "out", "builtin:iris", None, changes)
    project = new_project()
    shutil.copy(tmp_path / "out" / "params.yaml", project.path)
    assert project.params.reading.missing == ("1900-01-01T00:00:00", "???", "-9")
    assert project.params.prepare.group == "2024-01-01"
    check_dvc_accepts(project.path)
