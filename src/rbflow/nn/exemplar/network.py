"""A normalised Gaussian RBF network whose centers are training rows, averaged over members.

    r_j^2(x) = (e(x) - e(x_j))^T D_j (e(x) - e(x_j))        D_j is diagonal
    y(x)     = w_0 + mean over members of sum_j w_j softmax_j(b_j - r_j^2)

Each member has its own e, D, b and w. All have the same rows x_j, so their shares merge. Monotone
features, trends and an exposure stay out of e, and add the terms of `DirectTerms`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rbflow.nn.base import Additive, Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.exemplar.curves import CurveEmbedding
from rbflow.nn.exemplar.direct import DirectTerms
from rbflow.nn.metrics import ALL, Distances

ABSENT = -1e30  # The logit of a center that a member does without.
_FAINTEST = -30.0  # Logits further below the highest would give denormals, which are slow.
_MEMBER_AXES = {"ramps": 2} | dict.fromkeys(
    ["embedded", "present", "log_precision", "log_height", "weight", "map", "gates"], 0
)
_MEMBER_AXES |= dict.fromkeys(["log_rise", "bends", "log_gain", "slopes"], 0)


class ExemplarNetwork(Network):
    """It holds the centers only as `embedded`, and `averages` of the rows around them to show."""

    kind, holds_centers = "exemplar", False
    embedded: Tensor  # (members, k, dimensions)
    present: Tensor  # (members, k): whether a member has a center.
    averages: Tensor  # (k, d)
    bias: Tensor

    def __init__(
        self, embedding: Sequence[Any], n_centers: int, n_outputs: int, direct: Sequence[int] = ()
    ) -> None:
        """`direct` counts the monotone features, the trends and the exposures."""
        super().__init__()
        self.config = {"embedding": list(embedding), "n_centers": n_centers, "n_outputs": n_outputs}
        self.embedding = CurveEmbedding(*embedding)
        features, (members, dimensions) = self.embedding.n_features, embedding[-2:]
        self.config["direct"] = list(direct)
        sizes = *direct, members, n_centers, n_outputs
        self.direct = DirectTerms(*sizes) if any(direct) else None
        self.register_buffer("embedded", torch.zeros(members, n_centers, dimensions))
        self.register_buffer("present", torch.ones(members, n_centers, dtype=torch.bool))
        self.register_buffer("averages", torch.zeros(n_centers, features))
        self.register_buffer("bias", torch.zeros(n_outputs))
        self.log_precision = nn.Parameter(torch.zeros(members, n_centers, dimensions))
        self.log_height = nn.Parameter(torch.zeros(members, n_centers))
        self.weight = nn.Parameter(torch.zeros(members, n_outputs, n_centers))
        self.log_scale = nn.Parameter(torch.zeros(()), requires_grad=False)

    def member_outputs(self, x: Tensor) -> Tensor:
        """(n, members, outputs), for any number of rows."""

        def outputs(rows: Tensor) -> Tensor:
            return self._unbiased(rows).permute(2, 0, 1) + self.bias

        return map_blocks(outputs, x, self._block_width)

    def forward(self, x: Tensor) -> Tensor:
        return (self._unbiased(x).mean(0).T + self.bias) * self.log_scale.exp()

    def scores(self, x: Tensor) -> Tensor:
        return map_blocks(self, x, self._block_width)

    @property
    def points(self) -> Tensor:
        return self.averages

    @property
    def shape(self) -> dict[str, Any]:
        members, centers, dimensions = self.embedded.shape
        widths = (2 * self.log_precision.detach().mean(2).exp()).rsqrt()
        return {
            "n_centers": centers,
            "kernel": "gaussian",
            "metric": "local",
            "rank": 0,
            "projection": dimensions,
            "n_layers": 1,
            "median_width": float(widths.median()),
            "members": members,
        }

    def shift(self, offsets: Tensor) -> None:
        self.bias += offsets / self.log_scale.exp()

    def shared(self, x: Tensor) -> Tensor:
        """The members' embeddings side by side, each under its centers' mean precision."""
        stretch = (self.log_precision.mean(1)[:, :, None] / 2).exp() * (2 / len(self.weight)) ** 0.5
        found = (self.embedding(x := x.to(stretch)) * stretch).flatten(0, 1).T
        return torch.cat([found, self.direct.coordinates(x)], 1) if self.direct else found

    def distance_function(self, which: Tensor | slice = ALL) -> Distances:
        centers, precision = self.embedded[:, which], self._mean_precision(which)
        level = torch.zeros_like(centers[:, :, 0])

        def distances(x: Tensor) -> Tensor:
            r2 = -_falling(self.embedding(x := x.to(centers)), centers, precision, level).sum(0).T
            return (r2 + self._apart(x, which).sum(2) if self.direct else r2).relu()

        return distances

    def activations(self, x: Tensor) -> Tensor:
        return self._activations(x).mean(0).T

    def split(self, x: Tensor, contrast: Tensor, baseline: Tensor) -> tuple[Tensor, Tensor]:
        """A slope is the members' weights, averaged by their activations. The baseline is 0."""
        h = self._activations(x)
        weights, bias = self.weight.mT @ contrast.T, contrast @ self.bias
        if self.direct:
            values = self.direct.values(x.to(bias))
            weights = weights + self.direct.center_weights(values, contrast)
            bias = bias + (self.direct.offsets(values).mean(0).T * contrast).sum(1)
        slopes = (h / h.sum(0) * weights).sum(0).T
        return slopes * self.log_scale.exp(), bias * self.log_scale.exp()

    def additive(self, quick: bool = False) -> Additive:
        """The terms are those of e(x), measured from the centers' mean, then any direct values."""
        dtype = torch.float32 if quick else self.bias.dtype
        members, _, dimensions = self.embedded.shape
        size = members * dimensions
        origin, precision = self.embedded.mean(1, keepdim=True), self.log_precision.exp()
        centers = self.embedded - origin
        level = self.log_height.masked_fill(~self.present, ABSENT)
        # The logits are in bits, since exp2 can be four times as fast as exp.
        level, precision = level / math.log(2), precision / math.log(2)
        level = (level - (precision * centers**2).sum(2))[:, :, None].to(dtype)
        slopes, bends = (2 * precision * centers).to(dtype), -precision.to(dtype)
        # A last row of ones sums the activations, so that only the outputs need dividing.
        weight = (self.weight + self.bias[:, None]) * self.log_scale.exp() / members
        weight = nn.functional.pad(weight, (0, 0, 0, 1), value=1).to(dtype)

        def terms(x: Tensor) -> Tensor:
            found = self.embedding.by_feature(x.to(self.bias)).flatten(0, 1).permute(1, 2, 0)
            found = found - origin.flatten() / x.shape[1]
            if self.direct:
                values = self.direct.values(x.to(self.bias)).permute(2, 0, 1)[:, None]
                owned = torch.arange(x.shape[1], device=x.device)[:, None] == self.direct.sources
                found = torch.cat([found, (values * owned[:, None]).flatten(2)], 2)
            return found.to(dtype)

        def head(sums: Tensor) -> Tensor:
            e = sums.T[:size].unflatten(0, (members, dimensions))
            logits = torch.baddbmm(level, slopes, e).baddbmm_(bends, e * e)
            h = logits.sub_(logits.amax(1, keepdim=True)).clamp_(min=3 * _FAINTEST).exp2_()
            totals = weight @ h
            outputs = (totals[:, :-1] / totals[:, -1:]).sum(0).T
            if not self.direct:
                return outputs
            gains = self.direct.gains(h) / totals[:, -1:]
            further = self.direct(sums.T[size:].unflatten(0, (members, -1)), gains)
            return outputs + further.mean(0).T * self.log_scale.exp()

        return Additive(
            terms, head, size + members * (len(self.direct.sources) if self.direct else 0)
        )

    def distance_parts(self, x: Tensor, points: Tensor, centers: Tensor) -> Tensor:
        terms = self.embedding.by_feature(torch.cat([x[None], points]).to(self.bias))
        offsets = terms[:, :, :1] - terms[:, :, 1:]
        pull = offsets.sum(3) * self._mean_precision(centers).mT
        parts = torch.einsum("mdk,mdkf->kf", pull, offsets)
        if self.direct:
            parts[:, self.direct.features] += self._apart(x[None].to(parts), centers)[0]
        return parts

    def of_members(self, chosen: NDArray[np.bool_]) -> "ExemplarNetwork":
        """A network of these members alone."""
        groups, curves, _, dimensions = self.embedding.sizes
        sizes = [groups, curves, int(chosen.sum()), dimensions]
        part = ExemplarNetwork(sizes, *list(self.config.values())[1:])
        members, state = torch.from_numpy(chosen).nonzero()[:, 0].to(self.bias.device), {}
        for name, tensor in self.state_dict().items():
            axis = _MEMBER_AXES.get(name.rpartition(".")[2])
            state[name] = tensor.clone() if axis is None else tensor.index_select(axis, members)
        part.load_state_dict(state, assign=True)
        return part

    @torch.no_grad()
    def set_baseline(self, mean: Tensor) -> None:
        """Make `mean` the bias. A member's activations sum to one, so no output changes."""
        self.weight.add_((self.bias - mean)[:, None])
        self.bias.copy_(mean)

    @property
    def _block_width(self) -> int:
        return max(self.present.numel(), self.embedding.width) // 3

    def _unbiased(self, x: Tensor) -> Tensor:
        """(members, outputs, n)."""
        outputs = self.weight @ (h := self._activations(x))
        if not self.direct:
            return outputs
        return outputs + self.direct(self.direct.values(x.to(h)), self.direct.gains(h))

    def _apart(self, x: Tensor, which: Tensor | slice) -> Tensor:
        """(n, centers, monotone). No activation depends on it, but a person would call two rows of
        very different incomes unlike."""
        assert self.direct
        own, others = map(self.direct.coordinates, (x, self.averages[which]))
        return (own[:, None] - others).square()

    def _logits(self, x: Tensor) -> Tensor:
        """b - r^2, as (members, k, n)."""
        heights = self.log_height.masked_fill(~self.present, ABSENT)
        e = self.embedding(x.to(self.bias.dtype))
        return _falling(e, self.embedded, self.log_precision.exp(), heights)

    def _activations(self, x: Tensor) -> Tensor:
        logits = self._logits(x)
        h = logits.sub_(logits.amax(1, keepdim=True)).clamp_(min=2 * _FAINTEST).exp_()
        return h.div_(h.sum(1, keepdim=True))

    def _mean_precision(self, which: Tensor | slice) -> Tensor:
        """Precisions whose sum over the members that have a center gives r^2 in widths."""
        share = self.present[:, which] / self.present[:, which].sum(0).to(self.bias)
        return 2 * self.log_precision[:, which].exp() * share[:, :, None]


def _falling(e: Tensor, centers: Tensor, precision: Tensor, heights: Tensor) -> Tensor:
    """heights - r^2, as one batched product. The expansion cancels less near the origin."""
    origin = centers.detach().mean(1, keepdim=True)
    e, centers = e - origin.mT, centers - origin
    weighted = precision * centers
    level = heights - (weighted * centers).sum(2)
    slopes = torch.cat([2 * weighted, -precision], 2)
    return torch.baddbmm(level[:, :, None], slopes, torch.cat([e, e * e], 1))
