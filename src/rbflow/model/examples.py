"""The training examples that a model keeps for its explanations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from rbflow.errors import RBFlowError
from rbflow.nn.base import Network
from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import to_tensor

PER_CENTER = 3
AVERAGED_ROWS = 10  # Around a center, for its typical target, or to stand in for its own row.


@dataclass(frozen=True)
class Examples:
    """One item for each training row, which is known by its position.

    `labels` are coded targets. `label_scores` and `suggested` are as `HeldOut` gives them. `names`
    holds each row's number in its file, or its image's path, and `pictures` a few JPEG thumbnails.
    `cells` are a table's, from which an edit fits its columns again. Where centers are training
    rows, `center_rows` says which. `positions` holds the indices that users know the rows by, if
    some were left out or edited, and an added row's comes after all `indices_used`. `groups`,
    `times` and `weights` are those of training, for any later folds.
    """

    features: NDArray[np.float32]
    labels: NDArray[Any]
    label_scores: NDArray[np.float32]
    suggested: NDArray[Any]
    names: NDArray[Any] | None = None
    pictures: Mapping[int, bytes] = field(default_factory=dict, repr=False)
    center_rows: NDArray[np.int64] | None = None
    positions: NDArray[np.int64] | None = None
    groups: NDArray[np.int64] | None = None
    weights: NDArray[np.float64] | None = None
    cells: pd.DataFrame | None = field(default=None, repr=False)
    indices_used: int = 0
    by_ensemble: bool = False  # Whether the label scores are training/label_scores.py's.
    times: NDArray[np.float64] | None = None

    @property
    def held_out(self) -> NDArray[np.bool_]:
        return np.isfinite(self.label_scores)

    @property
    def next_index(self) -> int:
        return max(self.indices_used, int(self.given(len(self.labels) - 1)) + 1)

    def given(self, rows: Any) -> NDArray[np.int64]:
        """The positions of these examples among the rows that `fit` was given."""
        rows = np.asarray(rows, np.int64)
        return rows if self.positions is None else self.positions[rows]

    def kept(self, given: Any) -> NDArray[np.int64]:
        """The inverse of `given`."""
        given = np.asarray(given, np.int64).ravel()
        if len(given) and given.max() >= self.next_index:
            raise RBFlowError(
                f"The model has no example {given.max()}. Its indices end at {self.next_index - 1}."
            )
        if self.positions is None:
            return given
        if len(absent := np.setdiff1d(given, self.positions)):
            raise RBFlowError(
                f"The model has no example {absent[0]}. It was removed, or its weight was 0."
            )
        return np.searchsorted(self.positions, given)


@torch.no_grad()
def nearest_to_centers(
    network: Network,
    center_labels: NDArray[Any],
    X: NDArray[np.float32],
    strata: NDArray[Any],
    count: int = PER_CENTER,
) -> list[list[int]]:
    """For each center, the nearest rows of its stratum, under its own metric."""
    device = network.log_scale.device
    found: list[list[int]] = [[] for _ in center_labels]
    for code in np.unique(center_labels):
        members, centers = np.flatnonzero(strata == code), np.flatnonzero(center_labels == code)
        indices = to_tensor(members, device)
        distances = network.distance_function(to_tensor(centers, device))
        best = indices.new_empty(0, len(centers), dtype=torch.float64)
        rows = best.long()
        for block in row_blocks(indices, max(len(centers), 128)):
            r2 = torch.cat([best, distances(to_tensor(X[members[block]], device))])
            candidates = torch.cat([rows, indices[block, None].expand(-1, len(centers))])
            best, kept = r2.topk(min(count, len(r2)), dim=0, largest=False)
            rows = candidates.gather(0, kept)
        for center, nearest in zip(centers, rows.T.tolist(), strict=True):
            found[center] = nearest
    return found
