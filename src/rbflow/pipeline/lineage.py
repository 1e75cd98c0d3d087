"""Which all-rows model belongs to which tested model.

Two models belong together if the pipeline made them from the same origin: the same data, edits,
settings and code. The cache notes each model's origin under its digest, so a model that was edited
or replaced since has none.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from rbflow.findings import report
from rbflow.pipeline.workspace import Workspace, model_digest, read_json, write_json
from rbflow.pipeline.workspace.params import Params

FITTING = "prepare", "embed", "cluster", "train"
_NOT_FITTED_BY = ("experiment", "baselines.", "cross_validation.", "report.")


def origin(workspace: Workspace, params: Params) -> str:
    """Of any model that is fitted on what `fetch` last found."""
    settings = {k: v for k, v in params.flat().items() if not k.startswith(_NOT_FITTED_BY)}
    stamps = [read_json(workspace.output_of("stamps") / f"{name}.json") for name in FITTING]
    parts = workspace.sources, workspace.edits().digest, settings, stamps
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def note_origin(workspace: Workspace, model: Path, found: str) -> None:
    write_json(_note(workspace, model), found)


def origin_of(workspace: Workspace, model: Path) -> str | None:
    with suppress(OSError, ValueError):
        return read_json(_note(workspace, model))
    return None


def has_all_rows_model(workspace: Workspace) -> bool:
    """Whether models/final is the all-rows version of models/rbf, as both now stand."""
    tested = origin_of(workspace, workspace.model)
    return tested is not None and tested == origin_of(workspace, workspace.final)


def check_all_rows_model(workspace: Workspace) -> None:
    """DVC does not track models/final, so a checkout may leave that of other settings."""
    origins = {origin_of(workspace, model) for model in (workspace.model, workspace.final)}
    if len(origins) == 2 and None not in origins:
        report(
            "models/final was fitted on other data or settings than models/rbf. To fit it again, "
            "run `rbflow refit`."
        )


def _note(workspace: Workspace, model: Path) -> Path:
    return workspace.cache / "origins" / f"{model_digest(model)}.json"
