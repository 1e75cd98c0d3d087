import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import mlflow.artifacts
import pytest

import rbflow
from rbflow.pipeline import pyfunc
from rbflow.pipeline.mlflow.tracking import open_run
from rbflow.pipeline.mlflow.wheel import write_requirements
from rbflow.storage import load_model


def contents(package):
    found = (file for file in package.rglob("*") if "__pycache__" not in file.parts)
    return {file.relative_to(package): file.read_bytes() for file in found if file.is_file()}


def test_pip_installs_the_running_rbflow_from_a_logged_model(iris, tmp_path, monkeypatch):
    pytest.importorskip("pip")
    monkeypatch.chdir(tmp_path)
    for name in "uv.lock", "pyproject.toml":
        Path(name).touch()
    with open_run(iris.workspace, iris.params) as run:
        uri = pyfunc.log_model(iris.workspace.model, run.id)
        model = Path(mlflow.artifacts.download_artifacts(uri, dst_path="model"))
    links, own, *pins, constraints = (model / "requirements.txt").read_text().splitlines()
    assert f"numpy=={metadata.version('numpy')}" in pins
    assert not [pin for pin in pins if "/" in pin or "rbflow" in pin or "==" not in pin]
    assert not (model / "uv.lock").exists()

    # MLflow's Dockerfile runs pip from another folder than the model's.
    (model / "requirements.txt").write_text("\n".join([links, own, constraints]))
    install = ["install", "--no-index", "--no-deps", "--no-compile", f"--target={tmp_path}/site"]
    requirements = ["-r", model / "requirements.txt"]
    subprocess.run([sys.executable, "-m", "pip", *install, *requirements], check=True)
    assert contents(tmp_path / "site" / "rbflow") == contents(Path(rbflow.__file__).parent)
    [installed] = metadata.distributions(path=[os.fspath(tmp_path / "site")])
    assert installed.requires == metadata.requires("rbflow")
    assert installed.entry_points.names == {"rbflow"}


def test_other_code_gets_another_version(tmp_path, monkeypatch):
    (source := tmp_path / "rbflow" / "__init__.py").parent.mkdir()
    monkeypatch.setattr(rbflow, "__file__", str(source))
    names = []
    for number, text in enumerate(["one", "one", "two"]):
        source.write_text(text)
        (folder := tmp_path / str(number)).mkdir()
        write_requirements(folder)
        names.append((folder / "constraints.txt").read_text())
    assert names[0] == names[1] != names[2]


def test_mlflow_writes_a_dockerfile_whose_context_holds_the_wheel(iris, tmp_path):
    pyfunc.export_model(load_model(iris.workspace.model), tmp_path / "served")
    options = ["-m", tmp_path / "served", "-d", tmp_path / "context"]
    iris.command("mlflow", "models", "generate-dockerfile", *options)
    assert "_install_pyfunc_deps" in (tmp_path / "context" / "Dockerfile").read_text()
    [requirements] = (tmp_path / "context").rglob("requirements.txt")
    assert len(list(requirements.parent.glob("wheels/rbflow-*.whl"))) == 1
