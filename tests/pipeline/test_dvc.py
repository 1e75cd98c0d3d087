"""One workspace through a working day, under the real DVC."""

import json
import re
import subprocess

from rbflow.pipeline import STAGES


def ran(output):
    return re.findall(r"^> rbflow (\w+)", output, re.MULTILINE)


def test_dvc_runs_only_what_changed_and_mlflow_gets_every_experiment(
    table_project, customers, tmp_path, monkeypatch
):
    project = table_project(customers)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    params = project.workspace.params_file
    params.write_text(params.read_text("utf-8").replace("seed: 0\n", ""), "utf-8")
    # The workspace's path is not ASCII, which `dvc exp run --temp` needs of the cache's.
    project.command("dvc", "cache", "dir", "--local", str(tmp_path / "cache"))
    assert ran(project.command("dvc", "repro")) == list(STAGES)
    assert ran(project.command("dvc", "repro")) == ["fetch"]

    shown = json.loads(project.command("dvc", "metrics", "show", "--json"))
    summary = next(iter(shown[""]["data"].values()))["data"]
    assert summary["rbf"]["accuracy"] == project.metrics["rbf"]["accuracy"]
    plots = json.loads(project.command("dvc", "plots", "show", "--json"))
    assert "errors" not in plots
    assert plots["data"].keys() >= {"Main score", "Confusion", "Loss"}

    # In a temporary copy, the data, the caches and the MLflow store are still the workspace's.
    for arguments in (["add", "."], ["commit", "--quiet", "--message=First results"]):
        subprocess.run(["git", *arguments], cwd=project.path, check=True)
    change = ["--temp", "--name", "plate", "-S", "train.kernel=thin_plate"]
    output = project.command("dvc", "exp", "run", *change)
    assert ran(output) == ["fetch", "train", "evaluate", "report"]
    first, second = project.runs()
    assert second.info.run_name.startswith("plate: my dätä.csv, kernel=thin_plate")
    assert second.data.tags["dvc.experiment"] == "plate"
    assert second.data.params["chosen.kernel"] == "thin_plate"
    for restored in ("svm.accuracy", "svm.fit_seconds", "seconds.cluster"):
        assert second.data.metrics[restored] == first.data.metrics[restored]
    assert project.mlflow().list_artifacts(second.info.run_id)

    project.command("dvc", "remote", "add", "--default", "team", str(tmp_path / "remote"))
    project.command("dvc", "push")
    subprocess.run(
        ["git", "commit", "--quiet", "-am", "Add a remote"], cwd=project.path, check=True
    )
    subprocess.run(["git", "clone", "--quiet", project.path, tmp_path / "clone"], check=True)
    clone = type(project)(tmp_path / "clone")
    clone.command("dvc", "pull")
    assert clone.files("models", "reports") == project.files("models", "reports")

    # An edit is noticed. This one is bad, and the last good model and reports stay.
    before = project.files("models", "reports")
    customers.assign(churn="no").to_csv(project.params.data.source, index=False)
    output = project.command("dvc", "repro", fails=True)
    assert ran(output) == ["fetch", "prepare"]
    assert "only one class" in output
    assert "Traceback" not in output
    assert project.files("models", "reports") == before
