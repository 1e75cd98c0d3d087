"""From features and placed centers to a finished head: search, choose, fit on all rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.calibration import best_sharpness
from rbflow.fitting import Fit, fit_recipe
from rbflow.head import Head
from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.novelty import Novelty
from rbflow.placement import Centers, Placement
from rbflow.recipes import Recipe, candidate_recipes
from rbflow.search import WORTHWHILE, Search, Trial
from rbflow.settings import TrainSettings
from rbflow.weights import row_weights

SEARCH_ROWS = {"refined": 200_000, "solved": 15_000}  # the final fit uses every row
Labels = Sequence[Any] | NDArray[Any]


def train_head(
    X: NDArray[np.float32],
    y: NDArray[np.int64],
    classes: Labels,
    folds: NDArray[np.integer],
    placement: Placement,
    settings: TrainSettings,
    *,
    kind: str = "table",
    seed: int = 0,
    device: str = "auto",
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Head:
    """Fit the recipe that does best on the validation folds. Without folds, the preferred one."""
    rows = weighted_rows(X, y, classes, settings.class_weight, resolve_device(device))
    recipes = candidate_recipes(settings, kind, *X.shape)
    report = on_epoch or (lambda record: None)
    held_out = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    search = Search([rows[to_tensor(fold)] for fold in held_out])
    trials: list[Trial] = []
    best = None
    for recipe in recipes if held_out else []:
        fits = [
            Fit(recipe, _fitting_rows(rows, y, folds != fold, recipe), centers, len(classes), seed)
            for fold, centers in enumerate(_centers(placement, recipe)[:-1])
        ]
        if recipe.refine:
            trial = search.refine(fits, report)
        elif recipe.solve:
            trial = search.solve(fits, best.judgement.brier if best else np.inf)
        else:
            trial = search.as_is(fits)
        trials.append(trial)
        if best is None or trial.judgement.brier < WORTHWHILE * best.judgement.brier:
            best = trial

    history = best.history if best else []

    def record_final(record: Epoch) -> None:
        if best is None:
            history.append(record)
            report(record)

    recipe = best.recipe if best else recipes[0]
    centers = _centers(placement, recipe)[-1]
    network = fit_recipe(recipe, rows, centers, len(classes), seed, record_final)
    # Back from fold after fold to the order of the rows.
    scores = best.scores[to_tensor(np.concatenate(held_out).argsort())] if best else None
    landmarks = [part.points for part in next(iter(placement.sets.values()))]
    head = finish_head(
        network, centers.labels, X, y, classes, folds, scores, settings, history, landmarks
    )
    head.recipe = asdict(recipe)
    head.trials = [
        {
            "name": trial.recipe.name,
            "n_centers": len(_centers(placement, trial.recipe)[-1].labels),
            "validation_accuracy": trial.judgement.accuracy,
            "validation_loss": trial.judgement.loss,
            "validation_brier": trial.judgement.brier,
            "chosen": trial is best,
            "history": trial.history,
        }
        for trial in trials
    ]
    return head


@torch.no_grad()
def finish_head(
    network: RBFNetwork,
    center_labels: Tensor | NDArray[np.int64],
    X: NDArray[np.float32],
    y: NDArray[np.int64],
    classes: Labels,
    folds: NDArray[np.integer],
    validation_scores: Tensor | NDArray[np.floating] | None,
    settings: TrainSettings,
    history: Sequence[Epoch] = (),
    landmarks: list[Tensor] | None = None,
) -> Head:
    """Calibrate a trained network, and gather what explanations and novelty need.

    `validation_scores` belong to the rows with `folds >= 0`, in row order, and come from networks
    that were not fitted on them. `landmarks` are centers placed without each fold, then on all.
    """
    rows = weighted_rows(X, y, classes, settings.class_weight, network.log_scale.device)
    held_out = to_tensor(np.flatnonzero(folds >= 0))
    doubt = torch.full((len(y),), torch.nan)
    suggested = torch.full((len(y),), -1)
    if validation_scores is not None and len(held_out):
        scores = torch.as_tensor(validation_scores).to(rows.x)
        labels, weights = rows.y[held_out], rows.weights[held_out]
        sharpness = best_sharpness(scores, labels, weights)
        if settings.calibrate:
            network.log_scale += np.log(sharpness)
        doubt[held_out], suggested[held_out] = label_doubt(scores * sharpness, labels)

    layer = network.first
    distances = layer.distance_function()
    mean = torch.zeros_like(layer.centers[:, 0], dtype=torch.float64)
    support = torch.zeros_like(mean, dtype=torch.long)
    for block in row_blocks(rows.x, layer.n_centers):
        r2 = distances(rows.x[block].to(layer.centers))
        mean += layer.activate(r2).sum(0) / len(rows)
        nearest = (r2 / layer.widths.square()).min(1).indices
        support.index_add_(0, nearest, torch.ones_like(nearest))

    landmarks = landmarks or [layer.centers.detach().float().clone()] * (folds.max() + 2)
    return Head(
        classes=np.asarray(classes),
        network=network.double().eval().requires_grad_(False),
        center_labels=np.asarray(torch.as_tensor(center_labels).cpu()),
        mean_features=X.mean(0, dtype=np.float64),
        mean_activation=mean.cpu().numpy(),
        support=support.cpu().numpy(),
        detector=Novelty.fit(rows.x, folds, landmarks, settings.false_alarm_rate),
        examples={
            "features": np.require(X, requirements="CE"),
            "labels": np.array(y),
            "doubt": doubt.numpy(),
            "suggested": suggested.numpy(),
        },
        history=list(history),
    )


def label_doubt(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """-ln p(given label) under held-out logits, and the label that they suggest."""
    doubt = torch.nn.functional.cross_entropy(logits, y, reduction="none")
    return doubt.float().cpu(), logits.argmax(1).cpu()


def weighted_rows(
    X: NDArray[np.float32],
    y: NDArray[np.int64],
    classes: Labels,
    class_weight: Any,
    device: torch.device,
) -> Rows:
    weights = row_weights(class_weight, y, classes)
    weights = np.ones(len(y), np.float32) if weights is None else weights
    return Rows(*(to_tensor(array, device) for array in (X, y, weights)))


def _centers(placement: Placement, recipe: Recipe) -> list[Centers]:
    wanted = "few" if recipe.refine else "many"
    return placement.sets.get(wanted) or next(iter(placement.sets.values()))


def _fitting_rows(
    rows: Rows, y: NDArray[np.int64], mask: NDArray[np.bool_], recipe: Recipe
) -> Rows:
    """The masked rows. Past the search's limit, common classes are thinned and weigh more."""
    chosen = np.flatnonzero(mask)
    limit = SEARCH_ROWS[recipe.name]
    if len(chosen) <= limit:
        return rows[to_tensor(chosen)]
    counts = np.bincount(y[chosen]).clip(min=1)
    rate = np.maximum(limit / len(chosen), limit / 4 / len(counts) / counts).clip(max=1)[y[chosen]]
    kept = np.random.default_rng(0).random(len(chosen)) < rate
    part = rows[to_tensor(chosen[kept])]
    boost = to_tensor(1 / rate[kept]).to(part.weights)
    return Rows(part.x, part.y, part.weights * boost / boost.mean())
