"""The ids of the rows that a report names, in a script that stays on this computer.

The page, which DVC and MLflow get, holds row numbers. Opened from its workspace, it loads the
script and shows the ids in their place.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from rbflow.atomic import atomic_file
from rbflow.data.tables.cells import as_text
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.identities import id_column_of, id_title, possible_ids
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import read_tables
from rbflow.pipeline.stages.fetch import file_hash
from rbflow.pipeline.workspace import Workspace, model_digest
from rbflow.pipeline.workspace.params import Params


def ids_address(workspace: Workspace, params: Params, model: Model) -> str:
    """From the page to its script, or '' if the table can have no ids.

    The name follows the data and the model, so a page never gets the ids of other rows.
    """
    if not (model.encoder.groups and model.has_examples):
        return ""
    if not possible_ids(model, list(table_encoder(model, "Ids").input_names)):
        return ""
    parts = workspace.sources, vars(params.data), model_digest(workspace.model)
    name = hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
    return f"../{workspace.cache.name}/ids/{name[:24]}.js"


def write_ids(
    workspace: Workspace, params: Params, model: Model, address: str, rows: Iterable[str]
) -> None:
    """`rows` are as the page marks them, such as "test 12". The report does without their ids if
    the data has changed, or if they cannot be written."""
    file = Path(os.path.normpath(workspace.root / "reports" / address))
    with suppress(RBFlowError, OSError), collected():
        if _has_changed(workspace):
            return
        train, test, _ = read_tables(workspace, params)
        ids = {"train": _ids(model, train), "test": _ids(model, test)}
        found = {}
        for row in rows:
            part, number = row.split()
            if own := as_text(ids[part].get(int(number), "")):
                found[row] = id_title(str(ids[part].name), own)
        # A folder of `rbflow fit` has no .gitignore, and may lie in any repository.
        texts = {file.with_name(".gitignore"): "*\n", file: f"showIds({json.dumps(found)});\n"}
        for path, text in texts.items():
            with atomic_file(path) as scratch:
                scratch.write_text(text, "ascii")


def _has_changed(workspace: Workspace) -> bool:
    files = (source for source in workspace.sources.values() if "target" not in source)
    return any(file_hash(workspace.locate(one["name"])) != one["sha256"] for one in files)


def _ids(model: Model, table: pd.DataFrame) -> pd.Series:
    column = id_column_of(model, table)
    return pd.Series(dtype=object) if column is None else table[column].astype(object)
