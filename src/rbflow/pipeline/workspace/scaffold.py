"""`rbflow init`: a git and DVC workspace, from the templates beside this file.

The templates have other names than their copies, or DVC would take them for a second pipeline.
"""

import getpass
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from rbflow.errors import RBFlowError, suggestion
from rbflow.pipeline.stages.fetch import check_exists
from rbflow.pipeline.workspace import NAMED_SOURCES, Workspace
from rbflow.pipeline.workspace.params import load_params
from rbflow.pipeline.workspace.params_file import mend_for_dvc, with_changes

TEMPLATES = {
    "dvc.yaml": "stages.yaml",
    "params.yaml": "defaults.yaml",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
    ".dvcignore": "dvcignore",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
}


def template(name: str) -> str:
    return (files(__package__) / "templates" / TEMPLATES[name]).read_text(encoding="utf-8")


def create_workspace(folder: Path, source: str | None = None, target: str | None = None) -> None:
    """Add the workspace's files to `folder` and commit them, as DVC's experiments need a commit.

    A folder that `rbflow fit` wrote keeps its params.yaml.
    """
    if shutil.which("git") is None:
        raise RBFlowError("A workspace needs git, which is not on the PATH. Install it.")
    workspace = Workspace(folder, folder)
    given = source_settings(folder, source, target)
    fitted = workspace.params_file.exists() and workspace.record("fit").choices
    kept = fitted and all(load_params(workspace.params_file).flat()[k] == given[k] for k in given)
    for name in ("dvc.yaml",) if kept else ("dvc.yaml", "params.yaml"):
        if (folder / name).exists():
            raise RBFlowError(
                f"{folder / name} exists, and init overwrites nothing. Choose another folder, or "
                "set data.source in the params.yaml that is there."
            )
    if source and not source.startswith(NAMED_SOURCES) and Path(source).expanduser().is_dir():
        _check_class_folders(Path(source).expanduser())
    contents = {name: template(name) for name in TEMPLATES}
    if (folder / ".git").exists() or (folder / ".gitattributes").exists():
        # The user's own files keep their line ends. Git tracks no outputs but these.
        contents["reports/.gitattributes"] = contents.pop(".gitattributes")
    contents = {name: text for name, text in contents.items() if not (folder / name).exists()}
    contents |= {} if kept else {"params.yaml": params_text(given)}
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    mend_for_dvc(workspace)

    if not (folder / ".git").exists():
        _git(folder, "init")
    if ".gitignore" not in contents:
        exclude = folder / _git(folder, "rev-parse", "--git-path", "info/exclude")
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("a", encoding="utf-8") as file:
            file.write(f"\n{template('.gitignore')}")
    user = getpass.getuser()
    for key, value in (("user.name", user), ("user.email", f"{user}@localhost")):
        if not _git(folder, "config", "--default=", "--get", key):
            _git(folder, "config", key, value)
            print(f"git had no {key}, so it is {value} in this workspace.")
    _git(folder, "add", "--force", "--", "params.yaml", *contents)
    _git(folder, "commit", "--message=Start an rbflow workspace", "--", "params.yaml", *contents)
    if not str(folder.resolve()).isascii():
        print(
            "DVC's `exp run --queue` and `--temp` need a cache path in ASCII letters. To use them "
            "here, first run: dvc cache dir --local SUCH_A_FOLDER"
        )


def source_settings(folder: Path, source: str | None, target: str | None) -> dict[str, str]:
    """The keys of params.yaml for whichever of the two a command was given."""
    given = {} if source is None else {"data.source": as_seen_from(folder, source, "the data")}
    if source and target is not None:
        _check_target(Path(source).expanduser(), target)
    return given if target is None else given | {"data.target": target}


def as_seen_from(folder: Path, source: str, name: str) -> str:
    """A path inside the workspace moves with it. Any other is absolute."""
    if source.startswith(NAMED_SOURCES):
        return source
    path, folder = Path(source).expanduser(), folder.resolve()
    check_exists(path, name)
    # A link to a file keeps its name, which tells the format, and the files that lie beside it.
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if path.is_dir() and folder.is_relative_to(path):
        raise RBFlowError(
            f"The workspace would lie inside {path}, and its folders would be taken for classes. "
            "Choose a folder outside it."
        )
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _check_class_folders(data: Path) -> None:
    from rbflow.data.images.decoding import find_images, is_hidden

    parts = (part for part in data.iterdir() if part.is_dir() and not is_hidden(part.name))
    if not any(map(find_images, parts)):
        raise RBFlowError(
            f"{data} has no class folders with images. Lay it out as CLASS/image.jpg, or give a "
            "table in --data."
        )


def _check_target(path: Path, target: str) -> None:
    """Catch a typo. Any other fault may need a setting in params.yaml, so `prepare` reports it."""
    from rbflow.data.options import ReadOptions
    from rbflow.data.tables.formats import open_table
    from rbflow.data.tables.names import locate

    header: list[str] = []
    with suppress(RBFlowError), open_table(path, ReadOptions(), [target]) as table:
        header = table.names if len(table.names) > 1 else []
    if not locate([target], header) and (hint := suggestion(target, header)):
        raise RBFlowError(f"{path.name} has no column {target!r}.{hint} Correct --target.")


def params_text(changes: Mapping[str, Any]) -> str:
    """The template with its comments, and new values for keys such as "train.kernel"."""
    return with_changes(template("params.yaml"), changes)


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise RBFlowError(f"`git {arguments[0]}` failed in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()
