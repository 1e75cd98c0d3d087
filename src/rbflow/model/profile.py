"""How the training rows were spread, for comparison with later ones. It holds no single row."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.columns.base import FEWEST_ROWS, UsedColumn
from rbflow.data.features import Encoder, Matrix
from rbflow.nn.base import Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor

INTERVALS = 40


@dataclass(frozen=True)
class Profile:
    """The rows of `edges` and `counts` follow `amounts`."""

    edges: NDArray[np.float32]  # (amounts, INTERVALS + 2): just below the lowest, then quantiles.
    counts: NDArray[np.int64]  # The values up to each edge since the last, and then those above.
    totals: NDArray[np.float64]  # Each feature's sum, which counts categories and missing values.
    prototypes: NDArray[np.int64]  # The rows that are nearest to each center.

    @classmethod
    def of(cls, encoder: Encoder, network: Network, features: Matrix) -> "Profile":
        found = amounts(encoder)
        edges = np.zeros((len(found), INTERVALS + 2), np.float32)
        counts = np.zeros((len(found), INTERVALS + 3), np.int64)
        for j, (column, feature) in enumerate(found):
            own = features[:, encoder.groups[column.name]]
            values = own[~column.missing(own), feature]
            edges[j] = _edges(np.sort(values))
            counts[j] = histogram(values, edges[j])
        totals = features.sum(0, np.float64) if encoder.groups else np.zeros(0)
        return cls(edges, counts, totals, nearest_counts(network, features))


def amounts(encoder: Encoder) -> list[tuple[UsedColumn, int]]:
    """Each continuous feature, by its column and its place there."""
    return [(c, feature) for c in getattr(encoder, "used", ()) for feature in c.amounts]


def _edges(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Quantiles of sorted values. One that few rows share gives way to the mean of five, or at
    either end to an infinity."""
    if len(values) < FEWEST_ROWS:
        return np.r_[-np.inf, np.full(INTERVALS + 1, np.inf)].astype(np.float32)
    at = np.linspace(0, len(values) - 1, INTERVALS + 1).astype(int)
    own = values[at]
    shared = np.searchsorted(values, own, "right") - np.searchsorted(values, own) >= FEWEST_ROWS
    # The fives do not overlap, or their differences would give single values back.
    fives = values[: len(values) // FEWEST_ROWS * FEWEST_ROWS].reshape(-1, FEWEST_ROWS)
    means = fives.mean(1)[(at // FEWEST_ROWS).clip(max=len(fives) - 1)]
    means[-1] = np.inf
    lowest = np.nextafter(own[0], -np.inf) if shared[0] else -np.inf
    return np.sort(np.r_[lowest, np.where(shared, own, means)]).astype(np.float32)


def histogram(values: NDArray[np.float32], edges: NDArray[np.float32]) -> NDArray[np.int64]:
    return np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)


@torch.no_grad()
def nearest_counts(network: Network, features: Matrix) -> NDArray[np.int64]:
    """A row that is itself a center counts for the next nearest, as a new row like it would."""
    distances, centers = network.distance_function(), len(network.points)

    def nearest(rows: Tensor) -> Tensor:
        r2 = distances(rows)
        return r2.masked_fill(r2 <= 1e-5 * r2.mean(1, keepdim=True), torch.inf).argmin(1)

    x = to_tensor(features, network.log_scale.device)
    return np.bincount(map_blocks(nearest, x, max(centers, 256)).cpu().numpy(), minlength=centers)
