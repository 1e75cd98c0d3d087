"""Why a prediction was made: the winning class's lead, split among the centers.

    lead = sum_j (w_j,winner - w_j,runner-up) (h_j - resting h_j) + bias

Where centers vote for their own class and fade with distance, a center rests at zero, and its share
is its vote. Elsewhere the raw product w h would credit the farthest centers or the largest weights,
so a center rests at its mean activation over the training rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.encoders.base import Matrix
from rbflow.errors import check_count
from rbflow.model.examples import nearest_to_centers
from rbflow.model.fitted import Model
from rbflow.nn.blocks import map_blocks, row_blocks
from rbflow.nn.metrics import Local


@dataclass(frozen=True)
class Prototype:
    """One center of the network.

    Attributes
    ----------
    center : int
        Its position in `centers_`.
    label : label
        The class that it stands for.
    support : int
        The number of training examples to which it is the nearest center.
    examples : list of int
        The positions of the nearest training examples of its class.
    values : dict or None
        For a table, its value in each column, held within the training range.
    """

    center: int
    label: Any
    support: int
    examples: list[int]
    values: dict[str, Any] | None


@dataclass(frozen=True)
class FeatureGap:
    """One column's part of the squared distance from an input to a prototype.

    Attributes
    ----------
    column : str
        The column's name.
    value : object
        The input's value.
    prototype_value : object
        The prototype's value.
    gap : float
        The part. The parts add up to the squared distance, and can be negative where the metric
        mixes columns.
    """

    column: str
    value: Any
    prototype_value: Any
    gap: float


@dataclass(frozen=True)
class Reason:
    """One prototype's part in a prediction.

    Attributes
    ----------
    prototype : Prototype
        The prototype.
    share : float
        Its part of the lead.
    distance : float
        From the input to the prototype, in widths.
    features : list of FeatureGap
        For a table, the columns, nearest first.
    """

    prototype: Prototype
    share: float
    distance: float
    features: list[FeatureGap]


@dataclass(frozen=True)
class Explanation:
    """Why one input got its prediction: the reasons' shares + remainder + bias = lead.

    Attributes
    ----------
    label : label
        The predicted class.
    runner_up : label
        The second likeliest class.
    confidence : float
        The probability of `label`.
    novelty : float
        How unlike the training data the input is.
    is_novel : bool
        Whether that is above the model's threshold.
    lead : float
        ln(p(label) / p(runner_up)).
    reasons : list of Reason
        The prototypes with the largest shares, largest first.
    remainder : float
        The shares of all other prototypes together.
    bias : float
        The lead when every center is at rest.
    exact : bool
        False with stacked layers. The shares are then first-order estimates, and the remainder
        takes up their error.
    against : Reason or None
        The prototype within the remainder that speaks most against the label.
    feature_effects : dict
        How far the lead would fall if a column took its average value, largest first.
    heat_map : ndarray or None
        For an image, the regions that bring it nearer to its top prototype, from 0 to 1.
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


