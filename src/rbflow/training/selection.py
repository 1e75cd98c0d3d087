"""Choosing a network: try each recipe on the validation folds, then fit the best on all rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rbflow.model.importance import importances
from rbflow.nn.base import Network
from rbflow.nn.refine import Epoch
from rbflow.progress import progress
from rbflow.tasks.base import Task
from rbflow.training.centers import Placement, place_centers
from rbflow.training.constraints import report_constraint_costs
from rbflow.training.data import Plan, TrainingSet, candidate_tasks
from rbflow.training.distillation import distil
from rbflow.training.losses import choose_loss
from rbflow.training.recipes.base import FEW_ROWS, Recipe, Shape, Trial, Validation
from rbflow.training.recipes.registry import candidate_recipes, shareable


@dataclass(frozen=True)
class Selection:
    """A trained network that has yet to be calibrated, and how it was chosen.

    `held_out` has the outputs for the rows that validate one of `folds`, in row order. `landmarks`
    are centers that were placed without each of the targets' folds, then on all rows. `from_zero`
    is as in `Recipe`.
    """

    network: Network
    center_labels: NDArray[np.int64]
    held_out: Tensor | None
    folds: NDArray[np.integer]
    landmarks: list[Tensor]
    from_zero: bool
    history: list[Epoch]
    recipe: dict[str, Any] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)
    center_rows: NDArray[np.int64] | None = None
    importances: NDArray[np.float64] | None = None
    first_fold: Network | None = None  # Its network, if the final one was fitted anew.
    task: Task | None = None  # With the loss that was chosen.
    winner: Recipe | None = None


def select(data: TrainingSet, plan: Plan, placement: Placement) -> Selection:
    """Without folds, the preferred recipe is taken untried."""
    (owners, targets), X = data.targets.written_out(plan.seed), data.features
    task, folds, landmarks = targets.task, targets.folds, placement.get("few")
    if targets is not data.targets:
        placement = place_centers(X := X[owners], targets, bool(data.encoder.groups), plan)
    rows = targets.rows(X, None, plan.device)
    tasks = candidate_tasks(data.targets, plan.train, data.row_names)
    how = plan.seed, targets.further_folds, targets.forward, data.encoder.roles, tasks[-1]
    validation = Validation(task, rows, folds, placement, *how).under(tasks[-1])
    known: Any = {"cluster": plan.cluster, "validated": folds.max() >= 0}
    known["shareable"] = plan.shareable
    recipes = candidate_recipes(plan.train, Shape.of(X, tasks[-1], data.encoder, **known))
    recipes = shareable(recipes, validation) if plan.shareable else recipes
    trials: list[Trial] = []
    chosen = validation.under(choose_loss(validation, recipes[0], tasks))
    for recipe in progress(recipes if validation.indices else (), "Trying recipes"):
        own = chosen if recipe.any_loss else validation
        trials.append(recipe.validate(own, _best(trials) if trials else None))

    if trials:
        best = _best(trials)
        if student := distil(validation, trials):
            trials.append(student)
            best = student if _earns_its_place(student, trials[:-1]) else best
        validation = validation.under(best.task or task)
        best = best.recipe.improve(validation, best)
        report_constraint_costs(validation, best, data.encoder)
        recipe, held_out = best.recipe, validation.in_row_order(best.outputs)
        if best.every_output is not None:
            held_out, folds = best.every_output, validation.every_fold
        fitted = best.finish() if best.finish else recipe.fit(validation.whole(recipe))
        fitted = fitted._replace(history=best.history)
        tried = best.networks, validation.rows, folds, data.encoder.groups, best.scored.scale
    else:
        recipe, held_out = recipes[0], None
        fitted = recipe.fit(validation.whole(recipe))
        tried = [fitted.network], validation.rows, np.zeros_like(folds), data.encoder.groups, 1.0
    at = fitted.center_rows
    return Selection(
        fitted.network,
        validation.whole(recipe).centers.labels.numpy() if at is None else targets.strata[at],
        held_out,
        folds,
        [centers.points for centers in landmarks],
        recipe.from_zero,
        fitted.history,
        recipe.to_dict(),
        list(map(_described, trials)),
        None if at is None else owners[at],
        importances(*tried, validation.roles.exposures) if data.encoder.groups else None,
        _first_fold(best, len(rows)) if trials else None,
        validation.task,
        recipe,
    )


def _first_fold(trial: Trial, rows: int) -> Network | None:
    """On few rows it is too noisy a guide for a readable network, which cannot memorise them."""
    needless = trial.finish or (trial.recipe.readable and rows <= FEW_ROWS)
    return None if needless else next(iter(trial.networks), None)


def _best(trials: list[Trial]) -> Trial:
    """Each recipe in turn takes over if its score is under the leader's, by the leader's margin.

    Against exemplars on a large table it must also be ahead by more than noise, since their members
    gain more from being averaged than another network does from a refit.
    """
    best = trials[0]
    for trial in trials[1:]:
        if trial.abandoned or trial.score >= best.recipe.margin * best.score:
            continue
        if best.every_output is None or len(best.every_output) <= FEW_ROWS or trial.beats(best, 2):
            best = trial
    return best


def _earns_its_place(student: Trial, others: list[Trial]) -> bool:
    """It beats every readable network by more than noise, and no other one beats it so."""
    return all(
        student.beats(other) if other.recipe.readable else not other.beats(student)
        for other in others
        if not other.abandoned
    )


def _described(trial: Trial) -> dict[str, Any]:
    return {
        "name": trial.recipe.name,
        "abandoned": trial.abandoned,
        "validation_score": trial.score,
        **{f"validation_{name}": value for name, value in trial.scored.metrics.items()},
        "history": trial.history,
    }
