"""What an explanation says of single cells: the words that count, or where an image does."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from rbflow.data.columns.remarks import Remark
from rbflow.data.features import Matrix
from rbflow.inspection.quantities import quantity
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model

STEP = 0.5  # Of a feature, to either side.


def read_cells(encoder: Any, X: Any, features: Matrix) -> tuple[list[dict], list[dict]]:
    """For each row of X, each used column's value as it is shown, and its cell as it was given
    and as it was read. One pass finds all three, since a wide table's columns are slow to take."""
    frame, at, spelling = encoder.opened(X)
    shown, cells = {}, {}
    for column in encoder.used:
        read = column.read(given := frame.iloc[:, at[column.name]], spelling)
        shown[column.name] = column.shown(read, features[:, encoder.groups[column.name]])
        cells[column.name] = zip(given.tolist(), read.tolist(), strict=True)
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return pd.DataFrame(shown).to_dict("records"), rows


def remarks(
    model: Model, x: Matrix, cells: dict[str, tuple[Any, Any]], code: int, effects: dict[str, float]
) -> dict[str, Remark]:
    """On the columns that have `effects`, for the one row x, toward the class of that `code`."""
    encoder, found = table_encoder(model, "Remarks"), {}
    for column in (column for column in encoder.used if column.name in effects):
        features = np.arange(encoder.n_features)[encoder.groups[column.name]][column.learned]
        slopes = _slopes(model, x[0], features, code)
        if remark := column.remark(*cells[column.name], slopes, effects[column.name]):
            found[column.name] = remark
    return found


def _slopes(model: Model, row: Matrix, features: Any, code: int) -> Matrix:
    """Averaged along the way from the mean to the row, since the curves are flat at their ends."""
    if not len(features):
        return np.zeros(0, np.float32)
    rows = np.tile(row, (3, 2, len(features), 1))
    way = np.linspace(model.summary.mean_features[features], row[features], 3)
    steps = STEP * np.array([-1, 1])[:, None, None] * np.eye(len(features))
    rows[..., features] = way[:, None, None] + steps
    outputs = torch.from_numpy(model.outputs(rows.reshape(-1, len(row))))
    low, high = quantity(model, outputs, code).numpy().reshape(rows.shape[:3]).mean(0)
    return ((high - low) / (2 * STEP)).astype(np.float32)
