"""Label scores for every example of a model whose fit held only some of them out."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.model.held_out import HeldOut
from rbflow.nn.threads import threads_for
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.training.centers import place_centers
from rbflow.training.data import Plan, Targets
from rbflow.training.label_scores import ensemble_scores
from rbflow.training.recipes.base import Shape, Validation
from rbflow.training.recipes.registry import candidate_recipes, recipes_for


@threads_for()
def cross_fit(model: Model) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """As `HeldOut.label_scores`, from five networks that each leave a fifth of the examples out."""
    examples, task, stored = model.examples, model.task, model.provenance.recipe
    owners, cases = _targets(model).written_out(0)
    X = examples.features if len(owners) == len(examples.labels) else examples.features[owners]
    if cases.further_folds is not None:
        cases = replace(cases, folds=cases.further_folds, further_folds=None)
    if cases.folds.max() < 0:
        raise RBFlowError("No example can be held out, as each class lies in a single group.")
    shape = Shape.of(X, task, model.encoder, validated=False)
    same = recipes_for(shape).get(stored.get("name", ""))  # Not after distilling or fine-tuning.
    recipe = same.from_dict(stored) if same else candidate_recipes(TrainSettings(), shape)[0]
    # Random centers can outnumber the distinct rows, which k-means refuses.
    count = min(len(model.summary.support), len(np.unique(X[:50_000], axis=0)))
    plan = Plan(ClusterSettings(count), device=str(model.network.log_scale.device))
    rows = cases.rows(X, None, plan.device)
    placement = place_centers(X, cases, shape.has_columns, plan)
    validation = Validation(task, rows, cases.folds, placement, 0, roles=shape.roles)
    trial = validation.score(recipe, [recipe.fit(p).network for p in validation.problems(recipe)])
    # A mistyped target is not learned, but it is what is scored.
    given = replace(rows, y=model.tensor(examples.labels[owners]))[model.tensor(cases.folds >= 0)]
    held_out = HeldOut(task, cases.folds, given, validation.in_row_order(trial.outputs))
    found = (
        ensemble_scores(held_out, rows.x, rows.y)
        if examples.by_ensemble
        else held_out.label_scores()
    )
    first = np.unique(owners, return_index=True)[1]
    return found[0][first], found[1][first]


def _targets(model: Model) -> Targets:
    """In five folds that keep copies, groups and stretches of time whole, as a fit's folds do."""
    examples, structure = model.examples, model.structure
    if examples.groups is None and structure.group:
        report(
            f"This model was stored without its groups of {structure.group!r}, so rows of one "
            "group vouch for each other, and the scores flatter. Train it again."
        )
    targets = Targets.of(
        examples.labels,
        ValidationSettings(n_folds=5),
        0,
        task_type=type(model.task),
        weights=examples.weights,
        groups=examples.groups,
        times=examples.times,
        structure=structure,
        features=examples.features,
        columns=model.encoder.hashes(examples.cells, examples.features),
        kin=model.encoder.kin(examples.cells),
    )
    y = examples.labels if targets.given is None else targets.y
    return replace(targets, task=model.task, y=y)
