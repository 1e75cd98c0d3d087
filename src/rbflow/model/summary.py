"""What the training rows looked like to the network. It holds no single row."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.network import RBFNetwork


@dataclass(frozen=True)
class Summary:
    center_labels: NDArray[np.int64]  # The stratum in which each center was placed.
    support: NDArray[np.int64]  # How many training rows are nearest to each center.
    mean_activation: NDArray[np.float64]
    resting_activation: NDArray[np.float64]  # Explanations measure a center's share from this.
    mean_features: NDArray[np.float64]
    feature_range: NDArray[np.float32]  # (2, d): the lowest and highest training values.

    @classmethod
    @torch.no_grad()
    def of(
        cls, network: RBFNetwork, X: NDArray[np.float32], labels: torch.Tensor, rest_at_zero: bool
    ) -> "Summary":
        layer = network.first
        x, distances = to_tensor(X, layer.centers.device), layer.distance_function()
        mean = torch.zeros_like(layer.centers[:, 0], dtype=torch.float64)
        support = torch.zeros_like(mean, dtype=torch.long)
        for block in row_blocks(x, layer.n_centers):
            r2 = distances(x[block].to(layer.centers))
            mean += layer.activate(r2).sum(0) / len(x)
            nearest = (r2 / layer.widths.square()).min(1).indices
            support.index_add_(0, nearest, torch.ones_like(nearest))
        resting = torch.zeros_like(mean) if rest_at_zero else mean.clone()
        per_center = (part.cpu().numpy() for part in (labels, support, mean, resting))
        return cls(*per_center, X.mean(0, dtype=np.float64), np.stack([X.min(0), X.max(0)]))  # type: ignore[call-arg]
