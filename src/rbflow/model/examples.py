"""The training examples that a model keeps for its explanations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.network import RBFNetwork

PER_CENTER = 3


@dataclass(frozen=True)
class Examples:
    """One item for each training row, which is known by its position.

    `labels` are coded targets. `doubt` and `suggested` are those of `HeldOut.doubts`. `names` holds
    each row's number in its file, or its image's path, and `pictures` a few JPEG thumbnails.
    """

    features: NDArray[np.float32]
    labels: NDArray[Any]
    doubt: NDArray[np.float32]
    suggested: NDArray[Any]
    names: NDArray[Any] | None = None
    pictures: Mapping[int, bytes] = field(default_factory=dict, repr=False)

    @property
    def all_held_out(self) -> bool:
        """Whether every row that could be held out was: a class's only row cannot be."""
        return bool(((self.suggested >= 0) | (np.bincount(self.labels)[self.labels] == 1)).all())


@torch.no_grad()
def nearest_to_centers(
    network: RBFNetwork, center_labels: NDArray[Any], X: NDArray[np.float32], strata: NDArray[Any]
) -> list[list[int]]:
    """For each center, the nearest rows of its stratum, under its own metric."""
    layer, device = network.first, network.log_scale.device
    found: list[list[int]] = [[] for _ in center_labels]
    for code in np.unique(center_labels):
        members, centers = np.flatnonzero(strata == code), np.flatnonzero(center_labels == code)
        x, indices = to_tensor(X[members], device), to_tensor(members, device)
        distances = layer.distance_function(to_tensor(centers, device))
        best = x.new_empty(0, len(centers), dtype=torch.float64)
        rows = best.long()
        for block in row_blocks(x, len(centers)):
            r2 = torch.cat([best, distances(x[block].double())])
            candidates = torch.cat([rows, indices[block, None].expand(-1, len(centers))])
            best, kept = r2.topk(min(PER_CENTER, len(r2)), dim=0, largest=False)
            rows = candidates.gather(0, kept)
        for center, nearest in zip(centers, rows.T.tolist(), strict=True):
            found[center] = nearest
    return found
