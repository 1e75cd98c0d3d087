"""A saved model as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`."""

import shutil
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.models import Model as LoggedModel

from rbflow import storage
from rbflow.atomic import atomic_folder
from rbflow.model.fitted import Model
from rbflow.pipeline.mlflow import mlflow_settings
from rbflow.pipeline.mlflow.serving import signature_of
from rbflow.pipeline.mlflow.wheel import write_requirements

_PARTS = "MLmodel conda.yaml constraints.txt data python_env.yaml requirements.txt wheels"


def log_model(model_folder: str | Path, run_id: str | None = None, name: str = "model") -> str:
    """Log a saved model to the run (by default the active one), and return the model's URI."""
    flavor = sys.modules[__name__]
    return LoggedModel.log(None, flavor, name=name, run_id=run_id, saved=model_folder).model_uri


def export_model(model: Model, folder: Path) -> None:
    """Write an MLflow model that belongs to no run, in place of nothing or of another."""
    exported = [path.name for path in (folder / "data").glob("*")] == ["model"]
    storage.check_replaceable(folder, _PARTS.split() if exported else ())
    with atomic_folder(folder) as scratch, TemporaryDirectory() as other:
        storage.save_model(model, saved := Path(other) / "model")
        save_model(str(scratch), saved)


def save_model(path: str, saved: str | Path, **options: Any) -> None:
    """MLflow calls this. The model gets rbflow as a wheel, which its requirements name.

    `code_paths` would instead run the model's copy on loading, in place of the installed rbflow.
    """
    with (
        TemporaryDirectory() as scratch,
        # In a uv project, MLflow would add that project's lock file, and restore from it alone.
        mlflow_settings(MLFLOW_UV_AUTO_DETECT="false"),
        warnings.catch_warnings(),
    ):
        # An input example would be a training row, which the model may have been told to omit.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            path,
            loader_module="rbflow.pipeline.pyfunc",
            data_path=str(saved),
            signature=signature_of(storage.load_model(saved, device="cpu")),
            pip_requirements=write_requirements(Path(scratch)),
            **options,
        )
        shutil.copytree(Path(scratch) / "wheels", Path(path) / "wheels")
