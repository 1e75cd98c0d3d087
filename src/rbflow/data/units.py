"""The units that a standard error counts: whole groups, or long stretches of time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Encoder
from rbflow.data.structure import Structure

STRETCHES = 10


def time_units(times: NDArray[Any]) -> NDArray[np.intp]:
    """Stretches of about equally many rows, counted from 0. Equal times share one."""
    ranks = pd.Series(times).rank(method="min", na_option="top").to_numpy(np.int64) - 1
    return np.unique(ranks * STRETCHES // max(len(ranks), 1), return_inverse=True)[1]


def units_of(structure: Structure, encoder: Encoder, X: Any) -> NDArray[np.intp] | None:
    """Of new raw rows. None if they are independent, or lack the column of groups."""
    if not isinstance(encoder, TableEncoder):
        return None
    frame, positions, _ = encoder.opened(X)
    if structure.time in encoder.groups:
        return time_units(encoder.cells(X)[structure.time].to_numpy())
    if structure.forward:
        return time_units(np.arange(len(frame)))
    if structure.group not in positions:
        return None
    codes = pd.factorize(frame.iloc[:, positions[structure.group]])[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
