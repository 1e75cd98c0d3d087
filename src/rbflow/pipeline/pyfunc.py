"""A saved model as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`.

Logged models name this module as their loader, so it cannot move.
"""

import json
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import Model as LoggedModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from rbflow.pipeline.serving import PARAMETERS, SIGNATURES, ServedModel


def _load_pyfunc(path: str) -> ServedModel:
    from rbflow.storage import load_model

    return ServedModel(load_model(path))


def log_model(model_folder: str | Path, run_id: str | None = None, name: str = "model") -> str:
    """Log a saved model to the run (by default the active one), and return the model's URI."""
    with warnings.catch_warnings():
        # An input example would be a training row, which the model may have been told to omit.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        logged = LoggedModel.log(
            None, mlflow.pyfunc, name=name, run_id=run_id, **_description(model_folder)
        )
    return logged.model_uri


def _description(model_folder: str | Path) -> dict[str, Any]:
    # No input schema: MLflow would enforce it, and refuse missing values among integers.
    stored = json.loads((Path(model_folder) / "model.json").read_bytes())
    answer, parameters = SIGNATURES[stored.get("task", "classification")]
    outputs = {**answer, "novelty": "double", "is_novel": "boolean"}
    signature = ModelSignature(
        outputs=Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        params=ParamSchema([ParamSpec(name, *PARAMETERS[name]) for name in parameters]),
    )
    return {
        "loader_module": __name__,
        "data_path": str(model_folder),
        "signature": signature,
        "pip_requirements": [_requirement()],
    }


def _requirement() -> str:
    """rbflow from where it was installed (PEP 610), and not a namesake on some package index."""
    package = metadata.distribution("rbflow")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        vcs = origin["vcs_info"]
        return f"rbflow @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"rbflow @ {origin['url']}" if origin else f"rbflow=={package.version}"
