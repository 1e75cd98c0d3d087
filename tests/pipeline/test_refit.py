import re
import shutil

import pytest
from typer.testing import CliRunner

import rbflow
from rbflow.cli import app
from rbflow.pipeline.lineage import check_all_rows_model, has_all_rows_model
from rbflow.pipeline.mlflow.registry import all_rows_version
from rbflow.pipeline.recording import left_behind
from rbflow.pipeline.refit import keep_up_to_date, refit_on_all_rows
from rbflow.storage import load_model


def test_the_model_for_use_learns_from_both_files_and_replaces_nothing(table_project, customers):
    project = table_project(customers.head(100)).set(data={"test_source": "later.csv"})
    customers.tail(60).to_csv(project.path / "later.csv", index=False)
    before = project.run_through("train").files("data", "models/rbf")
    refit_on_all_rows(project.workspace, project.params)
    final = rbflow.load(project.path / "models" / "final")
    assert final.examples(range(160))["label"].tolist() == customers["churn"].tolist()
    assert project.files("data", "models/rbf") == before
    [run] = project.runs()
    assert run.info.run_name.startswith("all rows: my dätä.csv, test_source=later.csv")
    assert run.data.params["chosen.training_rows"] == "160"
    used = {(found.dataset.name, found.tags[0].value) for found in run.inputs.dataset_inputs}
    assert used == {("my dätä.csv", "training"), ("later.csv", "testing")}
    assert "rbf.accuracy" not in run.data.metrics


def test_rows_in_time_order_get_a_model_on_all_rows_that_follows_the_tested_one(
    table_project, customers, capsys
):
    project = table_project(customers[["spend", "plan", "churn"]]).set(
        prepare={"ordered": True},
        cluster={"n_centers": 4},
        train={"recipe": "solved", "epochs": "auto", "kernel": "gaussian"},
        baselines={"models": ["linear"]},
    )
    workspace, final = project.workspace, project.path / "models" / "final"
    project.run_through("report")
    assert len(load_model(final).examples.labels) == 160
    assert re.search(r"The model to use is \S.*models/final", capsys.readouterr().out)
    assert has_all_rows_model(workspace)

    # A report setting fits nothing, and another experiment gets the model that there is.
    written = (final / "model.json").stat().st_mtime_ns
    project.set(report={"groups": ["plan"]}).run("fetch")
    address = keep_up_to_date(workspace, project.params)
    assert address == all_rows_version(project.mlflow(), workspace.model) is not None
    assert len(project.runs()) == 2
    keep_up_to_date(workspace, project.set(experiment="other").params)
    assert len(project.runs()) == 1
    assert (final / "model.json").stat().st_mtime_ns == written

    tested = shutil.copytree(workspace.model, project.path / "tested")
    assert CliRunner().invoke(app, ["remove", str(workspace.model), "--index=3"]).exit_code == 0
    assert not has_all_rows_model(workspace)
    report, stale = left_behind(workspace)
    assert "`dvc repro`" in report and "`rbflow refit`" in stale
    assert all_rows_version(project.mlflow(), workspace.model) is None
    keep_up_to_date(workspace, project.params)
    assert len(load_model(final).examples.labels) == 159
    assert left_behind(workspace) == [report]

    shutil.copytree(tested, workspace.model, dirs_exist_ok=True)  # As `dvc checkout` would.
    assert not has_all_rows_model(workspace)
    with pytest.warns(rbflow.RBFlowWarning, match="other data or settings"):
        check_all_rows_model(workspace)

    rbflow.load(final).remove([0]).save(final)
    assert "edits of its own" in left_behind(workspace)[-1]
    edited = project.files("models/final")
    with pytest.warns(rbflow.RBFlowWarning, match="would lose the edits"):
        assert keep_up_to_date(workspace, project.params) is None
    assert project.files("models/final") == edited
