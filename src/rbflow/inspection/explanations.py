"""Why a prediction was made: the winning class's lead, or the number, split among the centers.

    lead = sum_j (w_j,winner - w_j,runner-up) (h_j - resting h_j) + bias

Where centers vote for their own class and fade with distance, a center rests at zero, and its share
is its vote. Elsewhere the raw product w h would credit the farthest centers or the largest weights,
so a center rests at its mean activation over the training rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.checks import Encoded
from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError, check_count
from rbflow.inspection import display
from rbflow.inspection.contributions import outputs_at_average
from rbflow.inspection.prototypes import Prototype, describe_prototypes
from rbflow.model.decisions import choose_classes
from rbflow.model.fitted import Model
from rbflow.nn.blocks import row_blocks
from rbflow.nn.threads import threads_for
from rbflow.tasks.base import Answer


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
    weight : float
        Its activation, above its rest. The weights of an exemplar network sum to one.
    output : float
        The lead that it pulls toward: share = weight * (output - bias). For numbers this is its
        learned output weight in the target's units, which can differ from its own target.
    """

    prototype: Prototype
    share: float
    distance: float
    features: list[FeatureGap]
    weight: float = math.nan
    output: float = math.nan


@dataclass(frozen=True)
class Explanation:
    """Why one input got its prediction: the reasons' shares + remainder + bias = lead.

    Attributes
    ----------
    label : label
        The predicted number, or the class that is explained: by default the predicted one.
    runner_up : label or None
        The likeliest other class.
    confidence : float or None
        The probability of the class.
    novelty : float
        How unlike the training data the input is.
    is_novel : bool
        Whether that is above the model's threshold.
    lead : float
        ln(p(label) / p(runner_up)) for classes, and for numbers the prediction itself.
    reasons : list of Reason
        The prototypes with the largest shares, largest first. For numbers, of either sign.
    remainder : float
        The shares of all other prototypes together.
    bias : float
        The lead when every center is at rest.
    exact : bool
        False with stacked layers. The shares are then first-order estimates, and the remainder
        takes up their error.
    against : Reason or None
        The prototype within the remainder that speaks most against the class.
    feature_effects : dict
        How far the lead would fall if a column took its average value, largest first. These do
        not add up, as `contributions` do.
    heat_map : ndarray or None
        For an image, the regions that bring it nearer to its top prototype, from 0 to 1.
    picture : bytes or None
        For an image, a JPEG of what the network saw.
    """

    label: Any
    runner_up: Any
    confidence: float | None
    novelty: float
    is_novel: bool
    lead: float
    reasons: list[Reason]
    remainder: float
    bias: float
    exact: bool
    against: Reason | None = None
    feature_effects: dict[str, float] = field(default_factory=dict)
    heat_map: NDArray[np.floating] | None = None
    picture: bytes | None = None

    def __repr__(self) -> str:
        return f"<Explanation: {display.answer(self)}>"

    def _repr_html_(self) -> str:
        return display.explanations([self])


class Explanations(display.Shown[Explanation]):
    """A list that a notebook shows as tables and pictures."""

    def _repr_html_(self) -> str:
        return display.explanations(self)


