"""Learned curves for numeric features, and a linear map of them, for several members at once.

    e(x)      = sum_i g_i sum_r A_ir u_ir(x_i)
    u_ir(x_i) = sum_b a_irb ramp_ib(x_i)

A ramp rises from 0 to 1 between two neighbouring knots, so a curve is flat beyond the training
range. A feature's first curve starts as the identity, and its others at zero. Rows lie along the
last axis of the results, where the products and the softmax that follows are quickest.
"""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch import Tensor, nn

_KNOT_ROWS = 50_000
_FEW_INTERVALS = 8


class Curves(nn.Module):
    """The curves and maps of features that have about equally many knots, padded to the most."""

    features: Tensor  # (c)
    knots: Tensor  # (c, intervals + 1). Padding repeats a feature's last knot.

    def __init__(self, count: int, intervals: int, curves: int, members: int, size: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(count, dtype=torch.long))
        self.register_buffer("knots", torch.zeros(count, intervals + 1))
        # With one interval a curve is a straight line, and the map alone sets its slope.
        self.curves, self.bends = (curves, True) if intervals > 1 else (1, False)
        self.ramps = nn.Parameter(torch.zeros(count * self.bends, curves, members, intervals))
        self.map = nn.Parameter(torch.zeros(members, size, count, self.curves))
        self.gates = nn.Parameter(torch.ones(members, 1, count, 1))

    def gated_map(self) -> Tensor:
        return self.map * self.gates

    def values(self, columns: Tensor) -> Tensor:
        """From all features (d, n) to these curves' values (c * curves, members or 1, n)."""
        z, low, high = columns.index_select(0, self.features), self.knots[:, :-1], self.knots[:, 1:]
        if not self.bends:
            return (torch.minimum(torch.maximum(z, low), high) - low)[:, None]
        lengths = high - low
        slopes = torch.where(lengths > 0, 1 / lengths.clamp(min=1e-30), 0)
        ramps = (z[:, None] - low[:, :, None]).mul_(slopes[:, :, None]).clamp_(0, 1)
        identity = nn.functional.pad(lengths[:, None, None], (0, 0, 0, 0, 0, self.curves - 1))
        values = (self.ramps + identity).flatten(1, 2) @ ramps
        return values.reshape(len(z) * self.curves, self.ramps.shape[2], -1)

    def forward(self, columns: Tensor, gated_map: Tensor) -> Tensor:
        values = self.values(columns)
        if self.bends:
            return gated_map.flatten(2) @ values.transpose(0, 1)
        return (gated_map.flatten(2).flatten(0, 1) @ values[:, 0]).unflatten(0, self.map.shape[:2])


class CurveEmbedding(nn.Module):
    """From rows (n, d) to (members, dimensions, n). Make a new one with `spanning`.

    Each of `groups` gives a number of features, and the most intervals that any of them has.
    """

    def __init__(
        self, groups: Sequence[Sequence[int]], curves: int, members: int, dimensions: int
    ) -> None:
        super().__init__()
        self.sizes = [[list(group) for group in groups], curves, members, dimensions]
        self.groups = nn.ModuleList(Curves(c, q, curves, members, dimensions) for c, q in groups)
        self.n_features = sum(count for count, _ in groups)
        self.width = sum(c * max(q, members * curves * (q > 1)) for c, q in groups)  # For blocks.

    def __iter__(self) -> Iterator[Curves]:
        return cast(Iterator[Curves], iter(self.groups))

    @classmethod
    @torch.no_grad()
    def spanning(
        cls,
        x: Tensor,
        intervals: int,
        curves: int,
        members: int,
        dimensions: int,
        spread: float,
        generator: torch.Generator,
    ) -> "CurveEmbedding":
        """Knots over the rows x, and random maps under which the rows have about this `spread`."""
        sample = x[:: math.ceil(len(x) / _KNOT_ROWS)].cpu()
        ends = torch.stack(x.aminmax(dim=0), 1).cpu()
        knots = [_knots(*column, intervals) for column in zip(sample.T, ends, strict=True)]
        counts = torch.tensor([max(len(some) - 1, 1) for some in knots])
        kinds = (counts > 1).long() + (counts > _FEW_INTERVALS)
        features = [(kinds == kind).nonzero()[:, 0] for kind in kinds.unique()]
        made = cls([(len(f), int(counts[f].max())) for f in features], curves, members, dimensions)
        size = spread / math.sqrt(dimensions * float(sample.var(0, correction=0).sum()) or 1)
        for group, own in zip(made, features, strict=True):
            group.features = own
            for row, feature in zip(group.knots, own.tolist(), strict=True):
                row.fill_(knots[feature][-1])[: len(knots[feature])] = knots[feature]
            group.map.normal_(0, size, generator=generator)[..., 1:] /= 2
        return made.to(x.device)

    def maps(self) -> list[Tensor]:
        return [group.gated_map() for group in self]

    def forward(self, x: Tensor, maps: list[Tensor] | None = None) -> Tensor:
        columns = x.T.contiguous()
        first, *rest = map(lambda group, gated: group(columns, gated), self, maps or self.maps())
        return sum(rest, first)

    def by_feature(self, x: Tensor) -> Tensor:
        """Each feature's term of e(x), for a few rows: (members, dimensions, n, d)."""
        terms = x.new_empty(*self.maps()[0].shape[:2], *x.shape)
        for group, gated in zip(self, self.maps(), strict=True):
            values = group.values(x.T).unflatten(0, gated.shape[2:]).expand(-1, -1, len(gated), -1)
            terms[..., group.features] = torch.einsum("mdcr,crmn->mdnc", gated, values)
        return terms


def group_lasso(maps: list[Tensor]) -> Tensor:
    """The sum over members and features of the length of a feature's weights."""
    squares = torch.cat([(gated * gated).sum(1).sum(2) for gated in maps], 1)
    return (squares + 1e-8).sqrt().sum()


def _knots(values: Tensor, ends: Tensor, intervals: int) -> Tensor:
    """Half at quantiles of the values, and half at those of the distinct values."""
    if ((values == ends[0]) | (values == ends[1])).all():
        return ends
    distinct = torch.cat([values, ends]).unique()
    if len(distinct) <= intervals + 1:
        return distinct
    levels = torch.linspace(0, 1, intervals // 2 + 2)[1:-1]
    inner = [part[(levels * len(part)).long()] for part in (values.sort().values, distinct)]
    return torch.cat([*inner, ends]).unique()
