"""The gradients of an `ExemplarNetwork`, worked out by hand.

Autograd would keep and revisit every array of (members, centers, rows). Here there are two, they
stay in the cache, and the softmax's division is applied to the few outputs. Only the loss and the
direct terms go through autograd, and the tests hold the whole to its results.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from rbflow.nn.blocks import BUDGET
from rbflow.nn.exemplar.curves import Curves
from rbflow.nn.exemplar.network import ABSENT, ExemplarNetwork

_FAINTEST = -43.0  # In bits. Logits further below the highest would give denormals, which are slow.

Found = dict[Tensor, Tensor]  # The gradient of each parameter.


@dataclass(frozen=True)
class Penalties:
    lasso: float  # On the length of a feature's weights in a member's map.
    ramp_lasso: float  # On the sizes of the curves' bends.
    smoothing: float  # On monotone curves, and on their gains.


class Gradients:
    """The `centers` (k, d) pass through the curves with each batch, so that they stay real rows."""

    def __init__(self, network: ExemplarNetwork, centers: Tensor, penalties: Penalties) -> None:
        self._network, self._centers, self._penalties = network, centers, penalties
        self._space = centers.new_empty(0)

    @torch.no_grad()
    def __call__(self, x: Tensor, absent: Tensor, loss: Callable[[Tensor], Tensor]) -> Found:
        """Of the penalties and the `loss`, which takes the outputs as (members, outputs, n).

        Each member does without the centers that `absent` (members, k) marks.
        """
        network, k, found = self._network, len(self._centers), Found()
        columns = torch.cat([self._centers, x]).T.contiguous()
        parts = [_Embedded(group, columns) for group in network.embedding]
        e = parts[0].e
        for part in parts[1:]:
            e.add_(part.e)
        members, size, _ = e.shape
        e.sub_(e[:, :, :k].mean(2, keepdim=True))  # The expanded square cancels less near zero.
        centers, rows = e[:, :, :k].mT.contiguous(), e[:, :, k:]

        # The logits are slopes @ powers.
        precision = network.log_precision.exp()
        weighted = precision * centers
        level = network.log_height.masked_fill(absent, ABSENT) - (weighted * centers).sum(2)
        slopes = torch.cat([2 * weighted, -precision, level[:, :, None]], 2)
        powers = torch.cat([rows, rows * rows, rows.new_ones(members, 1, len(x))], 1)
        d_slopes, d_powers = self._through_softmax(x, slopes, powers, loss, found)

        d_linear, d_square, d_level = d_slopes.split(size, 2)
        pull = torch.addcmul(d_linear, d_level, centers, value=-1)
        found[network.log_height] = d_level
        found[network.log_precision] = (
            (pull + d_linear).mul_(centers).sub_(d_square).mul_(precision)
        )
        d_rows = d_powers[:, :size].addcmul_(d_powers[:, size:], rows, value=2)
        d_e = torch.cat([pull.mul_(precision).mul_(2).mT, d_rows], 2)
        for part in parts:
            part.backward(d_e, self._penalties, found)
        return found

    def _through_softmax(
        self, x: Tensor, slopes: Tensor, powers: Tensor, loss: Callable[..., Tensor], found: Found
    ) -> tuple[Tensor, Tensor]:
        """The gradients of the slopes, and of the powers but the constant one."""
        network, (members, k, _), n = self._network, slopes.shape, len(x)
        gains = [network.direct.log_gain.exp()] if network.direct else []
        # A last row of ones sums the activations.
        table = torch.cat([network.weight, *gains, slopes.new_ones(members, 1, k)], 1)
        together = min(max(2 * BUDGET.get(x.device.type, BUDGET["other"]) // (k * n), 1), members)
        blocks = [slice(start, start + together) for start in range(0, members, together)]
        if len(self._space) < (count := (members + together) * k * n):
            self._space = slopes.new_empty(count)
        h, scratch = self._space[:count].view(members + together, k, n).split([members, together])
        totals, in_bits = h.new_empty(members, table.shape[1], n), slopes / math.log(2)
        for some in blocks:
            own = torch.bmm(in_bits[some], powers[some], out=h[some])
            own.sub_(own.amax(1, keepdim=True)).clamp_(min=_FAINTEST).exp2_()
            torch.bmm(table[some], own, out=totals[some])

        sums = totals[:, -1:]
        means = totals[:, :-1] / sums
        d_means = self._through_loss(x, means, loss, found) / sums
        d_totals = torch.cat([d_means, -(d_means * means).sum(1, keepdim=True)], 1)
        d_table, d_slopes = torch.empty_like(table), torch.empty_like(slopes)
        d_powers = powers.new_empty(members, powers.shape[1] - 1, n)
        for some in blocks:
            own = h[some]
            torch.bmm(d_totals[some], own.mT, out=d_table[some])
            d_logits = torch.bmm(table[some].mT, d_totals[some], out=scratch[: len(own)]).mul_(own)
            torch.bmm(d_logits, powers[some].mT, out=d_slopes[some])
            torch.bmm(slopes[some, :, :-1].mT, d_logits, out=d_powers[some])
        found[network.weight] = d_table[:, : len(network.bias)]
        if network.direct:
            through_gains = d_table[:, len(network.bias) : -1] * gains[0]
            found[network.direct.log_gain] = found[network.direct.log_gain] + through_gains
        return d_slopes, d_powers

    @torch.enable_grad()
    def _through_loss(
        self, x: Tensor, means: Tensor, loss: Callable[[Tensor], Tensor], found: Found
    ) -> Tensor:
        """`means` are those of the centers' weights, and then of any gains."""
        bias, direct = self._network.bias[:, None], self._network.direct
        means = means.detach().requires_grad_()
        if not direct:
            return torch.autograd.grad(loss(means + bias), means)[0]
        further = direct(direct.values(x), means[:, len(bias) :])
        total = loss(means[:, : len(bias)] + bias + further)
        total = total + self._penalties.smoothing * direct.roughness()
        own = list(direct.parameters())
        d_means, *rest = torch.autograd.grad(total, [means, *own], materialize_grads=True)
        found.update(zip(own, rest, strict=True))
        return d_means


