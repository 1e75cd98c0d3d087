import time

import mlflow.data
import mlflow.pyfunc
import pytest
from sklearn.datasets import load_iris

import rbflow
from rbflow.pipeline.mlflow.tracking import open_run


def test_one_run_holds_the_whole_experiment(iris, monkeypatch):
    [run] = iris.run("report").runs()
    assert run.info.status == "FINISHED"
    assert run.data.params.keys() >= iris.params.flat().keys() | {"chosen.kernel", "chosen.svm.C"}
    for name, found in iris.metrics.items():
        assert run.data.metrics[f"{name}.accuracy"] == found["accuracy"]
    assert run.data.metrics["seconds.train"] > 0
    assert run.data.tags["data.sha256"] == iris.workspace.sources["source"]["sha256"]
    head = (iris.path / ".git" / "HEAD").read_text().split()[1]
    assert run.data.tags["mlflow.source.git.commit"] == (iris.path / ".git" / head).read_text()[:40]
    artifacts = {file.path for file in iris.mlflow().list_artifacts(run.info.run_id)}
    assert artifacts >= {"index.html", "metrics.json", "params.yaml", "figures"}

    monkeypatch.setenv("MLFLOW_TRACKING_URI", iris.mlflow().tracking_uri)
    rows = load_iris(as_frame=True).data
    served = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model").predict(rows)
    assert served["label"].tolist() == rbflow.load(iris.workspace.model).predict(rows).tolist()


def test_a_failed_run_is_not_left_running(iris):
    with pytest.raises(ZeroDivisionError), open_run(iris.workspace, iris.params):
        _ = 1 / 0
    with open_run(iris.workspace, iris.params), open_run(iris.workspace, iris.params):
        assert [run.info.status for run in iris.runs()] == ["FAILED", "RUNNING", "RUNNING"]


def test_killed_fine_tuning_resumes_and_one_run_gets_both_losses_of_every_epoch(image_project):
    project = image_project.set(finetune={"epochs": 25}).run_through("cluster")
    training = project.start("rbflow", "train")
    while not list(project.path.glob(".rbflow/checkpoints/[!.]*.pt")):
        assert training.poll() is None, training.stdout.read()
        time.sleep(0.01)
    training.kill()
    training.communicate()
    assert [run.info.status for run in project.runs()] == ["RUNNING"]

    killed, finished = project.run("train", "baselines", "evaluate", "report").runs()
    assert (killed.info.status, finished.info.status) == ("KILLED", "FINISHED")
    assert not list(project.path.glob(".rbflow/writers/*/*"))
    assert len(finished.inputs.dataset_inputs) == 1
    assert "softmax.accuracy" in finished.data.metrics
    for loss in ("loss", "kmeans_loss"):
        history = project.mlflow().get_metric_history(finished.info.run_id, loss)
        assert sorted(point.step for point in history) == list(range(1, 26))

    resumed = project.files("models")
    for checkpoint in project.path.glob(".rbflow/checkpoints/*.pt"):
        checkpoint.unlink()
    assert project.run("train").files("models") == resumed


def test_runs_are_named_after_their_data_and_settings(iris):
    for seed in 0, 0, 3:
        with open_run(iris.workspace, iris.set(seed=seed, baselines={"models": []}).params):
            pass
    assert [run.info.run_name for run in iris.runs()] == [
        "builtin:iris, train.epochs=5, models=[]",
        "builtin:iris, train.epochs=5, models=[] (2)",
        "builtin:iris, seed=3, train.epochs=5, models=[]",
    ]
    [used] = iris.runs()[0].inputs.dataset_inputs
    assert used.dataset.name == "builtin:iris"
    assert used.dataset.digest == iris.workspace.sources["source"]["sha256"][:12]
    assert mlflow.data.get_source(used).to_dict() == {"tags": {"source": "builtin:iris"}}
