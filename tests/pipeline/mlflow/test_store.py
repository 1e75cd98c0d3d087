import shutil
import sys

import mlflow
import pytest
from mlflow.utils.file_utils import local_file_uri_to_path

from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow.store import experiment_id, store_uri
from rbflow.pipeline.mlflow.tracking import open_run
from rbflow.pipeline.workspace import Workspace


@pytest.fixture
def temporary(iris, tmp_path, monkeypatch):
    """As `dvc exp run --temp` gives it to a stage."""
    monkeypatch.chdir(copy := shutil.copytree(iris.path, tmp_path / "copy"))
    return Workspace(copy, iris.path)


@pytest.mark.parametrize("uri", ["sqlite+pysqlite:///a/runs.db?timeout=9", "runs", "file:./runs"])
def test_a_run_and_its_artifacts_outlive_the_temporary_copy(iris, temporary, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    with open_run(temporary, iris.params) as run:
        run.log_files([temporary.params_file])
    monkeypatch.chdir(iris.path)
    shutil.rmtree(temporary.folder)
    client = mlflow.MlflowClient(store_uri(iris.workspace))
    assert [file.path for file in client.list_artifacts(run.id)] == ["params.yaml"]


def test_outside_the_workspace_a_relative_store_is_in_the_current_folder(
    iris, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "runs")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    assert store_uri(iris.workspace) == (tmp_path / "runs").as_uri()


@pytest.mark.parametrize("stage", ["fetch", "train"])
@pytest.mark.parametrize(
    ("uri", "problem"),
    [("runs", "names a folder"), ("file:./runs", "names a folder"), ("htp://runs", "unsupported")],
)
def test_a_store_that_mlflow_refuses_is_reported_before_training(
    iris, monkeypatch, stage, uri, problem
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.delenv("MLFLOW_ALLOW_FILE_STORE", raising=False)
    shutil.rmtree(iris.workspace.model)
    with pytest.raises(RBFlowError, match=problem):
        iris.run(stage)
    assert not iris.workspace.model.exists()


def test_a_database_server_gets_the_workspaces_artifact_folder(temporary, tmp_path, monkeypatch):
    """A SQLite file stands in for the server, behind the same store of MLflow's."""
    client, stand_in = mlflow.MlflowClient, f"sqlite:///{tmp_path.as_posix()}/server.db"
    monkeypatch.setattr(mlflow, "MlflowClient", lambda _: client(stand_in))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql+psycopg://127.0.0.1/runs")
    for name in "rbflow", "Default":
        experiment = experiment_id(temporary, name)
        location = client(stand_in).get_experiment(experiment).artifact_location
        assert local_file_uri_to_path(location).startswith(str(temporary.root / "mlruns"))


def test_a_missing_driver_is_named(temporary, monkeypatch):
    monkeypatch.setitem(sys.modules, "pg8000", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql+pg8000://127.0.0.1/runs")
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(RBFlowError, match="driver pg8000"):
        store_uri(temporary)


def test_a_copied_workspace_keeps_its_new_artifacts_to_itself(iris, tmp_path, monkeypatch):
    experiment_id(iris.workspace, iris.params.experiment)
    monkeypatch.chdir(copy := shutil.copytree(iris.path, tmp_path / "copy"))
    with open_run(Workspace(copy, copy), iris.params) as run:
        run.log_files([copy / "params.yaml"])
    assert (copy / "mlruns" / run.id / "artifacts" / "params.yaml").is_file()
    assert not (iris.path / "mlruns" / run.id).exists()


def test_a_space_in_the_workspaces_name_makes_no_second_folder(iris):
    """SQLAlchemy 2.1 writes it as %20, which MLflow 3.17 took for the folder's name."""
    experiment_id(iris.workspace, iris.params.experiment)
    assert (iris.path / "mlflow.db").is_file()
    assert list(iris.path.parent.iterdir()) == [iris.path]
