import subprocess
from pathlib import Path

import pytest

from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace.params import load_params
from rbflow.pipeline.workspace.scaffold import TEMPLATES, create_workspace, template

CHECKOUT = Path(__file__).parents[3]


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, encoding="utf-8").strip()


@pytest.mark.parametrize("name", ["dvc.yaml", ".gitignore", ".dvcignore", ".dvc/.gitignore"])
def test_the_checkout_is_a_workspace_from_the_same_templates(name):
    assert template(name) in (CHECKOUT / name).read_text("utf-8")


def test_a_workspace_is_committed_even_where_git_knows_nobody(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "absent"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    create_workspace(tmp_path / "a b" / "顧客", "builtin:wine")
    assert set(git(tmp_path / "a b" / "顧客", "ls-files").splitlines()) == set(TEMPLATES)
    assert git(tmp_path / "a b" / "顧客", "status", "--porcelain") == ""
    assert git(tmp_path / "a b" / "顧客", "config", "user.email").endswith("@localhost")


@pytest.mark.parametrize("target", ["Churn", "null", "01", "1e3", "a: b # c", "größe 'x'"])
def test_any_column_name_survives_params_yaml(tmp_path, target):
    (tmp_path / "my #1.csv").touch()
    create_workspace(tmp_path / "w", str(tmp_path / "my #1.csv"), target)
    data = load_params(tmp_path / "w" / "params.yaml").data
    assert (Path(data.source), data.target) == (tmp_path / "my #1.csv", target)
    assert "# k-means within each class" in (tmp_path / "w" / "params.yaml").read_text("utf-8")


def test_init_in_a_repository_leaves_its_files_and_staged_work_alone(tmp_path, monkeypatch):
    git(tmp_path, "init", "--quiet")
    (tmp_path / ".gitignore").write_text("mine\n")
    (tmp_path / "rows.csv").write_text("a,b\n")
    git(tmp_path, "add", "rows.csv")
    monkeypatch.chdir(tmp_path)
    create_workspace(Path(), "rows.csv")
    assert (tmp_path / ".gitignore").read_text() == "mine\n"
    assert git(tmp_path, "diff", "--cached", "--name-only") == "rows.csv"
    assert git(tmp_path, "check-ignore", "mlflow.db") == "mlflow.db"
    assert load_params(tmp_path / "params.yaml").data.source == "rows.csv"


def test_a_second_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("seed: 7\n")
    with pytest.raises(RBFlowError, match="overwrites nothing"):
        create_workspace(tmp_path, "builtin:iris")
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]
    assert (tmp_path / "params.yaml").read_text() == "seed: 7\n"


def test_missing_data_makes_no_workspace(tmp_path):
    (tmp_path / "customers.csv").touch()
    with pytest.raises(RBFlowError, match=r"Did you mean 'customers\.csv'"):
        create_workspace(tmp_path / "w", str(tmp_path / "costumers.csv"))
    assert not (tmp_path / "w").exists()


def test_a_workspace_cannot_lie_among_the_images(tmp_path):
    with pytest.raises(RBFlowError, match="taken for classes"):
        create_workspace(tmp_path / "w", str(tmp_path))


def test_a_mistyped_target_makes_no_workspace(tmp_path):
    (tmp_path / "birds.csv").write_text("mass,species\n1,a\n2,b\n")
    with pytest.raises(RBFlowError, match="Did you mean 'species'"):
        create_workspace(tmp_path / "new", str(tmp_path / "birds.csv"), "specie")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("file", ["a.jpg", ".trash/a.jpg", "cat/notes.txt"])
def test_a_folder_without_labelled_images_makes_no_workspace(tmp_path, file):
    (tmp_path / "images" / file).parent.mkdir(parents=True)
    (tmp_path / "images" / file).touch()
    with pytest.raises(RBFlowError, match="no class folders"):
        create_workspace(tmp_path / "w", str(tmp_path / "images"))
    assert not (tmp_path / "w").exists()

    (tmp_path / "images" / "train" / "cat").mkdir(parents=True)
    (tmp_path / "images" / "train" / "cat" / "a.JPG").touch()
    create_workspace(tmp_path / "w", str(tmp_path / "images"))


def test_a_link_to_a_file_keeps_the_name_that_tells_its_format(tmp_path):
    (tmp_path / "3f2a").touch()
    (tmp_path / "rows.parquet").symlink_to("3f2a")
    create_workspace(tmp_path, str(tmp_path / "rows.parquet"))
    assert load_params(tmp_path / "params.yaml").data.source == "rows.parquet"


@pytest.mark.parametrize("own_repository", [False, True])
def test_git_on_windows_changes_no_file_that_dvc_hashes(tmp_path, own_repository):
    (folder := tmp_path / "w" / "reports").mkdir(parents=True)
    if own_repository:
        git(folder.parent, "init", "--quiet")
    create_workspace(folder.parent)
    for name in "rows.csv", "reports/metrics.json":
        (folder.parent / name).write_bytes(b"1\n2\n")
    git(folder.parent, "add", ".")
    git(folder.parent, "commit", "--message=Results")
    git(tmp_path, "clone", "--quiet", "--config=core.autocrlf=true", "w", "clone")
    assert (tmp_path / "clone/reports/metrics.json").read_bytes() == b"1\n2\n"
    assert (b"\r" in (tmp_path / "clone/rows.csv").read_bytes()) == own_repository
