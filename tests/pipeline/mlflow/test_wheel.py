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
from rbflow.pipeline.mlflow.wheel import write_wheel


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
    wheel, *pins = (model / "requirements.txt").read_text().splitlines()
    assert wheel.startswith("wheels/rbflow-")
    assert f"numpy=={metadata.version('numpy')}" in pins
    assert not [pin for pin in pins if "/" in pin or "rbflow" in pin or "==" not in pin]
    assert not (model / "uv.lock").exists()

    install = ["install", "--no-index", "--no-deps", "--no-compile", f"--target={tmp_path}/site"]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], cwd=model, check=True)
    assert contents(tmp_path / "site" / "rbflow") == contents(Path(rbflow.__file__).parent)
    [installed] = metadata.distributions(path=[os.fspath(tmp_path / "site")])
    assert installed.requires == metadata.requires("rbflow")
    assert installed.entry_points.names == {"rbflow"}


def test_other_code_gets_another_name(tmp_path, monkeypatch):
    (source := tmp_path / "rbflow" / "__init__.py").parent.mkdir()
    monkeypatch.setattr(rbflow, "__file__", str(source))
    names = []
    for text in "one", "one", "two":
        source.write_text(text)
        names.append(write_wheel(tmp_path).name)
    assert names[0] == names[1] != names[2]


def test_the_loader_keeps_its_released_names():
    assert {"PARAMETERS", "ServedModel", "_load_pyfunc", "log_model"} <= set(vars(pyfunc))
