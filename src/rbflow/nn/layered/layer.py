"""The RBF layer."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from rbflow.errors import RBFlowError, check_flags, suggestion
from rbflow.nn.blocks import map_blocks
from rbflow.nn.kernels import KERNELS
from rbflow.nn.metrics import ALL, METRICS, Distances

WIDTH_ROWS = 4096  # enough to estimate a mean distance


class RBFLayer(nn.Module):
    """h(r_j^2 / s_j^2) for each center c_j, from (..., in_features) to (..., n_centers).

    The squared distance is ``r_j^2 = (x - c_j)^T P R_j P^T (x - c_j)``. Centers stay in the input
    space, where they can be read. They start as standard normal draws, until `place` is called.

    Parameters
    ----------
    in_features : int
        The size of an input.
    n_centers : int
        The number of centers, and so of outputs.
    kernel : str, default="gaussian"
        The function h, as a key of `KERNELS`.
    metric : str, default="euclidean"
        The form of R_j, as a key of `METRICS`.
    rank : int or "full", default=0
        The rank of the term that the local metric adds to each center's diagonal.
    projection : int, default=None
        The number of dimensions to which the shared map P projects. None is no map.
    shared_width : bool, default=False
        Whether all centers have one width s.
    width : float, default=None
        The starting width. The default suits standardised inputs.
    angular : bool, default=False
        Compare directions: inputs and centers are measured from `origin`, projected, and scaled to
        unit length before R_j applies.
    """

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
        check_flags(shared_width=shared_width, angular=angular)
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
        """Map rows to coordinates in which the metric that all centers share is Euclidean.

        Parameters
        ----------
        x : Tensor of shape (n, in_features)
            The rows.

        Returns
        -------
        Tensor
            One row for each of x.
        """
        x = x - self.origin if self.angular else x
        x = x if self.projection is None else x @ self.projection
        return self.metric.shared(nn.functional.normalize(x, dim=-1) if self.angular else x)

    def distance_function(self, which: Tensor | slice = ALL) -> Distances:
        """`squared_distances`, with the work on the centers done once for many blocks of rows."""
        distances = self.metric.against(self.shared(self.centers[which]), which)
        return lambda x: distances(self.shared(x))

    def squared_distances(self, x: Tensor) -> Tensor:
        """Measure r^2 from rows to every center.

        Parameters
        ----------
        x : Tensor of shape (n, in_features)
            The rows.

        Returns
        -------
        Tensor of shape (n, n_centers)
            The squared distances, before they are divided by the squared widths.
        """
        return self.distance_function()(x)

    def activate(self, r2: Tensor) -> Tensor:
        return KERNELS[self.kernel].function(r2 * (-2 * self.log_width).exp())

    def forward(self, x: Tensor) -> Tensor:
        # Half precision cannot hold the cancellation in a squared distance.
        with torch.autocast(x.device.type, enabled=False):
            rows = x.reshape(-1, x.shape[-1]).to(self.centers.dtype)
            h = self.activate(self.squared_distances(rows))
            return h.reshape(*x.shape[:-1], self.n_centers)

    @torch.no_grad()
    def place(self, centers: Tensor, x: Tensor) -> None:
        """Take the centers, and set s^2 to the mean r^2 from rows to their nearest center.

        Parameters
        ----------
        centers : Tensor of shape (n_centers, in_features)
            For example from `kmeans`.
        x : Tensor of shape (n, in_features)
            Training rows. One that is itself a center looks to the next nearest.
        """
        self.centers.copy_(centers)
        sample = x[:: math.ceil(len(x) / WIDTH_ROWS)]
        r2 = map_blocks(self.distance_function(), sample, self.n_centers)
        apart = r2.masked_fill(r2 <= 1e-5 * r2.mean(), math.inf).amin(1)
        spacing = apart.nan_to_num(posinf=math.nan).nanmean().nan_to_num(nan=1.0)
        self.log_width.copy_(0.5 * spacing.log())

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.n_centers}, kernel={self.kernel!r}"
