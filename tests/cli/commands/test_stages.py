import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from rbflow.cli import app
from rbflow.pipeline import STAGES


def rbflow(*arguments, cwd=None, options=()):
    command = [sys.executable, *options, "-m", "rbflow", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_help_imports_no_heavy_package():
    done = rbflow("--help", options=["-X", "importtime"])
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "sklearn", "mlflow", "dvc", "matplotlib"}


@pytest.mark.parametrize("stage", STAGES)
def test_the_help_of_a_stage_says_what_it_writes(stage):
    assert "Writes" in CliRunner().invoke(app, [stage, "--help"]).output


def test_an_error_is_one_line_and_a_failing_exit(tmp_path):
    (tmp_path / "params.yaml").write_text("train: {kernal: linear}\n")
    done = rbflow("train", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == (
        "error: params.yaml: There is no parameter 'train.kernal'. Did you mean 'kernel'?\n"
    )


def test_outside_a_workspace_a_stage_points_to_init(tmp_path):
    assert "rbflow init" in rbflow("fetch", cwd=tmp_path).stderr


def test_ui_points_to_the_server_if_there_is_one(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://ada:hunter2@127.0.0.1:5000/")
    assert CliRunner().invoke(app, ["ui"]).output.endswith("http://127.0.0.1:5000\n")