class _Embedded:
    """A group's part of e, and what its gradients need."""

    def __init__(self, group: Curves, columns: Tensor) -> None:
        self.group, self.map = group, group.gated_map()
        self.ramps = group.inputs(columns)
        self.values = group.values(self.ramps)
        self.e = group.mapped(self.values, self.map)

    def backward(self, d_e: Tensor, penalties: Penalties, found: Found) -> None:
        group, (members, _, count, curves) = self.group, self.map.shape
        if group.bends:
            d_map = torch.bmm(d_e, self.values.permute(1, 2, 0))
            # In this order, the next product finds a feature's gradients without a copy.
            by_curve = self.map.permute(0, 3, 2, 1).reshape(members, curves * count, -1)
            d_values = torch.bmm(by_curve, d_e).view(members * curves, count, -1).transpose(0, 1)
            d_ramps = torch.bmm(d_values, self.ramps.mT).view(count, members, curves, -1)
            bends = group.ramps.sign().mul_(penalties.ramp_lasso)
            found[group.ramps] = bends.add_(d_ramps.transpose(1, 2))
        else:
            d_map = d_e.flatten(0, 1) @ self.values[:, 0].T
        lengths = _by_feature(self.map * self.map).add_(1e-8).sqrt_()
        d_map = d_map.view_as(self.map).addcdiv_(self.map, lengths, value=penalties.lasso)
        found[group.gates] = _by_feature(d_map * group.map)
        found[group.map] = d_map.mul_(group.gates)


def _by_feature(weights: Tensor) -> Tensor:
    """Two sums are several times as quick as one over both axes."""
    return weights.sum(1, keepdim=True).sum(3, keepdim=True)
