import shutil
from importlib.resources import files

import pytest

from rbflow.nn.vision import backbones
from rbflow.pipeline import STAGES
from rbflow.pipeline.workspace import params
from rbflow.pipeline.workspace.stamps import code_hash


@pytest.mark.parametrize(
    ("edited", "stale", "fresh"),
    [
        ("comparison/baselines.py", {"baselines"}, {"prepare", "embed", "cluster", "train"}),
        ("nn/kmeans.py", {"cluster"}, {"prepare"}),
        ("data/audit.py", {"prepare"}, {"cluster"}),
        ("views/report/templates/report.html", {"report"}, set(STAGES[1:-1])),
        ("inspection/explanations.py", {"report"}, set(STAGES[1:-1])),
        ("inspection/display/wording.py", {"report"}, set(STAGES[1:-1])),
        ("training/recipes/solved.py", {"train"}, {"prepare", "embed", "cluster"}),
        ("cli/commands/models.py", set(), set(STAGES[1:])),
    ],
)
def test_an_upgrade_makes_the_stages_stale_that_use_the_changed_file(
    tmp_path, edited, stale, fresh
):
    package = shutil.copytree(files("rbflow"), tmp_path / "rbflow")
    before = {stage: code_hash(f"rbflow.pipeline.stages.{stage}", package) for stage in STAGES[1:]}
    with (package / edited).open("a") as file:
        file.write("\n# changed\n")
    changed = {
        s for s, old in before.items() if code_hash(f"rbflow.pipeline.stages.{s}", package) != old
    }
    assert stale <= changed
    assert not fresh & changed


def restamped(project):
    before = project.files("data/stages/stamps")
    after = project.run("fetch").files("data/stages/stamps")
    return {file.stem for file in after if after[file] != before[file]}


def test_class_weights_reach_the_baselines_and_the_kernel_does_not(new_project):
    project = new_project().run("fetch")
    assert "baselines" not in restamped(project.set(train={"kernel": "linear"}))
    assert "baselines" in restamped(project.set(train={"class_weight": "balanced"}))
    assert "baselines" in restamped(project.set(train={"costs": {"setosa": 2}}))


@pytest.mark.parametrize(
    ("key", "changed"),
    [("weights", "cnn.safetensors"), ("backbone", "cnn.safetensors"), ("backbone", "config.json")],
)
def test_a_changed_weights_file_makes_embed_stale(new_project, key, changed):
    project = new_project().set(embed={key: "cnn.safetensors"})
    (project.path / "cnn.safetensors").write_bytes(b"one")
    project.run("fetch")
    (project.path / changed).write_bytes(b"two")
    assert "embed" in restamped(project)
    located = project.params.located_embed(project.workspace.locate)
    assert getattr(located, key) == str(project.path / "cnn.safetensors")


def test_the_pipeline_knows_a_weights_file_as_the_backbones_do():
    assert params.WEIGHT_SUFFIXES == backbones.WEIGHT_SUFFIXES


def test_another_mlflow_store_makes_only_report_stale(new_project, monkeypatch):
    project = new_project().run("fetch")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{(project.path / 'team.db').as_posix()}")
    assert restamped(project) == {"report"}
