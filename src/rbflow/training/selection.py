"""Choosing a network: try each recipe on the validation folds, then fit the best on all rows."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from torch import Tensor

from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch
from rbflow.training.centers import Placement
from rbflow.training.data import Plan, TrainingSet
from rbflow.training.distillation import distil
from rbflow.training.recipes.base import Shape, Trial, Validation
from rbflow.training.recipes.registry import candidate_recipes

CLEAR_GAIN = 0.98  # The preferred recipe gives way to a score under this fraction of its own.


@dataclass(frozen=True)
class Selection:
    """A trained network that has yet to be calibrated, and how it was chosen.

    `held_out` has the outputs for the rows that validate a fold, in row order. `landmarks` are
    centers that were placed without each fold, then on all rows. `votes` is as in `Recipe`.
    """

    network: RBFNetwork
    center_labels: Tensor
    held_out: Tensor | None
    landmarks: list[Tensor]
    votes: bool
    history: list[Epoch]
    recipe: dict[str, Any] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)


def select(data: TrainingSet, plan: Plan, placement: Placement) -> Selection:
    """Without folds, the preferred recipe is taken untried."""
    targets, task = data.targets, data.targets.task
    rows = targets.rows(data.features, plan.train.class_weight, plan.device)
    validation = Validation(task, rows, targets.folds, placement, plan.seed)
    shape = Shape(len(rows), rows.x.shape[1], task.n_outputs)
    recipes = candidate_recipes(plan.train, data.encoder.kind, shape)
    trials: list[Trial] = []
    for recipe in recipes if validation.indices else ():
        trials.append(recipe.validate(validation, trials[0].score if trials else inf))

    if trials:
        bar = CLEAR_GAIN * trials[0].score
        best = min(trials, key=lambda trial: bar if trial is trials[0] else trial.score)
        best, network = distil(validation, trials, bar) or (best, None)
        recipe, history, held_out = best.recipe, best.history, validation.in_row_order(best.outputs)
        network = network or recipe.fit(validation.whole(recipe)).network
    else:
        recipe, held_out = recipes[0], None
        network, history = recipe.fit(validation.whole(recipe))
    return Selection(
        network,
        validation.whole(recipe).centers.labels,
        held_out,
        [centers.points for centers in placement.get("few")],
        recipe.votes,
        history,
        recipe.to_dict(),
        [_described(trial, validation) for trial in trials],
    )


def _described(trial: Trial, validation: Validation) -> dict[str, Any]:
    return {
        "name": trial.recipe.name,
        "n_centers": len(validation.whole(trial.recipe).centers.labels),
        "validation_score": trial.score,
        **{f"validation_{name}": value for name, value in trial.judgement.metrics.items()},
        "history": trial.history,
    }
