"""What a table model knows of its training rows, and the values that a column can take."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix
from rbflow.data.tables.names import find_column
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.model.fitted import Model

STAND_INS = 2048


def table_encoder(model: Model, question: str) -> TableEncoder:
    if not isinstance(model.encoder, TableEncoder):
        raise RBFlowError(
            f"{question} need a table's columns, and this model takes images. "
            "Use explain, which shows the nearest prototypes and a heat map."
        )
    return model.encoder


def input_name(encoder: TableEncoder, column: object, parameter: str) -> str:
    """The input column of this name, or at this position from 0."""
    names = encoder.input_names
    if isinstance(column, Integral) and str(column) not in names and 0 <= int(column) < len(names):
        return names[int(column)]
    return find_column(column, names, parameter, "The model")


def reference_rows(model: Model) -> Matrix:
    """The training rows' features. In a model without them the centers stand in, each made a
    possible row and repeated in proportion to its support."""
    if model.stored_examples:
        return model.stored_examples.features
    report(
        "This model holds no training examples, so its centers stand in for them. The answer is "
        "rough, and a small effect can have the wrong sign."
    )
    rows, encoder = model.centers.clip(*model.summary.feature_range), table_encoder(model, "Rows")
    for column, part in zip(encoder.used, encoder.groups.values(), strict=True):
        rows[:, part] = column.nearest(rows[:, part])
    ends = model.summary.support.cumsum()
    return rows[np.searchsorted(ends, (np.arange(STAND_INS) + 0.5) * ends[-1] / STAND_INS)]


def evenly(rows: NDArray, most: int) -> NDArray:
    """At most so many of the rows, at equal steps."""
    count = min(most, len(rows))
    return rows[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)]
