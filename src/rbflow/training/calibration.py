"""A chosen network's last adjustments, and what its held-out outputs say about its errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.findings import report
from rbflow.model.conformal import Intervals, Sets
from rbflow.model.held_out import HeldOut
from rbflow.nn.devices import to_tensor
from rbflow.tasks.losses import NumberLoss
from rbflow.training.data import Plan, TrainingSet
from rbflow.training.intercepts import match_fold, remove_bias, with_class_shares
from rbflow.training.label_scores import ensemble_scores
from rbflow.training.selection import Selection
from rbflow.training.uncertainty import fit_conformal


def calibrate(
    chosen: Selection, data: TrainingSet, plan: Plan, ensemble: bool
) -> tuple[NDArray[np.float32], NDArray[Any], Sets | Intervals | None, HeldOut | None]:
    """Adjust the network in place. Returns `HeldOut.label_scores`, the conformal scores, and the
    held-out outputs as adjusted."""
    (owners, cases), network = data.targets.written_out(plan.seed), chosen.network
    task, y, given = cases.task, data.targets.y, data.targets.given
    rows = cases.rows(
        data.features if len(owners) == len(y) else data.features[owners], None, plan.device
    )
    scores, suggested = np.full(len(y), np.nan, np.float32), np.full(len(y), -1, y.dtype)
    conformal, held_out, factor, shift = None, None, 1.0, 0.0
    validated = rows if chosen.folds.min() >= 0 else rows[to_tensor(chosen.folds >= 0)]
    if isinstance(loss := task.loss, NumberLoss):
        # A mean must meet the total. A quantile's share can only be seen on held-out rows.
        if loss.predicts_mean or chosen.held_out is None:
            factor, shift = remove_bias(network, loss, network.scores(rows.x), rows)
        else:
            factor, shift = remove_bias(network, loss, chosen.held_out.to(rows.x), validated)
    if chosen.held_out is not None:
        held_out = HeldOut(
            task, chosen.folds, validated, chosen.held_out.to(rows.x) * factor + shift
        )
        as_found, classes = held_out, plan.train.calibrate and task.has_classes
        if classes:
            held_out = with_class_shares(network, held_out, rows)
        scale = held_out.scored.scale if plan.train.calibrate else 1.0
        network.log_scale.add_(np.log(scale))
        if classes and chosen.first_fold and (columns := data.encoder.groups):
            match_fold(network, chosen.first_fold, as_found, rows, columns.values())
        found = ensemble_scores(held_out, rows.x, rows.y) if ensemble else held_out.label_scores()
        scores[owners], suggested[owners] = found
        errors = held_out if cases.times is None else held_out.drifted()
        conformal = fit_conformal(errors, scale, data.encoder.roles)
    if given is not None:
        typos = np.flatnonzero(given != y)
        expected = task.least_squares_targets(to_tensor(y[typos]))
        scores[typos], suggested[typos] = task.losses(expected, to_tensor(given[typos])), y[typos]
        report(
            f"{len(typos)} target(s) look mistyped, being far from all others and from what their "
            "inputs suggest. They were not learned, and they head the list of suspects."
        )
    return scores, suggested, conformal, held_out
