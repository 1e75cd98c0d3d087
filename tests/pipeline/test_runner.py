import os
import re
import sys
import time

import numpy as np
import psutil
import pytest
from sklearn.datasets import load_iris

import rbflow

HEAVY = {"torch", "sklearn", "mlflow", "matplotlib", "timm", "torchvision", "pandas", "dvc"}


@pytest.mark.parametrize(
    ("stage", "needed"),
    [
        ("fetch", {"pandas", "sklearn"}),  # For the built-in table.
        ("prepare", {"pandas"}),
        ("embed", set()),
        ("cluster", {"torch"}),
        ("train", {"torch", "pandas"}),
        ("baselines", {"sklearn", "pandas"}),  # scikit-learn imports pandas.
        ("evaluate", {"torch", "pandas", "sklearn"}),
    ],
)
def test_a_stage_imports_only_what_it_uses(iris, monkeypatch, stage, needed):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = set(re.findall(r"\| +(\w+)$", iris.command("rbflow", stage), re.MULTILINE))
    assert "rbflow" in imported
    assert imported & HEAVY <= needed


def test_two_processes_give_the_model_of_one(iris, tmp_path, monkeypatch):
    rows = load_iris(as_frame=True).data
    iris.set(train={"epochs": "auto"}).run("train")
    alone = rbflow.load(iris.workspace.model).predict_proba(rows)
    iris.set(compute={"processes": 2})
    # As on Windows, whose PyTorch has no libuv for a TCP store.
    (tmp_path / "sitecustomize.py").write_text(
        "import torch.distributed as dist\n"
        "def refuse(*args, **options): raise RuntimeError('built without libuv')\n"
        "dist.TCPStore.__init__ = refuse\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    assert iris.command("rbflow", "cluster").count("Placed") == 1
    assert iris.command("rbflow", "train").count("Saved") == 1
    shared = rbflow.load(iris.workspace.model).predict_proba(rows)
    np.testing.assert_allclose(shared, alone, atol=1e-3)


def test_a_dead_worker_fails_the_stage_and_only_one_worker_logs(image_project):
    """The one that dies is the one that logs, so it cannot end its own run."""
    project = image_project.set(finetune={"epochs": 10_000}).run_through("cluster")
    training = project.set(compute={"processes": 2}).start("rbflow", "train")
    while not list(project.path.glob(".rbflow/checkpoints/[!.]*.pt")):
        assert training.poll() is None, training.stdout.read()
        time.sleep(0.05)
    workers = psutil.Process(training.pid).children()
    next(worker for worker in workers if worker.environ().get("RANK") == "0").kill()
    output = training.communicate(timeout=120)[0]
    assert training.returncode == 1
    assert re.search(r"error: Worker \d of train ended", output)
    assert not psutil.wait_procs(workers, timeout=10)[1]
    assert not project.workspace.model.exists()
    [run] = project.runs()
    assert run.info.status == "KILLED"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("stage", ["prepare", "cluster", "train", "evaluate"])
def test_a_full_disk_ends_in_one_line_and_spoils_nothing(iris, stage):
    import resource

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    before = iris.files("data", "models", "reports")
    output = iris.command("rbflow", stage, fails=True, preexec_fn=fill_disk)
    assert output.splitlines()[-1].startswith("error: ")
    assert "Traceback" not in output
    assert iris.files("data", "models", "reports") == before
