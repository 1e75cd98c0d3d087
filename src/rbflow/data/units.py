"""The units that a standard error counts: whole groups, or long stretches of time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Encoder
from rbflow.data.splits import group_keys
from rbflow.data.structure import Structure
from rbflow.errors import setting
from rbflow.findings import report

FEWEST_STRETCHES, STRETCHES = 5, 10
STRETCH_TIMES = 80  # Shorter stretches than this resemble their neighbours too often.


def time_units(times: NDArray[Any]) -> NDArray[np.intp]:
    """Five to ten stretches of about equally many rows, counted from 0. Equal times share one."""
    ranks = pd.Series(times).rank(method="min", na_option="top").to_numpy(np.int64) - 1
    count = np.clip(len(np.unique(ranks)) // STRETCH_TIMES, FEWEST_STRETCHES, STRETCHES)
    return np.unique(ranks * count // max(len(ranks), 1), return_inverse=True)[1]


def units_of(structure: Structure, encoder: Encoder, X: Any) -> NDArray[np.intp] | None:
    """Of new raw rows. None if they are independent, or lack the column of groups."""
    if (keys := keys_of(structure, encoder, X)) is None:
        return None
    return time_units(keys) if structure.forward else pd.factorize(keys)[0]


def report_unknown_groups(structure: Structure) -> None:
    """For new rows that have no units, though the training rows had groups."""
    if structure.group:
        remedy = f"Add the column {structure.group!r}."
    elif structure.has_groups:
        remedy = f"Fit the model with the groups in a column, named in {setting('prepare.group')}."
    else:
        return
    report(
        "The groups of these rows are not known, so the rows count as independent. If several "
        f"share a group, chance may be taken for a finding. {remedy}"
    )


def keys_of(structure: Structure, encoder: Encoder, X: Any, start: int = 0) -> NDArray[Any] | None:
    """Each row's time, or else a key of its group. `start` rows came in earlier blocks."""
    if not isinstance(encoder, TableEncoder) or not (structure.forward or structure.group):
        return None
    frame, positions, spelling = encoder.opened(X)
    rows = start + np.arange(len(frame))
    for column in encoder.used:
        if column.name == structure.time:
            return column.read(frame.iloc[:, positions[column.name]], spelling)
    if structure.forward:
        return rows
    if structure.group not in positions:
        return None
    names = frame.iloc[:, positions[structure.group]].astype(object)
    return group_keys(names.mask(names.isin([""])), rows)
