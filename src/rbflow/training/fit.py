"""The order of a fit, which the estimators and the pipeline both follow.

1. An encoder is fitted. Its features show which rows are copies, whatever their ids, and so
   `Targets.of` then codes the targets and draws the folds, on which a table's columns learn from
   the target (`prepare`, `embed`).
2. `place_centers` places candidate centers (`cluster`).
3. A network is chosen on the folds, or trained together with its CNN (`train`).
4. It is calibrated on held-out outputs, and becomes a `Model`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from rbflow.errors import RBFlowError, naming_exhaustion, setting
from rbflow.findings import collected, report
from rbflow.model.costs import decision_costs
from rbflow.model.examples import Examples, nearest_to_centers
from rbflow.model.fitted import Model, Provenance
from rbflow.model.novelty import FISHER_FEATURES, Novelty
from rbflow.model.profile import Profile
from rbflow.model.summary import Summary
from rbflow.nn.modes import standard_modes
from rbflow.nn.refine import Epoch
from rbflow.nn.threads import threads_for
from rbflow.training.calibration import calibrate
from rbflow.training.centers import Placement, place_centers
from rbflow.training.data import Plan, TrainingSet, candidate_tasks
from rbflow.training.outlooks import find_outlooks
from rbflow.training.selection import Selection, select


def fit_model(
    data: TrainingSet,
    plan: Plan,
    placement: Placement | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Model:
    """The pipeline passes the `placement` that it cached. `on_epoch` follows fine-tuning."""
    with collected() as findings, standard_modes(), naming_exhaustion():
        costs = decision_costs(data.targets.task, data.targets.y, plan.train)
        # Weights in the loss would bend the probabilities. They act in the decision instead.
        plan = replace(plan, train=replace(plan.train, class_weight=None))
        _check_exposure(data, plan)
        has_columns = bool(data.encoder.groups)
        placement = placement or place_centers(data.features, data.targets, has_columns, plan)
        if plan.finetune:
            from rbflow.training.fine_tuning import fine_tune

            data = data.under(candidate_tasks(data.targets, plan.train, data.row_names)[-1])
            data, chosen = fine_tune(data, plan, placement, on_epoch)
        with threads_for():
            chosen = chosen if plan.finetune else select(data, plan, placement)
            data = data.under(chosen.task or data.targets.task)
            model = _finish(data, plan, chosen)
        if (centers := len(model.summary.support)) < (classes := model.task.n_outputs):
            report(
                f"{classes:,} classes share {centers:,} centers, so some have no prototype and "
                f"accuracy may suffer. Raise {setting('cluster.n_centers')}, or leave it at auto."
            )
    report(*findings)
    return replace(model, costs=costs, provenance=replace(model.provenance, findings=findings))


def _check_exposure(data: TrainingSet, plan: Plan) -> None:
    for feature in data.encoder.roles.exposures:
        if (void := (data.features[:, feature] == 0) & (data.targets.y > 0)).any():
            raise RBFlowError(
                f"Row {data.row_names[void.argmax()]} has a target above 0 and an exposure of 0, "
                f"which no rate can explain. Correct {plan.train.exposure!r}, or leave out the "
                f"{void.sum():,} such row(s)."
            )


@torch.no_grad()
def _finish(data: TrainingSet, plan: Plan, chosen: Selection) -> Model:
    targets, task, network, X = data.targets, data.targets.task, chosen.network, data.features
    rows = targets.rows(X, None, plan.device)
    tuned = data.tuned or plan.finetune is not None
    # Linear models suit a frozen CNN's features. Fine-tuning has shaped them by these very labels.
    linear = task.has_classes and not (data.encoder.groups or tuned)
    linear &= X.shape[1] in FISHER_FEATURES
    ensemble = linear and targets.groups is None  # It leaves out one row at a time.
    scores, suggested, conformal, held_out = calibrate(chosen, data, plan, ensemble)
    summary = Summary.of(network, X, chosen.center_labels, chosen.from_zero, task, targets.y)
    alarms = plan.train.false_alarm_rate, task.flags_extrapolation
    classes = rows.y if linear and plan.cluster.center_init != "random" else None
    kinds = classes, data.encoder.roles
    detector = Novelty.fit(rows.x, targets.folds, chosen.landmarks, *alarms, *kinds)
    network.double().eval().requires_grad_(False)
    pictures = {}
    if data.images:  # The examples that stand for prototypes travel with the model.
        shown = nearest_to_centers(network, summary.center_labels, X, targets.strata)
        pictures = {i: data.encoder.thumbnail(data.images.sources[i]) for i in chain(*shown)}
    examples = Examples(
        np.require(X, requirements=["C", "E"]),
        targets.y if targets.given is None else targets.given,
        scores,
        suggested,
        data.names,
        {i: jpeg for i, jpeg in pictures.items() if jpeg},
        chosen.center_rows,
        data.positions,
        targets.groups,
        targets.weights,
        data.cells,
        by_ensemble=ensemble,
        times=targets.times if targets.structure.time else None,
    )
    story = chosen.recipe, chosen.trials, chosen.history, plan.parameters
    parts = network, summary, detector, examples, Provenance(*story, fine_tuned=tuned)
    measured = conformal, None, chosen.importances, Profile.of(data.encoder, network, X)
    outlooks = find_outlooks(data, plan, chosen, held_out) if held_out else []
    return Model(data.encoder, task, *parts, targets.name, *measured, targets.structure, outlooks)
