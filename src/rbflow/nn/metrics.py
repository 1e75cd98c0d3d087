"""Squared distances r_j^2 = (x - c_j)^T R_j (x - c_j), with every R_j positive definite.

Each metric starts as the identity. `shared` maps to coordinates in which the part that all
centers share is Euclidean; `against` prepares centers, given in those coordinates, for many rows,
and `which` says which of the layer's centers they are.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Distances = Callable[[Tensor], Tensor]
ALL = slice(None)


def euclidean_to(centers: Tensor) -> Distances:
    """A function from rows (n, d) to their squared distances (n, k) to `centers` (k, d).

    |x|^2 - 2 x.c + |c|^2 cancels far from the origin, so the origin moves to the centers' mean.
    """
    origin = centers.detach().mean(0)
    centers = centers - origin
    norms, slopes = centers.square().sum(1), -2 * centers.T

    def distances(x: Tensor) -> Tensor:
        x = x - origin
        return torch.addmm(norms, x, slopes).add_(x.square().sum(1, keepdim=True)).relu_()

    return distances


class Euclidean(nn.Module):
    """R = I."""

    def __init__(self, features: int, n_centers: int, rank: int) -> None:
        super().__init__()

    def shared(self, x: Tensor) -> Tensor:
        return x

    def against(self, centers: Tensor, which: Tensor | slice = ALL) -> Distances:
        return euclidean_to(centers)


class Diagonal(Euclidean):
    """R = diag(exp(2 a))."""

    def __init__(self, features: int, n_centers: int, rank: int) -> None:
        super().__init__(features, n_centers, rank)
        self.log_scale = nn.Parameter(torch.zeros(features))

    def shared(self, x: Tensor) -> Tensor:
        return x * self.log_scale.exp()


class Full(Euclidean):
    """R = L L^T, for a lower triangular L with a positive diagonal."""

    def __init__(self, features: int, n_centers: int, rank: int) -> None:
        super().__init__(features, n_centers, rank)
        self.log_scale = nn.Parameter(torch.zeros(features))
        self.lower = nn.Parameter(torch.zeros(features, features))

    def shared(self, x: Tensor) -> Tensor:
        return x * self.log_scale.exp() + x @ self.lower.tril(-1)


class Local(Euclidean):
    """R_j = diag(exp(2 a_j)) + U_j U_j^T, where U_j has `rank` columns."""

    def __init__(self, features: int, n_centers: int, rank: int) -> None:
        super().__init__(features, n_centers, rank)
        self.log_scale = nn.Parameter(torch.zeros(n_centers, features))
        # U = 0 is a stationary point, so the factors start small instead.
        self.factors = nn.Parameter(torch.randn(rank, n_centers, features) * 0.1 / features**0.5)

    def against(self, centers: Tensor, which: Tensor | slice = ALL) -> Distances:
        origin = centers.detach().mean(0)
        centers = centers - origin
        diagonal = (2 * self.log_scale[which]).exp()
        weighted = diagonal * centers
        norms, slopes = (weighted * centers).sum(1), torch.cat([diagonal, -2 * weighted], 1).T
        directions = [(factor.T, -(factor * centers).sum(1)) for factor in self.factors[:, which]]

        def distances(x: Tensor) -> Tensor:
            x = x - origin
            r2 = torch.addmm(norms, torch.cat([x.square(), x], 1), slopes)
            for factor, offset in directions:  # one at a time: nothing larger than (n, k)
                along = torch.addmm(offset, x, factor)
                r2 = r2.addcmul_(along, along)
            return r2.relu_()

        return distances


METRICS = {"euclidean": Euclidean, "diagonal": Diagonal, "full": Full, "local": Local}
