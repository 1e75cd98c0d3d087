"""Finding and hiding the points of a model that would give a training row away."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.devices import to_tensor
from rbflow.nn.kmeans import nearest_center
from rbflow.nn.neighbours import neighbours

CROWD = 5  # A point may be shared if it stands for this many distinct rows.
SAME = 1e-4  # A distance within which a point is a row, as a share of the rows' spread.


def distinct_rows(X: NDArray[np.float32]) -> Tensor:
    """Copies of one row are no crowd."""
    rows = np.ascontiguousarray(X)
    first = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1]
    return to_tensor(rows[np.sort(first)])


def are_rows(points: Tensor, rows: Tensor) -> Tensor:
    """Whether each point is one of the rows."""
    spread = rows.var(0, correction=0).sum().sqrt()
    return neighbours(points.to(rows), rows)[0][:, 0] <= SAME * spread


def blurred(points: Tensor, rows: Tensor) -> Tensor:
    """The points, with the mean of the nearest rows in place of each that stands for too few."""
    own = points.to(rows)
    members = torch.bincount(nearest_center(rows, own), minlength=len(own))
    exposed = ((members < CROWD) | are_rows(own, rows)).to(points.device)
    means = rows[neighbours(own, rows, CROWD)[1]].mean(1)
    return torch.where(exposed[:, None], means.to(points), points)


def blurred_range(rows: Tensor) -> Tensor:
    """(2, d): the means of each feature's lowest and highest values. One row may have them all."""
    count = min(CROWD, len(rows))
    return torch.stack([rows.topk(count, 0, largest=end).values.mean(0) for end in (False, True)])
