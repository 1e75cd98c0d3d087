"""The features that act on an exemplar network's outputs directly, outside its distances.

    y(x) += sum_i s_i m_i(x_i) sum_j h_j(x) g_ji  +  trend(t)  +  c ln(exposure)

A curve m_i is a sum of rising ramps with positive weights, each gain g_ji is positive, and the
activations h_j do not depend on x_i. So y rises with x_i for s_i = 1, and falls for -1, whatever
the other features are. Those still set the slope, through h.

The trend is a straight line over the training range. After that it moves to a level of its own, and
goes on with a slope that fades.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from rbflow.nn.exemplar.curves import Ramps, knots_of

INTERVALS = 32
START = 0.5  # How far a monotone curve rises at first, over its whole range.
REACH = 0.5  # A trend goes on for at most this share of the training range, in either direction.
_STEP = 1024.0  # How quickly it moves to its later level.
_LEAST_EXPOSURE = 1e-37


class DirectTerms(Ramps):
    """`features` are the monotone ones. `others` are any time, and then any exposure."""

    others: Tensor
    signs: Tensor  # (outputs, monotone)
    ends: Tensor  # The first and the last time of training.
    onward: Tensor  # (outputs, 0 or 2): the step after the last, and the slope for each range.
    exposure_slopes: Tensor  # (outputs, 0 or 1)

    def __init__(
        self, monotone: int, trends: int, exposures: int, members: int, centers: int, outputs: int
    ) -> None:
        super().__init__(monotone, INTERVALS, blanks=True)
        self.counts = [monotone, trends, exposures]
        self.register_buffer("others", torch.zeros(trends + exposures, dtype=torch.long))
        self.register_buffer("signs", torch.zeros(outputs, monotone))
        self.register_buffer("ends", torch.zeros(2 * trends))
        self.register_buffer("onward", torch.zeros(outputs, 2 * trends))
        self.register_buffer("exposure_slopes", torch.zeros(outputs, exposures))
        self.log_rise = nn.Parameter(torch.zeros(members, monotone, 1))
        self.bends = nn.Parameter(torch.zeros(members, monotone, INTERVALS))
        self.log_gain = nn.Parameter(torch.zeros(members, monotone, centers))
        self.slopes = nn.Parameter(torch.zeros(members, outputs, trends))

    @torch.no_grad()
    def span(
        self,
        x: Tensor,
        signs: Mapping[int, int],
        blanks: Mapping[int, int],
        others: Sequence[int],
        direction: Tensor,
        exposure_slope: float,
    ) -> None:
        """Place the ramps over the rows x. `direction` (outputs) is that of a rising prediction."""
        knots = knots_of(x, signs, blanks, INTERVALS - 1)  # It may give one interval more.
        self.place(x, dict(zip(signs, knots, strict=True)), blanks)
        self.others.copy_(torch.tensor(others))
        self.signs.copy_(direction[:, None] * direction.new_tensor(list(signs.values())))
        self.ends.copy_(torch.stack(x[:, self.others[: self.counts[1]]].aminmax(dim=0)).flatten())
        self.exposure_slopes.fill_(exposure_slope)
        intervals = (self.knots.diff() > 0).sum(1, keepdim=True).clamp(min=1)
        self.log_rise.copy_((START / intervals).log())

    @property
    def sources(self) -> Tensor:
        """The feature behind each of the `values`."""
        return torch.cat([self.features, *[self.others[: self.counts[1]]] * 2, self.others])

    def values(self, x: Tensor) -> Tensor:
        """(members, sources, n): the curves m, the three terms of a trend, and the log exposure."""
        columns, (monotone, trends, exposures), found = x.T, self.counts, []
        if monotone:
            rises = nn.functional.softplus(self.log_rise + self.bends).transpose(0, 1)
            found.append((rises @ (self.ramp_values(columns) - self.usual)).transpose(0, 1))
        if trends:
            z, (low, high) = columns.index_select(0, self.others[:trends]), self.ends
            length = (high - low).maximum(z.new_tensor(1e-6))
            before, after = (z - low).clamp(max=0) / length, (z - high).clamp(min=0) / length
            line = z.maximum(low).minimum(high) + length * REACH * (before / REACH).tanh()
            found += [line, (after * _STEP).tanh(), REACH * (after / REACH).tanh()]
        if exposures:
            amounts = columns.index_select(0, self.others[trends:])
            found.append(amounts.maximum(amounts.new_tensor(_LEAST_EXPOSURE)).log())
        return torch.cat([part.expand(len(self.slopes), -1, -1) for part in found], 1)

    def forward(self, values: Tensor, gains: Tensor) -> Tensor:
        """(members, outputs, n), given the `gains` of the same rows."""
        monotone = self.counts[0]
        if not monotone:
            return self.offsets(values)
        curves = self.signs.to(gains) @ (gains * values[:, :monotone])
        return curves + self.offsets(values) if len(self.others) else curves

    def gains(self, h: Tensor) -> Tensor:
        """The centers' gains, averaged by the activations (members, k, n)."""
        return self.log_gain.exp().to(h) @ h

    def offsets(self, values: Tensor) -> Tensor:
        """The part of `forward` that belongs to no center."""
        fixed = torch.cat([self.onward, self.exposure_slopes], 1).expand(len(self.slopes), -1, -1)
        return torch.cat([self.slopes, fixed], 2).to(values) @ values[:, self.counts[0] :]

    def center_weights(self, values: Tensor, contrast: Tensor) -> Tensor:
        """(members, k, n): what the curves add to each center's weight, along each contrast."""
        return self.log_gain.exp().mT @ ((contrast @ self.signs).T * values[:, : self.counts[0]])

    def coordinates(self, x: Tensor) -> Tensor:
        """(n, monotone): the curves at their usual gain, by which rows can be compared."""
        gains = self.log_gain.exp().mean(2, keepdim=True)
        return (gains * self.values(x)[:, : self.counts[0]]).mean(0).T

    def roughness(self) -> Tensor:
        """How far the curves are from even, and the centers from one gain."""
        return self.bends.square().mean(2).sum() + self.log_gain.square().mean(2).sum()
