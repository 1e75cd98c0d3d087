"""From a request, in any of the shapes in which MLflow delivers it, to a model's answer."""

import base64
import io
import logging
import os
import warnings
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import scoring_server
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.frames import restore_numbers
from rbflow.data.tables.names import locate
from rbflow.errors import RBFlowError, RBFlowWarning
from rbflow.findings import collected
from rbflow.inspection.reasons import ReasonFinder
from rbflow.model.decisions import decide
from rbflow.model.fitted import Model

if TYPE_CHECKING:
    from rbflow.data.images.decoding import Decoded

_LOG = logging.getLogger("rbflow")
_CSV = "rbflow.csv"
# MLflow's parameters cannot be null, so each has a value that stands for "not given".
PARAMETERS: dict[str, tuple[str, Any]] = {
    "probabilities": ("boolean", False),
    "min_confidence": ("double", 0.0),
    "abstain_on_novel": ("boolean", False),
    "threshold": ("double", -1.0),
    "positive": ("string", ""),
    "coverage": ("double", -1.0),
    "per_class": ("boolean", False),
    "margin": ("double", 0.0),
    "reasons": ("long", 0),
    "label": ("string", ""),
}
_LABEL_TYPES = {"integer": "long", "floating": "double", "boolean": "boolean"}


def signature_of(model: Model) -> ModelSignature:
    """It has no inputs: MLflow would enforce them, and refuse missing values among integers."""
    outputs, parameters = {"prediction": "double"}, ["abstain_on_novel", "coverage", "reasons"]
    if model.task.has_classes:
        label = _LABEL_TYPES.get(pd.api.types.infer_dtype(model.classes), "string")
        outputs, parameters = {"label": label, "confidence": "double"}, list(PARAMETERS)
    outputs |= {"novelty": "double", "is_novel": "boolean"}
    return ModelSignature(
        outputs=Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        params=ParamSchema([ParamSpec(name, *PARAMETERS[name]) for name in parameters]),
    )


class ServedModel:
    """Turns the shapes in which MLflow delivers a request into the model's raw inputs."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._finders: dict[str | None, ReasonFinder] = {}
        for finding in model.warnings:
            _LOG.warning("In training: %s", finding)
        self._inputs: Callable[[Any], Any] = _images
        used = []
        if isinstance(model.encoder, TableEncoder):
            self._inputs, used = self._table, model.encoder.used
        self._categories = [column.name for column in used if column.textual]
        self._files = [column.name for column in used if column.names_files]
        if self._categories:
            _keep_csv_text()

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        given = {key: value for key, value in (params or {}).items() if value != PARAMETERS[key][1]}
        try:
            with collected(_tell):
                decisions = self._answers(self._inputs(data), **given)
        except RBFlowError as error:
            # The server hides the message of any other exception behind a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # JSON has no NaN, so an abstention is None.
        blank = [name for name in decisions if decisions[name].hasnans]
        cells = {n: decisions[n].astype(object).where(decisions[n].notna(), None) for n in blank}
        return decisions.infer_objects().assign(**cells)

    def _answers(
        self, X: Any, reasons: int | None = None, label: str | None = None, **rules: Any
    ) -> pd.DataFrame:
        if reasons is None:
            if label is not None:
                raise RBFlowError("label names the class that reasons speak of. Give reasons too.")
            return decide(self.model, X, **rules)
        if label not in self._finders:
            self._finders[label] = ReasonFinder(self.model, label)
        decisions = decide(self.model, encoded := self.model.encode(X), **rules)
        found = self._finders[label].reasons(X, reasons, encoded.features).table
        return pd.concat([decisions.set_axis(found.index), found], axis="columns")

    def _table(self, data: Any) -> Any:
        table = self._with_text(data)
        if not self._files:
            return table
        # Whatever the request's shape, no cell of it may be read as a path.
        assert isinstance(self.model.encoder, TableEncoder)
        table, positions, _ = self.model.encoder.opened(table)
        table = table.copy()
        for name in self._files:
            cells = enumerate(table.iloc[:, positions[name]], 1)
            images = [
                None if _is_empty(c) else _image(c, f"Row {n}, column {name!r},") for n, c in cells
            ]
            table.isetitem(positions[name], pd.array(images, dtype=object))
        return table

    def _with_text(self, data: Any) -> Any:
        if not (self._categories and isinstance(data, pd.DataFrame) and _CSV in data.attrs):
            return _rows(data)
        texts = pd.read_csv(io.StringIO(data.attrs[_CSV]), dtype=str, na_filter=False)
        names = data.columns[list(locate(self._categories, list(data.columns)).values())]
        table = data.assign(**texts[names])
        table.attrs = {}
        return table


def _tell(finding: str) -> None:
    """A server shows a warning only once, and its log should have each request's."""
    _LOG.warning("%s", finding)
    if "__pyfunc_model_path__" not in os.environ:  # `mlflow models serve` sets it.
        warnings.warn(finding, RBFlowWarning, stacklevel=1)


