"""The closed-form output layer, W = (H^T H + alpha I)^-1 H^T Y, from sums over blocks of rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from rbflow.errors import DivergedError, setting
from rbflow.nn.blocks import row_blocks
from rbflow.nn.distributed import all_sum, shard


class RidgeSolver:
    """Least squares from the activations `hidden(x)` to targets, for any number of alphas.

    `y` holds class codes, for one-hot targets, or real targets (n, outputs). H and Y are centered,
    which gives a bias that is not penalised. Sums are in float64: H^T H squares H's condition.
    """

    @torch.no_grad()
    def __init__(
        self,
        hidden: Callable[[Tensor], Tensor],
        x: Tensor,
        y: Tensor,
        outputs: int,
        weights: Tensor | None = None,
    ) -> None:
        origin = hidden(x[:: max(1, len(x) // 64)]).double().mean(0)  # near the mean: less cancels
        k = len(origin)
        self._interpolates = y.ndim == 2 and k >= len(x)
        mine = shard(len(x))
        x, y = x[mine], y[mine]
        weights = torch.ones(len(x), device=x.device) if weights is None else weights[mine]
        # A last column of ones in H gathers the sums of weights, activations and targets.
        gram, moment = origin.new_zeros(k + 1, k + 1), origin.new_zeros(k + 1, outputs)
        half = k // 2
        for rows in row_blocks(x, k // 4):
            h = torch.nn.functional.pad(hidden(x[rows]) - origin, (0, 1), value=1)
            weighted = h * weights[rows, None]
            gram[:, :half].addmm_(weighted.T, h[:, :half])  # eigh reads the lower triangle only
            gram[half:, half:].addmm_(weighted[:, half:].T, h[:, half:])
            if y.ndim == 1:
                moment.T.index_put_((y[rows],), weighted, accumulate=True)
            else:
                moment.addmm_(weighted.T, y[rows].double())
        all_sum(gram), all_sum(moment)
        if not gram.isfinite().all():
            raise DivergedError(
                "The activations are too large to solve for. Scale the features, or set "
                f"{setting('train.width')} to 'auto'."
            )
        total, sums = gram[k, k], gram[k, :k]
        self._mean_h, self._mean_y = origin + sums / total, moment[k] / total
        values, self._vectors = torch.linalg.eigh(gram[:k, :k] - sums.outer(sums) / total)
        self._values = values.clamp(min=0)
        self._moment = self._vectors.T @ (moment[:k] - sums.outer(self._mean_y))

    @property
    def unit(self) -> float:
        """The mean eigenvalue of H^T H: the natural unit for alpha."""
        return float(self._values.mean())

    def solve(self, alpha: float) -> tuple[Tensor, Tensor]:
        """Weights (outputs, k) and bias (outputs). alpha = 0 gives the pseudo-inverse's."""
        values = self._values + alpha
        noise = self._values[-1] * len(values) * torch.finfo(values.dtype).eps
        inverse = torch.where(values > noise, 1 / values, 0)
        weight = (self._vectors @ (self._moment * inverse[:, None])).T
        if self._interpolates and (free := self._vectors[:, values <= noise]).numel():
            # Of all exact solutions, take the classical one, whose weights sum to zero.
            along = free @ free.sum(0)
            weight = weight - weight.sum(1, keepdim=True) * along / along.sum().clamp(min=1e-12)
        return weight, self._mean_y - weight @ self._mean_h
