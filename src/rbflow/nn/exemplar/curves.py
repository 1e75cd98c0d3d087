"""Learned curves for numeric features, and a linear map of them, for several members at once.

    e(x)      = sum_i g_i sum_r A_ir u_ir(x_i)
    u_ir(x_i) = sum_b a_irb ramp_ib(x_i)

A ramp rises from 0 to 1 between two neighbouring knots, so a curve is flat beyond the training
range. A feature's first curve starts as the identity, and its others at zero. Rows lie along the
last axis of the results, where the products and the softmax that follows are quickest.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

_KNOT_ROWS, _MEAN_ROWS = 50_000, 2000
_FEW_INTERVALS = 8


class Ramps(nn.Module):
    """The ramps of features that have about equally many knots, padded to the most.

    With `blanks`, a missing value takes each ramp's mean. The median that fills it would bend the
    curve there, toward whatever is special about the rows that lack a value.
    """

    features: Tensor  # (c)
    knots: Tensor  # (c, intervals + 1). Padding repeats a feature's last knot.
    flags: Tensor  # (c): the feature that marks a missing value, or -1.
    usual: Tensor  # (c, intervals, 1): the mean over the rows that have a value.

    def __init__(self, count: int, intervals: int, blanks: bool) -> None:
        super().__init__()
        self.blanks = blanks
        self.register_buffer("features", torch.zeros(count, dtype=torch.long))
        self.register_buffer("knots", torch.zeros(count, intervals + 1))
        if blanks:
            self.register_buffer("flags", torch.full((count,), -1))
            self.register_buffer("usual", torch.zeros(count, intervals, 1))

    def place(self, x: Tensor, knots: Mapping[int, Tensor], blanks: Mapping[int, int]) -> None:
        """Take the features that have these `knots`, and measure them on the rows x."""
        self.features.copy_(torch.tensor(list(knots)))
        for row, own in zip(self.knots, knots.values(), strict=True):
            row.fill_(own[-1])[: len(own)] = own
        if self.blanks and knots:
            self.flags.copy_(torch.tensor([blanks.get(feature, -1) for feature in knots]))
            columns = x[:: math.ceil(len(x) / _MEAN_ROWS)].T
            known = (1 - self._missing(columns)).sum(2, keepdim=True).clamp(min=1)
            self.usual.copy_(self.ramp_values(columns).sum(2, keepdim=True) / known)

    def ramp_values(self, columns: Tensor) -> Tensor:
        """From all features (d, n) to (c, intervals, n)."""
        z, low = columns.index_select(0, self.features), self.knots[:, :-1]
        lengths = self.knots[:, 1:] - low
        slopes = torch.where(lengths > 0, 1 / lengths.clamp(min=1e-30), 0)
        ramps = (z[:, None] - low[:, :, None]).mul_(slopes[:, :, None]).clamp_(0, 1)
        if not self.blanks:
            return ramps
        missing = self._missing(columns)
        return ramps.lerp_(self.usual, missing)

    def _missing(self, columns: Tensor) -> Tensor:
        flags = columns.index_select(0, self.flags.clamp(min=0))
        return (flags * (self.flags >= 0)[:, None])[:, None]


class Curves(Ramps):
    """Some features' curves, and the map of those."""

    def __init__(
        self, curves: int, members: int, size: int, count: int, intervals: int, blanks: bool = False
    ) -> None:
        super().__init__(count, intervals, blanks)
        # With one interval a curve is a straight line, and the map alone sets its slope.
        self.curves, self.bends = (curves, True) if intervals > 1 else (1, False)
        self.ramps = nn.Parameter(torch.zeros(count * self.bends, curves, members, intervals))
        self.map = nn.Parameter(torch.zeros(members, size, count, self.curves))
        self.gates = nn.Parameter(torch.ones(members, 1, count, 1))

    def gated_map(self) -> Tensor:
        return self.map * self.gates

    def inputs(self, columns: Tensor) -> Tensor:
        """From all features (d, n) to (c, intervals, n). A line's one ramp keeps its length."""
        if self.bends:
            return self.ramp_values(columns)
        z, low, high = columns.index_select(0, self.features), self.knots[:, :1], self.knots[:, 1:]
        return (torch.minimum(torch.maximum(z, low), high) - low)[:, None]

    def values(self, inputs: Tensor) -> Tensor:
        """The curves' values: (c * curves, members or 1, n)."""
        if not self.bends:
            return inputs
        rises = self.ramps.clone()
        rises[:, 0] += self.knots.diff()[:, None]
        return torch.bmm(rises.flatten(1, 2), inputs).unflatten(1, rises.shape[1:3]).flatten(0, 1)

    def mapped(self, values: Tensor, gated_map: Tensor) -> Tensor:
        if self.bends:
            return torch.bmm(gated_map.flatten(2), values.transpose(0, 1))
        return (gated_map.flatten(2).flatten(0, 1) @ values[:, 0]).unflatten(0, self.map.shape[:2])

    def forward(self, columns: Tensor) -> Tensor:
        return self.mapped(self.values(self.inputs(columns)), self.gated_map())


