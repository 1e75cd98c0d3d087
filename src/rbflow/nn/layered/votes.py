"""A center on each row, whose weights are positive for its own class and negative for the others.

For each class, with targets t of 1 and -1, the weights minimise

    sum_i w_i max(0, 1 - t_i y(x_i))^2 + ridge * |y|^2

under the kernel's norm. That is a support vector machine with the squared hinge loss. Its solution
gives row i the weight w_i t_i max(0, 1 - t_i y(x_i)) / ridge, so the signs need no constraint.
"""

import math
from functools import cached_property

import torch
from torch import Tensor

from rbflow.nn.kernels import inverse_quadratic

METRICS = ("weighted", "plain", "columns", "directions", "blend")
NEWTON_STEPS = 12
_METRIC_ROWS, _SLOPE_ROWS = 1000, 500


def squared_width(z: Tensor, spread: float) -> Tensor:
    """`spread` times the mean r^2 between the rows."""
    total = 2 * z.var(0, correction=0).sum()
    return torch.where(total > 0, spread * total, 1)


def kernel(rows: Tensor, centers: Tensor, squared: Tensor) -> Tensor:
    """The activations, plus a 1 that stands for the bias."""
    origin = centers.mean(0)
    rows, centers = ((part - origin) / squared.sqrt() for part in (rows, centers))
    u = torch.addmm(centers.square().sum(1), rows, centers.T, alpha=-2)
    return inverse_quadratic(u.add_(rows.square().sum(1, keepdim=True)).relu_()).add_(1)


def signs_of(y: Tensor, classes: int) -> Tensor:
    return 2.0 * torch.nn.functional.one_hot(y, classes) - 1


def least_squares(gram: Tensor, signs: Tensor, ridges: Tensor) -> Tensor:
    """Weights of any sign, which predict nearly as well, from one solve for all classes."""
    for dtype in gram.dtype, torch.float64:  # Heavy rows leave little ridge to round.
        system = gram.to(dtype, copy=True)
        system.diagonal().add_(ridges)
        factor, failed = torch.linalg.cholesky_ex(system.mT)
        if not failed:
            return torch.cholesky_solve(signs.to(dtype), factor).to(gram)
    return torch.linalg.solve(system, signs.to(system)).to(gram)


def votes(gram: Tensor, signs: Tensor, ridges: Tensor) -> Tensor:
    """(rows, classes). Each of Newton's steps solves for the rows that are inside the margin."""
    mirrored = signs.shape[1] == 2
    found = least_squares(gram, signs := signs[:, int(mirrored) :], ridges)
    for weights, wanted in zip(found.T, signs.T, strict=True):
        inside = torch.ones_like(wanted, dtype=torch.bool)
        for step in range(NEWTON_STEPS + len(gram)):
            now = inside & (wanted * weights > 0)
            if step < NEWTON_STEPS:  # After that rows only leave, so that it cannot cycle.
                now |= ~inside & (wanted * (gram @ weights) < 0.999)
            if torch.equal(now, inside):
                break
            inside, at = now, now.nonzero()[:, 0]
            part = gram.index_select(0, at).index_select(1, at)
            weights.zero_()[at] = least_squares(part, wanted[at, None], ridges[at])[:, 0]
    return torch.cat([-found, found], 1) if mirrored else found


class Metrics:
    """Maps (d, d) of the rows, or (d) for one that only stretches the columns.

    `columns` weighs each by how steeply a first network changes along it, and `weighted` then evens
    out some of the spread within classes. `directions` evens out nearly all of it, and then weighs
    directions by their steepness. `blend` adds up the others' squared distances.
    """

    def __init__(self, x: Tensor, y: Tensor, classes: int) -> None:
        some = torch.randperm(len(x), generator=torch.Generator().manual_seed(0)).to(x.device)
        self._x, self._y, self._classes = x[some], y[some], classes

    @cached_property
    def plain(self) -> Tensor:
        return torch.ones_like(self._x[0])

    @cached_property
    def columns(self) -> Tensor:
        return (_relative(self._slopes(self._x, 1.0).square().sum(0)) + 0.02).sqrt()

    @cached_property
    def weighted(self) -> Tensor:
        return self.columns[:, None] * self._whitening(self._x * self.columns, 1.0)

    @cached_property
    def directions(self) -> Tensor:
        first = self._whitening(self._x, 0.02)
        slopes = self._slopes(self._x @ first, 4.0)
        values, vectors = _spectrum(slopes.T @ slopes)
        return first @ (vectors * (_relative(values**0.75) + 0.02).sqrt())

    @cached_property
    def blend(self) -> Tensor:
        maps = self.plain.diag(), self.columns.diag(), self.weighted, self.directions
        sized = torch.cat([one / squared_width(self._x @ one, 1).sqrt() for one in maps], 1)
        values, vectors = _spectrum(sized @ sized.T)
        return vectors * (_relative(values) + 1e-6).sqrt()

    def _whitening(self, z: Tensor, shrinkage: float) -> Tensor:
        members = torch.nn.functional.one_hot(self._y, self._classes).to(z)
        means = members.T @ z / members.sum(0).clamp(min=1)[:, None]
        values, vectors = _spectrum((residuals := z - means[self._y]).T @ residuals)
        return vectors * (_relative(values) + shrinkage).rsqrt()

    def _slopes(self, z: Tensor, spread: float) -> Tensor:
        """The gradient of each output of a Gaussian network, at each of some rows."""
        z, signs = z[:_METRIC_ROWS], signs_of(self._y[:_METRIC_ROWS], self._classes)
        z = (z - z.mean(0)) / squared_width(z, spread).sqrt()
        gram = torch.cdist(z, z).square_().clamp_(max=30).mul_(-1 / math.log(2)).exp2_()
        weights = least_squares(gram, signs - signs.mean(0), z.new_tensor(0.05))
        near, rows = gram[:_SLOPE_ROWS], z[:_SLOPE_ROWS]
        return torch.cat([(near * w) @ z - (near @ w)[:, None] * rows for w in weights.T])


def mapped(x: Tensor, metric: Tensor) -> Tensor:
    return x * metric if metric.ndim == 1 else x @ metric


def _spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrix.double())
    return values.relu().to(matrix), vectors.to(matrix)


def _relative(values: Tensor) -> Tensor:
    return values / values.mean().clamp(min=1e-30)
