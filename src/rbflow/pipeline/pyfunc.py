"""The loader that logged MLflow models name, which is why this module cannot move."""

from rbflow.pipeline.mlflow.flavor import export_model, log_model
from rbflow.pipeline.mlflow.serving import ServedModel
from rbflow.storage import load_model

__all__ = ["export_model", "log_model"]


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_model(path))
