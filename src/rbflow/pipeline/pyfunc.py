"""A saved model as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`.

Logged models name this module as their loader, so it cannot move.
"""

import base64
import io
import json
import warnings
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model as LoggedModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    from PIL.Image import Image

    from rbflow.model.fitted import Model

# MLflow's parameters cannot be null, so each has a value that stands for "not given".
PARAMETERS: dict[str, tuple[str, Any]] = {
    "probabilities": ("boolean", False),
    "min_confidence": ("double", 0.0),
    "abstain_on_novel": ("boolean", False),
    "threshold": ("double", -1.0),
    "positive": ("string", ""),
    "coverage": ("double", -1.0),
    "per_class": ("boolean", False),
}
# For each task: the columns of the answer, before novelty and is_novel, and its parameters.
_SIGNATURES = {
    "classification": ({"label": "string", "confidence": "double"}, list(PARAMETERS)),
    "regression": ({"prediction": "double"}, ["abstain_on_novel", "coverage"]),
}


class ServedModel:
    """Turns the shapes in which MLflow delivers a request into the model's raw inputs."""

    def __init__(self, model: "Model") -> None:
        self.model = model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        given = {key: value for key, value in (params or {}).items() if value != PARAMETERS[key][1]}
        try:
            inputs = {"table": _rows, "image": _images}[self.model.encoder.kind](data)
            decisions = self.model.decide(inputs, **given)
        except RBFlowError as error:
            # The server hides the message of any other exception behind a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # JSON has no NaN, so an abstention is None.
        blank = [name for name in decisions if name == "label" or decisions[name].hasnans]
        cells = {n: decisions[n].astype(object).where(decisions[n].notna(), None) for n in blank}
        return decisions.assign(**cells)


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
    answer, parameters = _SIGNATURES[stored.get("task", "classification")]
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


def _rows(data: Any) -> Any:
    """A frame from columns, records or one record; anything else as it came."""
    if isinstance(data, dict):
        columns = {name: np.atleast_1d(cells).tolist() for name, cells in data.items()}
        if len({len(cells) for cells in columns.values()}) > 1:
            raise RBFlowError("The request's columns differ in length. Send null where missing.")
        return pd.DataFrame(columns)
    if isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
        return pd.DataFrame(
            [{name: np.asarray(cell).tolist() for name, cell in row.items()} for row in data]
        )
    return data


def _images(data: Any) -> list["Image"]:
    data = _rows(data)
    if isinstance(data, pd.DataFrame):
        if "image" not in data and data.shape[1] != 1:
            raise RBFlowError("This model reads images. Send them as base64 in a column 'image'.")
        data = data["image"] if "image" in data else data.iloc[:, 0]
    if isinstance(data, np.ndarray) and data.ndim == 0:
        data = data.item()
    items = data if isinstance(data, list | tuple | np.ndarray | pd.Series) else [data]
    return [_image(item, number) for number, item in enumerate(items, 1)]


def _image(item: Any, number: int) -> "Image":
    """Text is always base64 and never a path: a request must not reach the server's files."""
    from PIL.Image import Image

    from rbflow.data.images.decoding import open_image

    fault = f"Input {number} is not an image. Send an image file's bytes as base64, not its path."
    if not isinstance(item, str | bytes | np.ndarray | Image):
        raise RBFlowError(fault)
    try:
        if isinstance(item, str):
            item = base64.b64decode(item)
        return open_image(io.BytesIO(item) if isinstance(item, bytes) else item)
    except ValueError as error:
        raise RBFlowError(f"{fault} ({error})") from None
