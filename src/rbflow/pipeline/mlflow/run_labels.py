"""What tells one MLflow run from another: its name, and its data."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag

from rbflow.pipeline.workspace import NAMED_SOURCES, Workspace
from rbflow.pipeline.workspace.params import Params

_LONGEST = 200  # MLflow's databases hold 250 characters.
_UNNAMED = ("experiment", "data.source", "data.timeout", "data.retries")
_PATHS = ("data.test_source", "embed.backbone", "embed.weights")


def run_name(params: Params, label: str | None = None) -> str:
    """The data, and the settings that are not the defaults, as in "iris.csv, kernel=linear"."""
    defaults = Params().flat()
    uses = Counter(key.rpartition(".")[2] for key in defaults)
    parts = [_short(params.data.source)]
    for key, value in params.flat().items():
        if value != defaults[key] and key not in _UNNAMED:
            name = key.rpartition(".")[2]
            shown = _short(value) if key in _PATHS else _written(value)
            parts.append(f"{name if uses[name] == 1 else key}={shown}")
    text = (f"{label}: " if label else "") + ", ".join(parts)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def dataset_inputs(workspace: Workspace) -> list[DatasetInput]:
    """Each source by its name and hash. No row of it is logged."""
    inputs = []
    for key, found in workspace.sources.items():
        name = found["name"]
        named = name.startswith(NAMED_SOURCES)
        kind, where = ("code", {"tags": {"source": name}}) if named else ("local", {"uri": name})
        dataset = Dataset(_short(name), found["sha256"][:12], kind, json.dumps(where))
        context = InputTag("mlflow.data.context", "training" if key == "source" else "testing")
        inputs.append(DatasetInput(dataset, [context]))
    return inputs


def _short(source: str) -> str:
    return Path(source).name or source


def _written(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(value)}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
