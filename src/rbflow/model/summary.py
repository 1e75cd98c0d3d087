"""What the training rows looked like to the network. It holds no single row."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.nn.base import Network
from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import to_tensor


@dataclass(frozen=True)
class Summary:
    center_labels: NDArray[np.int64]  # The stratum in which each center was placed.
    support: NDArray[np.int64]  # How many training rows are nearest to each center.
    mean_activation: NDArray[np.float64]
    resting_activation: NDArray[np.float64]  # Explanations measure a center's share from this.
    mean_features: NDArray[np.float64]
    feature_range: NDArray[np.float32]  # (2, d): the lowest and highest training values.
    center_targets: NDArray[np.float64] | None = None  # For numbers: the mean around each center.

    @classmethod
    @torch.no_grad()
    def of(
        cls, network: Network, X: NDArray[np.float32], labels: NDArray[np.int64], rest_at_zero: bool
    ) -> "Summary":
        x, distances = to_tensor(X, network.log_scale.device), network.distance_function()
        total = x.new_zeros(len(labels), dtype=torch.float64)
        counts = torch.zeros_like(total, dtype=torch.long)
        for block in row_blocks(x, max(len(labels), 256)):
            total += network.activations(x[block]).sum(0)
            nearest = distances(x[block]).min(1).indices
            counts.index_add_(0, nearest, torch.ones_like(nearest))
        mean, extremes = total.cpu().numpy() / len(x), np.stack([X.min(0), X.max(0)])
        resting, average = np.zeros_like(mean) if rest_at_zero else mean, X.mean(0, np.float64)
        return cls(labels, counts.cpu().numpy(), mean, resting.copy(), average, extremes)
