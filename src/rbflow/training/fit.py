"""The order of a fit, which the estimators and the pipeline both follow.

1. `Targets.of` codes the targets and draws folds, and an encoder is fitted (`prepare`, `embed`).
2. `place_centers` places candidate centers (`cluster`).
3. A network is chosen on the folds, or trained together with its CNN (`train`).
4. It is calibrated on held-out outputs, and becomes a `Model`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from rbflow.model.examples import Examples, nearest_to_centers
from rbflow.model.fitted import Model, Provenance
from rbflow.model.held_out import HeldOut
from rbflow.model.novelty import Novelty
from rbflow.model.summary import Summary
from rbflow.nn.devices import to_tensor
from rbflow.nn.refine import Epoch
from rbflow.training.centers import Placement, place_centers
from rbflow.training.data import Plan, TrainingSet
from rbflow.training.selection import Selection, select


def fit_model(
    data: TrainingSet,
    plan: Plan,
    placement: Placement | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Model:
    """The pipeline passes the `placement` that it cached. `on_epoch` follows fine-tuning."""
    placement = placement or place_centers(data.features, data.targets, data.encoder.kind, plan)
    if plan.finetune:
        from rbflow.training.fine_tuning import fine_tune

        data, chosen = fine_tune(data, plan, placement, on_epoch)
    else:
        chosen = select(data, plan, placement)
    return _finish(data, plan, chosen)


@torch.no_grad()
def _finish(data: TrainingSet, plan: Plan, chosen: Selection) -> Model:
    targets, network, X = data.targets, chosen.network, data.features
    rows = targets.rows(X, plan.train.class_weight, plan.device)
    doubts = np.full(len(X), np.nan, np.float32), np.full(len(X), -1)
    if chosen.held_out is not None:
        validated = rows[to_tensor(targets.folds >= 0)]
        held_out = HeldOut(targets.task, targets.folds, validated, chosen.held_out.to(rows.x))
        if plan.train.calibrate:
            network.log_scale.add_(np.log(held_out.judgement.scale))
        doubts = held_out.doubts()
    summary = Summary.of(network, X, chosen.center_labels, chosen.votes)
    detector = Novelty.fit(rows.x, targets.folds, chosen.landmarks, plan.train.false_alarm_rate)
    network.double().eval().requires_grad_(False)

    examples = Examples(np.require(X, requirements=["C", "E"]), targets.y, *doubts, data.names)
    if data.images:  # The examples that stand for prototypes travel with the model.
        shown = nearest_to_centers(network, summary.center_labels, X, targets.strata)
        found = {i: data.encoder.thumbnail(data.images.sources[i]) for some in shown for i in some}
        examples = replace(examples, pictures={i: jpeg for i, jpeg in found.items() if jpeg})
    provenance = Provenance(chosen.recipe, chosen.trials, chosen.history, plan.parameters)
    parts = network, summary, detector, examples, provenance
    return Model(data.encoder, targets.task, *parts, targets.name)