class Explainer:
    """Keeps a model's prototypes, which take a pass over its examples to find."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def prototypes(self) -> list[Prototype]:
        return describe_prototypes(self.model)

    def explain(self, X: Any, top: int = 3, **rules: Any) -> list[Explanation]:
        """`rules` choose the class to explain: a `label`, or those of `choose_classes`."""
        encoder, encoded = self.model.encoder, self.model.encode(X)
        found = self.explain_features(encoded, top, encoder.as_read(X, encoded.features), **rules)
        maps = encoder.heat_maps(X, [self._pull(one.reasons[0].prototype) for one in found])
        pictures = map(encoder.thumbnail, encoder.views(X))
        parts = zip_longest(found, maps, pictures)
        return Explanations(replace(one, heat_map=heat, picture=jpeg) for one, heat, jpeg in parts)

    def explain_features(
        self, inputs: Encoded | Matrix, top: int = 3, rows: pd.DataFrame | None = None, **rules: Any
    ) -> list[Explanation]:
        """`explain` for encoded inputs, and so without heat maps. `rows` are their cells."""
        check_count("top", top)
        encoded = inputs if isinstance(inputs, Encoded) else Encoded(inputs)
        rows = self.model.encoder.decode(encoded.features) if rows is None else rows
        outputs = self.model.outputs(encoded.features)
        answers = self.model.task.answers(outputs, self._chosen(outputs, **rules))
        return _explain(
            self.model, encoded, outputs, answers, self.prototypes, top, rows.to_dict("records")
        )

    def _chosen(
        self, outputs: NDArray[np.float64], label: Any = None, **rules: Any
    ) -> NDArray[Any]:
        rules = {name: rule for name, rule in rules.items() if rule is not None}
        if label is not None and rules:
            raise RBFlowError(f"A label says which class to explain, so leave out {min(rules)}.")
        if label is not None:
            return np.full(len(outputs), self.model.task.code(label))
        return (
            choose_classes(self.model, outputs, **rules)[0] if rules else self.model.choose(outputs)
        )

    def _pull(self, prototype: Prototype) -> Callable[[Tensor], Tensor]:
        """How much nearer features are to this prototype than to the average center."""
        network: Any = self.model.network  # Images have layered networks only.

        def pull(features: Tensor) -> Tensor:
            layer = network.first
            r2 = layer.squared_distances(features.to(layer.centers))
            return (r2.mean(1) - r2[:, prototype.center]).to(features)

        return pull


@torch.no_grad()
@threads_for()
def _explain(
    model: Model,
    encoded: Encoded,
    all_outputs: NDArray[np.float64],
    all_answers: list[Answer],
    prototypes: list[Prototype],
    top: int,
    values: list[dict],
) -> list[Explanation]:
    """Each row's `top` largest shares and, where inputs have columns, the columns behind them."""
    network, x, novelty = model.network, model.tensor(encoded.features), model.novelty_of(encoded)
    groups, points = model.encoder.groups, model.tensor(model.centers)
    widths = [part.stop - part.start for part in groups.values()]
    owners = model.tensor(np.repeat(np.arange(len(groups)), widths))  # each feature's column
    rest, distances = model.tensor(model.summary.baseline_activation), network.distance_function()

    def gaps(row: int, centers: Tensor) -> list[list[FeatureGap]]:
        if not groups:
            return [[] for _ in centers]
        parts = network.distance_parts(x[row], points[centers], centers)
        sums = parts.new_zeros(len(centers), len(groups)).index_add_(1, owners, parts)
        found = []
        for center, column_gaps in zip(centers.tolist(), sums.tolist(), strict=True):
            own = prototypes[center].values or {}
            pairs = sorted(zip(groups, column_gaps, strict=True), key=lambda pair: pair[1])
            found.append([FeatureGap(c, values[row][c], own[c], gap) for c, gap in pairs])
        return found

    def effects(falls: Any) -> dict[str, float]:
        return dict(sorted(zip(groups, falls, strict=True), key=lambda pair: -pair[1]))

    found = []
    for block in row_blocks(x, max(len(prototypes), len(groups) * all_outputs.shape[1])):
        outputs, answers = all_outputs[block], all_answers[block]
        contrasts = model.tensor(np.array([a.contrast for a in answers]).reshape(outputs.shape))
        slopes, biases = network.split(x[block], contrasts, rest)
        weights, apart = network.activations(x[block]) - rest, distances(x[block]).sqrt()
        averaged = outputs_at_average(model, encoded.features[block]) if groups else outputs
        for i, answer in enumerate(answers):
            row, shares, contested = block.start + i, slopes[i] * weights[i], len(outputs[i]) > 1
            bias = answer.origin + float(biases[i])
            lead = answer.origin + float(outputs[i] @ answer.contrast)
            largest = (shares if contested else shares.abs()).topk(min(top, len(shares))).indices
            lowest, opponent = shares.min(0, keepdim=True)
            opposed = contested and bool(lowest < shares[largest[-1]].clamp(max=0))
            centers = torch.cat([largest, opponent]) if opposed else largest
            named = [prototypes[center] for center in centers]
            numbers = (shares, apart[i], weights[i], bias + slopes[i])
            sizes, spans, *pulls = (part[centers].tolist() for part in numbers)
            reasons = list(map(Reason, named, sizes, spans, gaps(row, centers), *pulls))
            found.append(
                Explanation(
                    label=answer.label,
                    runner_up=answer.runner_up,
                    confidence=answer.confidence,
                    novelty=float(novelty[row]),
                    is_novel=bool(novelty[row] > model.detector.threshold),
                    lead=lead,
                    reasons=reasons[: len(largest)],
                    against=reasons[-1] if opposed else None,
                    remainder=lead - bias - sum(sizes[: len(largest)]),
                    bias=bias,
                    exact=network.config.get("n_layers", 1) == 1,
                    feature_effects=effects(((outputs[i] - averaged[i]) @ answer.contrast).tolist())
                    if groups
                    else {},
                )
            )
    return found