class CurveEmbedding(nn.Module):
    """From rows (n, d) to (members, dimensions, n). Make a new one with `spanning`.

    Each of `groups` gives a number of features, the most intervals that any of them has, and
    optionally whether any may be missing.
    """

    def __init__(
        self, groups: Sequence[Sequence[Any]], curves: int, members: int, dimensions: int
    ) -> None:
        super().__init__()
        self.sizes = [[list(group) for group in groups], curves, members, dimensions]
        self.groups = nn.ModuleList(Curves(curves, members, dimensions, *g) for g in groups)
        self.n_features = sum(count for count, *_ in groups)
        self.width = sum(c * max(q, members * curves * (q > 1)) for c, q, *_ in groups)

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
        blanks: Mapping[int, int] = {},
        ignored: Collection[int] = (),
    ) -> "CurveEmbedding":
        """Knots over the rows x, and random maps under which the rows have about this `spread`.

        `blanks` gives the flag of each feature that may be missing. The `ignored` features get a
        range of no length, so that their terms are always zero.
        """
        sample, every = x[:: math.ceil(len(x) / _KNOT_ROWS)].cpu(), range(x.shape[1])
        knots = knots_of(x, every, blanks, intervals)
        knots = [torch.zeros(2) if feature in ignored else knots[feature] for feature in every]
        counts = torch.tensor([max(len(some) - 1, 1) for some in knots])
        kinds = (counts > 1).long() + (counts > _FEW_INTERVALS)
        features = [(kinds == kind).nonzero()[:, 0].tolist() for kind in kinds.unique()]
        groups = [(len(f), int(counts[f].max()), not blanks.keys().isdisjoint(f)) for f in features]
        made = cls([(c, q, some and q > 1) for c, q, some in groups], curves, members, dimensions)
        variances = sample.var(0, correction=0)
        variances[list(ignored)] = 0
        size = spread / math.sqrt(dimensions * float(variances.sum()) or 1)
        for group, own in zip(made, features, strict=True):
            group.place(sample, {feature: knots[feature] for feature in own}, blanks)
            group.map.normal_(0, size, generator=generator)[..., 1:] /= 2
        return made.to(x.device)

    @torch.no_grad()
    def ripple(self, size: float, generator: torch.Generator) -> None:
        """Give all curves but the first a random value at each knot, so that a single value of a
        feature, such as one day, can be told from its neighbours from the start."""
        for group in self if size else ():
            further = group.ramps[:, 1:]
            values = torch.randn(*further.shape[:3], further.shape[3] + 1, generator=generator)
            further.add_(values.diff().to(further), alpha=size)

    def forward(self, x: Tensor) -> Tensor:
        columns = x.T.contiguous()
        first, *rest = (group(columns) for group in self)
        return sum(rest, first)

    def by_feature(self, x: Tensor) -> Tensor:
        """Each feature's term of e(x), for a few rows: (members, dimensions, n, d)."""
        terms = x.new_empty(*next(iter(self)).map.shape[:2], *x.shape)
        for group in self:
            gated, values = group.gated_map(), group.values(group.inputs(x.T))
            values = values.unflatten(0, gated.shape[2:]).expand(-1, -1, len(gated), -1)
            terms[..., group.features] = torch.einsum("mdcr,crmn->mdnc", gated, values)
        return terms


def knots_of(
    x: Tensor, features: Iterable[int], blanks: Mapping[int, int], intervals: int
) -> list[Tensor]:
    sample, found = x[:: math.ceil(len(x) / _KNOT_ROWS)].cpu(), []
    ends = torch.stack(x.aminmax(dim=0), 1).cpu()
    for feature in features:
        known = sample[:, blanks[feature]] == 0 if feature in blanks else slice(None)
        found.append(_knots(sample[known, feature], ends[feature], intervals))
    return found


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