@cache
def _keep_csv_text() -> None:
    """Have the server attach a CSV request's text to the frame that it makes of it.

    It reads with pandas' defaults, which make one value of the categories None, NA and the empty
    cell, or of 01 and 1, and it has no option against that. The frame itself is not changed.
    """

    parse = scoring_server.parse_csv_input

    def parse_and_keep(csv_input: Any, *rest: Any, **options: Any) -> pd.DataFrame:
        frame = parse(csv_input, *rest, **options)
        if isinstance(csv_input, io.StringIO):
            frame.attrs[_CSV] = csv_input.getvalue()
        return frame

    scoring_server.parse_csv_input = parse_and_keep


def _rows(data: Any) -> Any:
    """A frame from columns, records or one record; anything else as it came."""
    if isinstance(data, dict):
        columns = {name: _column(cells) for name, cells in data.items()}
        if len({len(cells) for cells in columns.values()}) > 1:
            raise RBFlowError("The request's columns differ in length. Send null where missing.")
        return pd.DataFrame(columns)
    if isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
        return pd.DataFrame([{name: _plain(cell) for name, cell in row.items()} for row in data])
    return data


def _column(cells: Any) -> pd.Series:
    """MLflow makes an array of each column, and for `instances` of each cell too."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "U" and cells.ndim == 1:
        return restore_numbers(pd.Series(cells))
    cells = _plain(cells)
    return pd.Series(list(map(_plain, cells)) if pd.api.types.is_list_like(cells) else [cells])


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _images(data: Any) -> list["Decoded"]:
    data = _rows(data)
    if isinstance(data, pd.DataFrame):
        if "image" not in data and data.shape[1] != 1:
            raise RBFlowError("This model reads images. Send them as base64 in a column 'image'.")
        data = data["image"] if "image" in data else data.iloc[:, 0]
    if isinstance(data, np.ndarray) and data.ndim == 0:
        data = data.item()
    items = data if isinstance(data, list | tuple | np.ndarray | pd.Series) else [data]
    return [_image(item, f"Input {number}") for number, item in enumerate(items, 1)]


def _is_empty(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and (pd.isna(cell) or cell == "")


def _image(item: Any, name: str) -> "Decoded":
    """Text is always base64 and never a path: a request must not reach the server's files."""
    from PIL.Image import Image

    from rbflow.data.images.decoding import decode

    fault = f"{name} is not an image. Send an image file's bytes as base64, not its path."
    if not isinstance(item, str | bytes | np.ndarray | Image):
        raise RBFlowError(fault)
    try:
        if isinstance(item, str):
            item = base64.b64decode(item.rpartition(";base64,")[2])  # A browser adds a prefix.
        return decode(io.BytesIO(item) if isinstance(item, bytes) else item)
    except ValueError as error:
        raise RBFlowError(f"{fault} ({error})") from None
