"""What the training rows looked like to the network. It holds no single row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.model.examples import AVERAGED_ROWS, nearest_to_centers
from rbflow.nn.base import Network
from rbflow.nn.blocks import map_blocks, row_blocks
from rbflow.nn.devices import to_tensor
from rbflow.tasks.base import Task


@dataclass(frozen=True)
class Summary:
    center_labels: NDArray[np.int64]  # The stratum in which each center was placed.
    support: NDArray[np.int64]  # How many training rows are nearest to each center.
    mean_activation: NDArray[np.float64]
    baseline_activation: NDArray[np.float64]  # A center's share is measured from this.
    mean_features: NDArray[np.float64]
    feature_range: NDArray[np.float32]  # (2, d): the lowest and highest training values.
    center_targets: NDArray[np.float64] | None = None  # For numbers: the mean around each center.
    outcomes: NDArray[np.float64] | None = None  # The mean `Task.outcomes` of each one's support.

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        network: Network,
        X: NDArray[np.float32],
        labels: NDArray[np.int64],
        from_zero: bool,
        task: Task,
        y: NDArray[Any],
    ) -> "Summary":
        x = to_tensor(X, network.log_scale.device)
        total = x.new_zeros(len(labels), dtype=torch.float64)
        for block in row_blocks(x, max(len(labels), 256)):
            total += network.activations(x[block]).sum(0)
        nearest = nearest_centers(network, X)
        support = np.bincount(nearest, minlength=len(labels))
        outcomes = np.bincount(nearest, task.outcomes(y, labels[nearest]), len(labels))
        mean, extremes = total.cpu().numpy() / len(x), np.stack([X.min(0), X.max(0)])
        baseline, average = np.zeros_like(mean) if from_zero else mean, X.mean(0, np.float64)
        parts = labels, support, mean, baseline.copy(), average, extremes
        typical = None
        if not task.has_classes:
            around = nearest_to_centers(network, labels, X, task.strata(y), AVERAGED_ROWS)
            typical = task.typical_targets(y, around)
        return cls(*parts, typical, outcomes / support.clip(min=1))


@torch.no_grad()
def nearest_centers(network: Network, X: NDArray[np.float32]) -> NDArray[np.int64]:
    x, distances = to_tensor(X, network.log_scale.device), network.distance_function()
    width = max(len(network.points), 256)
    return map_blocks(lambda rows: distances(rows).min(1).indices, x, width).cpu().numpy()
