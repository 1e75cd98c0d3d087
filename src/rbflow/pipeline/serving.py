"""From a request, in any of the shapes in which MLflow delivers it, to a model's answer."""

import base64
import io
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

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
SIGNATURES = {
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
