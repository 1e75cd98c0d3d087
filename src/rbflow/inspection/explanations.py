"""Why a prediction was made: the winning class's lead, split among the centers.

    lead = sum_j (w_j,winner - w_j,runner-up) (h_j - resting h_j) + bias

Where centers vote for their own class and fade with distance, a center rests at zero, and its share
is its vote. Elsewhere the raw product w h would credit the farthest centers or the largest weights,
so a center rests at its mean activation over the training rows.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.model.centers import Head
from rbflow.nn.blocks import map_blocks, row_blocks
from rbflow.nn.metrics import Local


@dataclass(frozen=True)
class Prototype:
    """A center. `examples` index the nearest training rows of its class, and `support` counts the
    training rows to which it is the nearest center. A table's has `values`, in the user's units."""

    center: int
    label: Any
    support: int
    examples: list[int]
    values: dict[str, Any] | None


@dataclass(frozen=True)
class FeatureGap:
    """One column's part in the squared distance to a prototype. The gaps add up to it."""

    column: str
    value: Any
    prototype_value: Any
    gap: float


@dataclass(frozen=True)
class Reason:
    """A prototype's share of the lead. `distance` is in widths; `features` are nearest first."""

    prototype: Prototype
    share: float
    distance: float
    features: list[FeatureGap]


@dataclass(frozen=True)
class Explanation:
    """The reasons' shares + remainder + bias = lead = ln(p(label) / p(runner_up)).

    With stacked layers the shares are first-order estimates, the remainder takes up their error,
    and `exact` is false. `feature_effects` says how far the lead would fall if a column took its
    average value, largest first. `against` is the most negative share within the remainder.
    """

    label: Any
    runner_up: Any
    confidence: float
    novelty: float
    is_novel: bool
    lead: float
    reasons: list[Reason]
    remainder: float
    bias: float
    exact: bool
    against: Reason | None = None
    feature_effects: dict[str, float] = field(default_factory=dict)
    heat_map: NDArray[np.floating] | None = field(default=None, repr=False)


class Shares(NamedTuple):
    classes: Tensor  # (n, 2): winner and runner-up
    confidence: Tensor
    lead: Tensor
    bias: Tensor
    shares: Tensor  # (n, centers)
    distances: Tensor  # (n, centers), in widths


def explain(
    head: Head,
    features: NDArray[np.float32],
    prototypes: list[Prototype],
    top: int,
    groups: dict[str, slice],
    values: list[dict[str, Any]],
) -> list[Explanation]:
    """Each row's `top` largest shares and, for a table, the columns behind them.

    `groups` are each column's features, and `values` each row's cells.
    """
    x, novelty, labels = head.tensor(features), head.novelty(features), head.classes.tolist()
    widths = [part.stop - part.start for part in groups.values()]
    owners = head.tensor(np.repeat(np.arange(len(groups)), widths))  # each feature's column

    def gaps(row: int, centers: Tensor) -> list[list[FeatureGap]]:
        if not groups:
            return [[] for _ in centers]
        parts = feature_gaps(head, x[row], centers)
        sums = parts.new_zeros(len(centers), len(groups)).index_add_(1, owners, parts)
        found = []
        for center, column_gaps in zip(centers.tolist(), sums.tolist(), strict=True):
            own = prototypes[center].values or {}
            pairs = sorted(zip(groups, column_gaps, strict=True), key=lambda pair: pair[1])
            found.append([FeatureGap(c, values[row][c], own[c], gap) for c, gap in pairs])
        return found

    def effects(row: int, classes: Tensor) -> dict[str, float]:
        falls = column_effects(head, x[row], classes, owners).tolist() if groups else []
        return dict(sorted(zip(groups, falls, strict=True), key=lambda pair: -pair[1]))

    found = []
    for block in row_blocks(x, len(prototypes)):
        split = split_lead(head, x[block])
        for row, one in enumerate(map(Shares._make, zip(*split, strict=True)), block.start):
            shares, centers = one.shares.topk(min(top, len(prototypes)))
            lowest, opponent = one.shares.min(0, keepdim=True)
            opposed = bool(lowest < shares[-1].clamp(max=0))
            centers = torch.cat([centers, opponent]) if opposed else centers
            named = [prototypes[center] for center in centers]
            numbers = one.shares[centers].tolist(), one.distances[centers].tolist()
            reasons = list(map(Reason, named, *numbers, gaps(row, centers)))
            found.append(
                Explanation(
                    label=labels[one.classes[0]],
                    runner_up=labels[one.classes[1]],
                    confidence=float(one.confidence),
                    novelty=float(novelty[row]),
                    is_novel=bool(novelty[row] > head.novelty_threshold),
                    lead=float(one.lead),
                    reasons=reasons[: len(shares)],
                    against=reasons[-1] if opposed else None,
                    remainder=float(one.lead - one.bias - shares.sum()),
                    bias=float(one.bias),
                    exact=len(head.network.layers) == 1,
                    feature_effects=effects(row, one.classes),
                )
            )
    return found


def lead_of(scores: Tensor, classes: Tensor) -> Tensor:
    pair = scores.gather(1, classes.expand(len(scores), 2))
    return pair[:, 0] - pair[:, 1]


@torch.no_grad()
def split_lead(head: Head, x: Tensor) -> Shares:
    """Every center's share for each of a block of rows."""
    network, layer = head.network, head.network.first
    r2 = layer.squared_distances(x.double())
    h, rest = layer.activate(r2).requires_grad_(), head.tensor(head.resting_activation)
    with torch.enable_grad():
        scores = network.from_activations(h)
        classes = scores.sort(dim=1, descending=True, stable=True).indices[:, :2]
        lead = lead_of(scores, classes)
        (slopes,) = torch.autograd.grad(lead.sum(), h)
    bias = lead_of(network.from_activations(rest[None]).expand_as(scores), classes)
    confidence = scores.softmax(1).amax(1)
    shares = slopes * (h - rest)
    return Shares(classes, confidence, lead.detach(), bias, shares, r2.sqrt() / layer.widths)


@torch.no_grad()
def feature_gaps(head: Head, x: Tensor, centers: Tensor) -> Tensor:
    """(x - c_j)_i [R_j (x - c_j)]_i / s_j^2 for one row x and some centers: (centers, d)."""
    layer = head.network.first
    gap = (x.double() - layer.centers[centers]).requires_grad_()
    with torch.enable_grad():
        z = layer.shared(gap)
        if isinstance(layer.metric, Local):
            along = (layer.metric.factors[:, centers] * z).sum(2).T
            z = torch.cat([z * layer.metric.log_scale[centers].exp(), along], 1)
        (slope,) = torch.autograd.grad(z.square().sum() / 2, gap)
    return gap * slope / layer.widths.expand(layer.n_centers)[centers, None].square()


@torch.no_grad()
def column_effects(head: Head, x: Tensor, classes: Tensor, owners: Tensor) -> Tensor:
    """The fall in one row's lead when each column in turn takes its average value."""
    average = head.tensor(head.mean_features).to(x)

    def leads(masked: Tensor) -> Tensor:
        rows = torch.where(owners == masked[:, None], average, x)
        return lead_of(head.network.scores(rows), classes)

    found = map_blocks(leads, torch.arange(-1, int(owners[-1]) + 1, device=x.device), len(x))
    return found[0] - found[1:]
