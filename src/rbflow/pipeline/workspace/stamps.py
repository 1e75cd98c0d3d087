"""Stamps: how DVC sees the inputs that dvc.yaml cannot name.

rbflow is installed outside the workspace, so a stage cannot list its code as a dependency.
`fetch` always runs, and writes a hash of the code that each stage imports. An upgrade or an edit
then makes just those stages stale.
"""

import hashlib
import os
import re
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from rbflow.pipeline import STAGES
from rbflow.pipeline.workspace import Workspace, write_json
from rbflow.pipeline.workspace.params import Params

# More that dvc.yaml cannot name: a file that may not exist, a key that may be left out, and the
# MLflow server, which has yet to get the run when it is a new one.
BORROWED = {
    "prepare": ["task", "train.exposure", "train.monotonic_cst"],
    "train": ["report.class_of_interest"],
    "embed": ["weights", "high_rate"],
    "baselines": [
        *("train.class_weight", "train.costs", "compute.device"),
        *("train.loss", "train.quantile", "train.tweedie_power"),
    ],
    "report": ["server"],
}

_IMPORT = re.compile(r"^ *from (rbflow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def write_stamps(folder: Path, params: Params, weights_hash: str | None) -> None:
    # Without the user and password, which differ within a team.
    server = os.environ.get("MLFLOW_TRACKING_URI", "").rpartition("@")[2].split("://")[-1]
    server_hash = hashlib.sha256(server.rstrip("/").encode()).hexdigest()
    values = params.flat() | {
        "task": params.task,
        "weights": weights_hash,
        "high_rate": params.finetune.high_rate,
        "server": server_hash,
    }
    package = files("rbflow")
    for stage in STAGES[1:]:
        code = code_hash(f"rbflow.pipeline.stages.{stage}", package)
        borrowed = {key: values[key] for key in BORROWED.get(stage, [])}
        write_json(folder / f"{stage}.json", {"code": code, **borrowed})


def stamp_edits(workspace: Workspace) -> None:
    """Among the outputs of `fetch`, on which `prepare` depends in every release's dvc.yaml."""
    if digest := workspace.edits().digest:
        write_json(workspace.output_of("fetch") / "edits.json", digest)


def code_hash(module: str, package: Traversable) -> str:
    sources = imported_sources(module, package)
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


def imported_sources(module: str, package: Traversable) -> dict[str, str]:
    """The text of `module`, of every rbflow module that it can import, and of their templates."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name in sources or (path := _source_file(name, package)) is None:
            continue
        sources[name] = text = path.read_text(encoding="utf-8")
        for parent, names in _IMPORT.findall(text):
            # The top package only names the estimators, and imports them on demand.
            if name != "rbflow":
                waiting += [parent, *(f"{parent}.{word}" for word in re.findall(r"\w+", names))]
    if any(name.startswith("rbflow.views.report.") for name in sources):
        templates = (package / "views" / "report" / "templates").iterdir()
        sources |= {f"report/{file.name}": file.read_text(encoding="utf-8") for file in templates}
    return sources


def _source_file(module: str, package: Traversable) -> Traversable | None:
    stem = "/".join(module.split(".")[1:])
    options = [f"{stem}.py", f"{stem}/__init__.py"] if stem else ["__init__.py"]
    return next((package / option for option in options if (package / option).is_file()), None)
