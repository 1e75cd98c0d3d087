"""The RBF layer."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from rbflow.errors import RBFlowError, suggestion
from rbflow.nn.blocks import map_blocks
from rbflow.nn.kernels import KERNELS
from rbflow.nn.metrics import ALL, METRICS, Distances

WIDTH_ROWS = 4096  # enough to estimate a mean distance


class RBFLayer(nn.Module):
    """h(r_j^2 / s_j^2) for each center c_j, from (..., in_features) to (..., n_centers).

    r_j^2 = (x - c_j)^T P R_j P^T (x - c_j), with an optional shared projection P to `projection`
    dimensions. Centers stay in the input space, where they can be read. `rank` belongs to the
    local metric. Centers start as standard normal draws and, unless `width` is given, the width
    suits standardised inputs; `place` takes both from data.

    An `angular` layer compares directions: inputs and centers are measured from `origin`, projected
    and scaled to unit length before R applies.
    """

    angular = False  # also for layers that were pickled without it
    origin: Tensor

    def __init__(
        self,
        in_features: int,
        n_centers: int,
        kernel: str = "gaussian",
        metric: str = "euclidean",
        *,
        rank: int | Literal["full"] = 0,
        projection: int | None = None,
        shared_width: bool = False,
        width: float | None = None,
        angular: bool = False,
    ) -> None:
        super().__init__()
        for name, given, known in ("kernel", kernel, KERNELS), ("metric", metric, METRICS):
            if given not in known:
                raise RBFlowError(
                    f"{name} must be one of {', '.join(known)}; got {given!r}."
                    + suggestion(given, known)
                )
        features = in_features if projection is None else projection
        if width is None:
            width = 1.0 if angular else math.sqrt(max(features, 1))
        sizes = {"in_features": in_features, "n_centers": n_centers, "projection": features}
        for name, size in {**sizes, "width": width}.items():
            if not size > 0:
                raise RBFlowError(f"{name} must be above 0; got {size!r}.")
        self.in_features, self.n_centers = in_features, n_centers
        self.kernel = kernel
        self.metric_name = metric
        self.rank = 0 if metric != "local" else features if rank == "full" else min(rank, features)
        self.shared_width = shared_width
        self.centers = nn.Parameter(torch.randn(n_centers, in_features))
        self.log_width = nn.Parameter(
            torch.full((1 if shared_width else n_centers,), math.log(width))
        )
        self.projection: nn.Parameter | None = None
        if projection == in_features:
            self.projection = nn.Parameter(torch.eye(in_features))
        elif projection is not None:
            self.projection = nn.Parameter(nn.init.orthogonal_(torch.empty(in_features, features)))
        self.metric = METRICS[metric](features, n_centers, self.rank)
        self.angular = angular
        if angular:
            self.register_buffer("origin", torch.zeros(in_features))

    @property
    def widths(self) -> Tensor:
        return self.log_width.exp()

    def shared(self, x: Tensor) -> Tensor:
        """Coordinates in which the metric that all centers share is Euclidean."""
        x = x - self.origin if self.angular else x
        x = x if self.projection is None else x @ self.projection
        return self.metric.shared(nn.functional.normalize(x, dim=-1) if self.angular else x)

    def distance_function(self, which: Tensor | slice = ALL) -> Distances:
        """`squared_distances`, with the work on the centers done once for many blocks of rows."""
        distances = self.metric.against(self.shared(self.centers[which]), which)
        return lambda x: distances(self.shared(x))

    def squared_distances(self, x: Tensor) -> Tensor:
        """r^2, (n, n_centers), for rows (n, in_features)."""
        return self.distance_function()(x)

    def activate(self, r2: Tensor) -> Tensor:
        return KERNELS[self.kernel].function(r2 * (-2 * self.log_width).exp())

    def forward(self, x: Tensor) -> Tensor:
        # Half precision cannot hold the cancellation in a squared distance.
        with torch.autocast(x.device.type, enabled=False):
            rows = x.reshape(-1, x.shape[-1]).to(self.centers.dtype)
            return self.activate(self.squared_distances(rows)).reshape(
                *x.shape[:-1], self.n_centers
            )

    @torch.no_grad()
    def place(self, centers: Tensor, x: Tensor) -> None:
        """Take `centers`, and set s^2 to the mean r^2 from the rows x to their nearest center.

        A row that is itself a center says nothing of the spacing, so it looks to the next one.
        """
        self.centers.copy_(centers)
        sample = x[:: math.ceil(len(x) / WIDTH_ROWS)]
        r2 = map_blocks(self.distance_function(), sample, self.n_centers)
        apart = r2.masked_fill(r2 <= 1e-5 * r2.mean(), math.inf).amin(1)
        spacing = apart.nan_to_num(posinf=math.nan).nanmean().nan_to_num(nan=1.0)
        self.log_width.copy_(0.5 * spacing.log())

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.n_centers}, kernel={self.kernel!r}"
