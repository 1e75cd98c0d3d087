"""A saved model as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`.

Logged models name this module as their loader, so it cannot move.
"""

import json
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import mlflow.pyfunc
from mlflow.models import Model as LoggedModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from rbflow.atomic import atomic_folder
from rbflow.pipeline.mlflow.serving import PARAMETERS, SIGNATURES, ServedModel
from rbflow.pipeline.mlflow.wheel import pinned_dependencies, write_wheel

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

_PARTS = ("MLmodel", "conda.yaml", "data", "python_env.yaml", "requirements.txt", "wheels")


def _load_pyfunc(path: str) -> ServedModel:
    from rbflow.storage import load_model

    return ServedModel(load_model(path))


def log_model(model_folder: str | Path, run_id: str | None = None, name: str = "model") -> str:
    """Log a saved model to the run (by default the active one), and return the model's URI."""
    with _without_example():
        logged = LoggedModel.log(
            None, sys.modules[__name__], name=name, run_id=run_id, **_description(model_folder)
        )
    return logged.model_uri


def export_model(model: "Model", folder: Path) -> None:
    """Write an MLflow model that belongs to no run, in place of nothing or of another."""
    from rbflow import storage

    exported = [path.name for path in (folder / "data").glob("*")] == ["model"]
    storage.check_replaceable(folder, _PARTS if exported else ())
    with atomic_folder(folder) as scratch, TemporaryDirectory() as other, _without_example():
        storage.save_model(model, saved := Path(other) / "model")
        save_model(str(scratch), **_description(saved))


def save_model(path: str, **description: Any) -> None:
    """MLflow calls this. The model gets rbflow as a wheel, which its requirements name.

    `code_paths` would instead run the model's copy on loading, in place of the installed rbflow.
    """
    # In a uv project, MLflow would add that project's lock file, and restore from it alone.
    with TemporaryDirectory() as folder, patch.dict(os.environ, MLFLOW_UV_AUTO_DETECT="false"):
        wheel = write_wheel(Path(folder))
        requirements = [f"wheels/{wheel.name}", *pinned_dependencies()]
        mlflow.pyfunc.save_model(path, pip_requirements=requirements, **description)
        (Path(path) / "wheels").mkdir()
        shutil.copy(wheel, Path(path) / "wheels")


@contextmanager
def _without_example() -> Iterator[None]:
    """An input example would be a training row, which the model may have been told to omit."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        yield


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
    }
