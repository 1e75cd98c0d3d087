"""How the training rows were spread, for comparison with later ones. It holds no single row."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.features import Encoder, Matrix
from rbflow.nn.base import Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor

INTERVALS = 40
_EDGE_ROWS = 50_000


@dataclass(frozen=True)
class Profile:
    """The rows of `edges` and `counts` follow `number_parts`."""

    edges: NDArray[np.float32]  # (numbers, INTERVALS + 2): just below the lowest, then quantiles.
    counts: NDArray[np.int64]  # The values up to each edge since the last, and then those above.
    totals: NDArray[np.float64]  # Each feature's sum, which counts categories and missing values.
    prototypes: NDArray[np.int64]  # The rows that are nearest to each center.

    @classmethod
    def of(cls, encoder: Encoder, network: Network, features: Matrix) -> "Profile":
        parts = number_parts(encoder).values()
        edges = np.zeros((len(parts), INTERVALS + 2), np.float32)
        counts = np.zeros((len(parts), INTERVALS + 3), np.int64)
        for j, part in enumerate(parts):
            values = features[~features[:, part][:, 1:].any(1), part.start]
            if len(values):
                sample = np.sort(values[:: 1 + len(values) // _EDGE_ROWS])
                edges[j, 1:] = sample[np.linspace(0, len(sample) - 1, INTERVALS + 1).astype(int)]
                edges[j, [0, -1]] = np.nextafter(values.min(), np.float32(-np.inf)), values.max()
            counts[j] = histogram(values, edges[j])
        totals = features.sum(0, np.float64) if encoder.groups else np.zeros(0)
        return cls(edges, counts, totals, nearest_counts(network, features))


def number_parts(encoder: Encoder) -> dict[str, slice]:
    """The features of the columns that are not categories."""
    columns = getattr(encoder, "used", ())
    return {c.name: encoder.groups[c.name] for c in columns if c.role != "category"}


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
