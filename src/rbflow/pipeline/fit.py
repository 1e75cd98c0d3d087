"""`rbflow fit`: every stage in one process, with no git and no DVC."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError

from rbflow.atomic import atomic_file
from rbflow.errors import RBFlowError, check_flags
from rbflow.pipeline import STAGES
from rbflow.pipeline.runner import run_stage
from rbflow.pipeline.workspace import Edits, Record, Workspace
from rbflow.pipeline.workspace.params import parse_params, read_yaml
from rbflow.pipeline.workspace.scaffold import as_seen_from, params_text, source_settings
from rbflow.storage import is_edited

_REPORTS = ("index.html", "metrics.json", "summary.json", "figures", "plots")


def fit_in_folder(
    folder: Path, source: str, target: str | None, changes: Sequence[str], force: bool = False
) -> None:
    """`changes` are KEY=VALUE. They go into a params.yaml, so that `rbflow init` can take over."""
    workspace = Workspace(folder.resolve(), folder.resolve())
    check_flags(force=force)
    _check_replaceable(workspace, force)
    given = dict(_parsed(change, folder) for change in changes)
    sections: dict[str, Any] = {}
    for key, value in (given := given | source_settings(folder, source, target)).items():
        section, dot, name = key.partition(".")
        sections[section] = {**sections.get(section, {}), name: value} if dot else value
    if (params := parse_params(sections)).compute.processes > 1:
        raise RBFlowError(
            "`rbflow fit` runs in one process. For several, make a workspace with `rbflow init`."
        )
    if force:  # The edits are dropped, and `train` may replace the model as it stands.
        workspace.save_edits(Edits())
    for stage in STAGES:
        run_stage(stage, workspace, params)
        if stage == "train":  # Until now, the folder's model was that of an earlier fit.
            text = params_text(given).encode()
            with atomic_file(workspace.params_file) as scratch:
                scratch.write_bytes(text)
            workspace.save_record("fit", Record(choices={"params": _digest(text)}))
            workspace.edits_file.unlink(missing_ok=True)


def _parsed(change: str, folder: Path) -> tuple[str, Any]:
    """A value is YAML, unless it is only punctuation, such as a separator."""
    key, equals, text = change.partition("=")
    if not equals or key.count(".") > 1 or key in ("data.source", "data"):
        raise RBFlowError(f"--set takes KEY=VALUE, as in train.kernel=linear; got {change!r}.")
    try:
        plain = text[:1] not in "[{'\"" and not any(map(str.isalnum, text))
        value = text if plain else read_yaml(text)
    except YAMLError:
        raise RBFlowError(f"--set {change} is not valid YAML. Close or quote the value.") from None
    names_file = key in ("embed.weights", "embed.backbone") and Path(text).expanduser().is_file()
    if names_file or (key == "data.test_source" and value is not None):
        value = as_seen_from(folder, text, key)
    return key, value


def _check_replaceable(workspace: Workspace, force: bool) -> None:
    """Only the outputs of an earlier `rbflow fit` are replaced."""
    folder, file = workspace.folder, workspace.params_file
    if folder.is_file():
        raise RBFlowError(f"--out must name a folder, and {folder} is a file.")
    if (folder / "dvc.yaml").exists():
        raise RBFlowError(
            f"{folder} is a DVC workspace. Run `dvc repro` there, or give another folder in --out."
        )
    if force:
        return
    written = workspace.record("fit").choices.get("params")
    if written and file.exists() and _digest(file.read_bytes()) != written:
        raise RBFlowError(
            f"{file} was edited, and `rbflow fit` would replace it. To use it, run `rbflow init` "
            "on that folder, then `dvc repro`. To replace it, add --force."
        )
    if is_edited(workspace.model) or workspace.edits().edits:
        raise RBFlowError(
            f"The model in {folder} was edited, and a new fit would lose the edits. To keep them, "
            "run `rbflow init` on that folder, then `dvc repro`. To drop them, add --force."
        )
    others = (
        file,
        workspace.model,
        workspace.final,
        *(workspace.reports / name for name in _REPORTS),
    )
    for path in filter(Path.exists, () if written else others):
        raise RBFlowError(
            f"{path} exists and would be replaced. Give another folder in --out, or add --force."
        )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