class Explainer:
    """Keeps a model's prototypes, which take a pass over its examples to find."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def prototypes(self) -> list[Prototype]:
        model, summary = self.model, self.model.summary
        rows: list[list[int]] = [[] for _ in summary.support]
        if examples := model.stored_examples:
            X, strata = examples.features, model.task.strata(examples.labels)
            rows = nearest_to_centers(model.network, summary.center_labels, X, strata)
        # Training can push a center past the data, to a price below zero that nobody can read.
        decoded = model.encoder.decode(model.centers.clip(*summary.feature_range))
        values = decoded.to_dict("records") or [None] * len(rows)
        labels = model.task.decode(summary.center_labels).tolist()
        return list(
            map(Prototype, range(len(rows)), labels, summary.support.tolist(), rows, values)
        )

    def explain(self, X: Any, top: int = 3) -> list[Explanation]:
        encoder = self.model.encoder
        features = encoder.transform(X)
        found = self.explain_features(features, top, encoder.as_read(X, features))
        maps = encoder.heat_maps(X, [self._pull(one.reasons[0].prototype) for one in found])
        return [replace(one, heat_map=heat) for one, heat in zip_longest(found, maps)]

    def explain_features(
        self, features: Matrix, top: int = 3, rows: pd.DataFrame | None = None
    ) -> list[Explanation]:
        """`explain` for encoded inputs, and so without heat maps. `rows` are their cells."""
        check_count("top", top)
        rows = self.model.encoder.decode(features) if rows is None else rows
        return _explain(self.model, features, self.prototypes, top, rows.to_dict("records"))

    def _pull(self, prototype: Prototype) -> Callable[[Tensor], Tensor]:
        """How much nearer features are to this prototype than to the average center."""
        layer = self.model.network.first

        def pull(features: Tensor) -> Tensor:
            r2 = layer.squared_distances(features.to(layer.centers))
            return (r2.mean(1) - r2[:, prototype.center]).to(features)

        return pull


def _explain(
    model: Model, features: Matrix, prototypes: list[Prototype], top: int, values: list[dict]
) -> list[Explanation]:
    """Each row's `top` largest shares and, where inputs have columns, the columns behind them."""
    x, novelty, labels = model.tensor(features), model.novelty_of(features), model.classes.tolist()
    groups = model.encoder.groups
    widths = [part.stop - part.start for part in groups.values()]
    owners = model.tensor(np.repeat(np.arange(len(groups)), widths))  # each feature's column

    def gaps(row: int, centers: Tensor) -> list[list[FeatureGap]]:
        if not groups:
            return [[] for _ in centers]
        parts = feature_gaps(model, x[row], centers)
        sums = parts.new_zeros(len(centers), len(groups)).index_add_(1, owners, parts)
        found = []
        for center, column_gaps in zip(centers.tolist(), sums.tolist(), strict=True):
            own = prototypes[center].values or {}
            pairs = sorted(zip(groups, column_gaps, strict=True), key=lambda pair: pair[1])
            found.append([FeatureGap(c, values[row][c], own[c], gap) for c, gap in pairs])
        return found

    def effects(row: int, classes: Tensor) -> dict[str, float]:
        falls = column_effects(model, x[row], classes, owners).tolist() if groups else []
        return dict(sorted(zip(groups, falls, strict=True), key=lambda pair: -pair[1]))

    found = []
    for block in row_blocks(x, len(prototypes)):
        split = split_lead(model, x[block])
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
                    is_novel=bool(novelty[row] > model.detector.threshold),
                    lead=float(one.lead),
                    reasons=reasons[: len(shares)],
                    against=reasons[-1] if opposed else None,
                    remainder=float(one.lead - one.bias - shares.sum()),
                    bias=float(one.bias),
                    exact=len(model.network.layers) == 1,
                    feature_effects=effects(row, one.classes),
                )
            )
    return found


def lead_of(scores: Tensor, classes: Tensor) -> Tensor:
    pair = scores.gather(1, classes.expand(len(scores), 2))
    return pair[:, 0] - pair[:, 1]


@torch.no_grad()
def split_lead(model: Model, x: Tensor) -> Shares:
    """Every center's share for each of a block of rows."""
    network, layer = model.network, model.network.first
    r2 = layer.squared_distances(x.double())
    h, rest = layer.activate(r2).requires_grad_(), model.tensor(model.summary.resting_activation)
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
def feature_gaps(model: Model, x: Tensor, centers: Tensor) -> Tensor:
    """(x - c_j)_i [R_j (x - c_j)]_i / s_j^2 for one row x and some centers: (centers, d)."""
    layer = model.network.first
    gap = (x.double() - layer.centers[centers]).requires_grad_()
    with torch.enable_grad():
        z = layer.shared(gap)
        if isinstance(layer.metric, Local):
            along = (layer.metric.factors[:, centers] * z).sum(2).T
            z = torch.cat([z * layer.metric.log_scale[centers].exp(), along], 1)
        (slope,) = torch.autograd.grad(z.square().sum() / 2, gap)
    return gap * slope / layer.widths.expand(layer.n_centers)[centers, None].square()


@torch.no_grad()
def column_effects(model: Model, x: Tensor, classes: Tensor, owners: Tensor) -> Tensor:
    """The fall in one row's lead when each column in turn takes its average value."""
    average = model.tensor(model.summary.mean_features).to(x)

    def leads(masked: Tensor) -> Tensor:
        rows = torch.where(owners == masked[:, None], average, x)
        return lead_of(model.network.scores(rows), classes)

    found = map_blocks(leads, torch.arange(-1, int(owners[-1]) + 1, device=x.device), len(x))
    return found[0] - found[1:]
