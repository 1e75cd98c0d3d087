"""Where a model leans on a date or a many-valued category, a second look at later or new ones."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from rbflow.data.columns.base import UsedColumn
from rbflow.data.splits import Split
from rbflow.findings import report
from rbflow.model.held_out import HeldOut
from rbflow.model.outlooks import Outlook
from rbflow.tasks.losses import NumberLoss
from rbflow.training.centers import place_centers
from rbflow.training.data import Plan, TrainingSet
from rbflow.training.recipes.base import Validation
from rbflow.training.selection import Selection
from rbflow.training.uncertainty import fit_conformal

LEANS = 0.1  # The importance from which a column gets a second look.
FEWEST_ROWS = 30
LATER, UNSEEN = 0.2, 0.3  # The shares of the rows that are held out.
WORSE = 1.25  # A loss so many times the usual one is a warning.
SLIGHT = 0.01  # But not for so little, where a guess has a loss of about one.


def find_outlooks(
    data: TrainingSet, plan: Plan, chosen: Selection, usual: HeldOut
) -> list[Outlook]:
    """At most one for a date and one for a category, each from one more rough fit."""
    found = []
    for column, held in _doubts(data, chosen, plan.seed):
        part, features = data.encoder.groups[column.name], data.features.copy()
        if not column.calendar:
            features[held, part] = 0
            column.encode(np.array(["\0"], object), unseen := features[held, part][:1])
            features[held, part] = unseen
        own = _held_out(data, plan, chosen, features, held)
        latest = float(features[:, part.start].max()) if column.calendar else None
        scale = usual.scored.scale if plan.train.calibrate else 1.0
        if column.calendar:
            errors = own.drifted()
        else:  # The noise is cross-fitted on these folds, so a value's rows must share one.
            values = pd.factorize(cast(pd.DataFrame, data.cells)[column.name])[0]
            errors = replace(own, folds=np.where(held, values % 5, -1))
        conformal = fit_conformal(errors, scale, data.encoder.roles)
        measured = _scores(own), _scores(usual), conformal
        found.append(Outlook(column.name, latest, int(held.sum()), *measured))
        if own.scored.score > WORSE * usual.scored.score + SLIGHT:
            report(f"A random split flatters this model. {found[-1].sentence}")
    return found


def _doubts(
    data: TrainingSet, chosen: Selection, seed: int
) -> Iterator[tuple[UsedColumn, NDArray[np.bool_]]]:
    targets, seen = data.targets, set()
    if chosen.importances is None or targets.times is not None or targets.pieces is not None:
        return
    columns, labels = getattr(data.encoder, "used", []), targets.task.split_labels(targets.y)
    for at in np.argsort(-chosen.importances)[: (chosen.importances >= LEANS).sum()]:
        own = data.features[:, data.encoder.groups[(column := columns[at]).name]]
        if data.cells is None or bool(column.calendar) in seen:
            continue
        cells = data.cells[column.name].to_numpy()
        if column.calendar:
            held = Split.of(labels, times=cells).folds(1, LATER) == 0
        elif column.is_new(own[:1]) is not None:
            held = Split.of(labels, cells).folds(1, UNSEEN, seed) == 0
        else:
            continue
        if FEWEST_ROWS <= held.sum() <= len(held) / 2:
            seen.add(bool(column.calendar))
            yield column, held


def _held_out(
    data: TrainingSet, plan: Plan, chosen: Selection, features: Any, held: Any
) -> HeldOut:
    assert chosen.winner
    targets, recipe = replace(data.targets, folds=held - 1), chosen.winner.cheaper()
    rows = targets.rows(features, None, plan.device)
    placement = place_centers(features, targets, True, plan)
    how = targets.folds, placement, plan.seed
    validation = Validation(targets.task, rows, *how, roles=data.encoder.roles)
    with torch.enable_grad():
        network = recipe.fit(validation.problems(recipe)[0]).network
    [tested] = validation.held_out
    return HeldOut(targets.task, targets.folds, tested, network.scores(tested.x).to(rows.x))


def _scores(held_out: HeldOut) -> dict[str, float]:
    rows = held_out.rows
    y, weights = rows.y.cpu().numpy(), rows.weights.cpu().numpy()
    predicted = held_out.task.predict(held_out.outputs.cpu().numpy())
    if held_out.task.has_classes:
        return {"accuracy": float(np.average(predicted == y, weights=weights))}
    error = float(np.average(np.square(predicted - y), weights=weights))
    variance = float(np.average(np.square(y - np.average(y, weights=weights)), weights=weights))
    scores = {"rmse": error**0.5, "r2": 1 - error / variance if variance else 0.0}
    loss = cast(NumberLoss, held_out.task.loss)
    own = {loss.measure: float(np.average(loss.errors(y, predicted), weights=weights))}
    return own | scores if loss.predicts_mean else own
