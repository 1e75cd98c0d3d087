"""For embeddings and small tables: few centers under Fisher's projection, with nothing trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from rbflow.nn.calibration import inverse_temperature
from rbflow.nn.layered.discriminant import PRIOR_ROWS, discriminant_projection, middle_of_classes
from rbflow.nn.layered.network import RBFNetwork
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import (
    ANY,
    FEW_ROWS,
    Fitted,
    Problem,
    Recipe,
    Shape,
    Trial,
    Validation,
    any_keeps_rows,
)
from rbflow.training.recipes.layered import SHAPE, Layered, narrow

MIN_ANGULAR = 16  # A narrower projection cannot spare the dimension that length takes.
MAX_WHITENED = 4096  # The features' covariance is a square of this side.
SPREAD, SCALE = 0.3, 30.0  # Wide kernels differ little between centers, so the scale is large.
FEW_SHOT = 1.5  # The weights of a class of n examples are multiplied by sqrt(1 + this / n).
BIAS_ROUNDS = 20
TABLE_PRIORS = (1.0, 8.0, 40.0)


@dataclass(frozen=True, kw_only=True)
class Discriminant(Layered):
    prior_rows: float = PRIOR_ROWS  # How strongly the covariance is shrunk.

    name = "discriminant"
    takes = SHAPE | {"metric": ["euclidean"], "projection": ANY}
    for_tables, for_classes = False, True
    moves_centers = False

    @classmethod
    def accepts(cls, given: Mapping[str, Any]) -> bool:
        return given.get("projection", "auto") is not None and super().accepts(given)

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        # With nothing to train, it affords every discriminant.
        size = min(shape.features, max(narrow(shape), shape.outputs + 16))
        defaults = {"kernel": "gaussian", "metric": "euclidean", "projection": size}
        recipe = cls.filled(settings, shape, defaults)
        return replace(recipe, angular=(recipe.projection or 0) >= MIN_ANGULAR)

    def fit(self, problem: Problem) -> Fitted:
        network = self.start(problem)
        self.widen(network, problem, SPREAD)
        network.start_at_classes(problem.centers.labels.to(problem.rows.x.device), SCALE, mean=True)
        if self.angular and self.kernel == "gaussian" and self.width is None:
            # The mean of few examples is noisy, and so lies far even from its own class.
            sizes = problem.rows.y.bincount(minlength=problem.task.n_outputs)
            lift = (1 + FEW_SHOT / sizes.clamp(min=1)).sqrt()
            network.output.weight.data *= (lift / lift.min())[:, None]
        return Fitted(network.double(), [])

    def start_projection(
        self, network: RBFNetwork, problem: Problem, metric: Tensor | None
    ) -> None:
        projection, rows = network.first.projection, problem.rows
        if projection is not None and projection.shape[1] <= projection.shape[0] <= MAX_WHITENED:
            projection.copy_(
                discriminant_projection(rows.x, rows.y, projection.shape[1], self.prior_rows)
            )
        else:
            super().start_projection(network, problem, metric)
        if self.angular:
            network.first.origin.copy_(middle_of_classes(rows.x, rows.y))


class TableDiscriminant(Discriminant):
    """A few rows seldom show more than a linear boundary, which this finds with the least noise."""

    for_tables, for_classes = True, True
    margin = 0.7  # It makes one choice on the folds, and a rival's many choices flatter its score.

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence[Recipe]) -> bool:
        return shape.rows <= FEW_ROWS and shape.validated and not any_keeps_rows(earlier)

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        return replace(super().propose(settings, shape), angular=False, shared_width=True)

    @torch.no_grad()
    def fit(self, problem: Problem) -> Fitted:
        """A table's classes differ in size and in spread, which equal weights would mistake for
        evidence. So a center's weight follows its rows, and each class gets a bias."""
        network, rows = super().fit(problem).network, problem.rows
        assert isinstance(network, RBFNetwork)
        points, labels = (part.to(rows.x.device) for part in problem.centers)
        apart = torch.cdist(rows.x, points).masked_fill(rows.y[:, None] != labels, torch.inf)
        weight, bias = network.output.weight, network.output.bias
        weight.mul_(_totals(apart.argmin(1), rows.weights, len(labels)) + 1e-3)
        weight.div_(weight.sum(1, keepdim=True))
        scores, sizes = network.scores(rows.x), _totals(rows.y, rows.weights, len(bias))
        for _ in range(BIAS_ROUNDS):  # Until each class is predicted as often as it occurs.
            scale = inverse_temperature(scores + SCALE * bias, rows.y, rows.weights)
            predicted = rows.weights.double() @ (scale * (scores + SCALE * bias)).softmax(1)
            bias.add_(((sizes + 0.5) / (predicted + 0.5)).log() / (scale * SCALE))
        return Fitted(network, [])

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        options = (replace(self, prior_rows=rows) for rows in TABLE_PRIORS)
        trials = (Discriminant.validate(option, validation, leader) for option in options)
        return min(trials, key=lambda trial: trial.score)


def _totals(codes: Tensor, weights: Tensor, count: int) -> Tensor:
    return codes.cpu().bincount(weights.cpu().double(), count).to(codes.device)
