"""From features and placed centers to a finished head: search, choose, fit on all rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.model.centers import Head
from rbflow.model.novelty import Novelty
from rbflow.nn.blocks import row_blocks
from rbflow.nn.calibration import best_sharpness
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.kernels import KERNELS
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.settings import TrainSettings
from rbflow.tasks.classification import row_weights
from rbflow.training.centers import Placement
from rbflow.training.recipes.registry import candidate_recipes
from rbflow.training.selection import Selector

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
    selector = Selector(rows, folds, placement, len(classes), seed, on_epoch or (lambda _: None))
    chosen = selector.select(candidate_recipes(settings, kind, X.shape, len(classes)))
    landmarks = [part.points for part in next(iter(placement.sets.values()))]
    found = chosen.network, chosen.centers.labels
    head = finish_head(
        *found,
        X,
        y,
        classes,
        folds,
        chosen.scores,
        settings,
        chosen.history,
        landmarks,
        votes=not (chosen.recipe.solve or chosen.recipe.discriminant),
    )
    head.recipe = asdict(chosen.recipe)
    head.trials = [
        {
            "name": trial.recipe.name,
            "n_centers": len(selector.centers(trial.recipe).labels),
            "validation_accuracy": trial.judgement.accuracy,
            "validation_loss": trial.judgement.loss,
            "validation_brier": trial.judgement.brier,
            "history": trial.history,
        }
        for trial in chosen.trials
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
    votes: bool = True,
) -> Head:
    """Calibrate a trained network, and gather what explanations and novelty need.

    `validation_scores` belong to the rows with `folds >= 0`, in row order, and come from networks
    that were not fitted on them. `landmarks` are centers placed without each fold, then on all.
    `votes` is false where a center's activation says little except against its mean.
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
            network.log_scale.add_(np.log(sharpness))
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

    votes &= settings.output_init == "class" and len(network.layers) == 1
    from_zero = votes and KERNELS[layer.kernel].bounded
    landmarks = landmarks or [layer.centers.detach().float().clone()] * (folds.max() + 2)
    return Head(
        classes=np.asarray(classes),
        network=network.double().eval().requires_grad_(False),
        center_labels=np.asarray(torch.as_tensor(center_labels).cpu()),
        mean_features=X.mean(0, dtype=np.float64),
        feature_range=np.stack([X.min(0), X.max(0)]),
        mean_activation=mean.cpu().numpy(),
        resting_activation=(torch.zeros_like(mean) if from_zero else mean).cpu().numpy().copy(),
        support=support.cpu().numpy(),
        detector=Novelty.fit(rows.x, folds, landmarks, settings.false_alarm_rate),
        examples={
            "features": np.require(X, requirements=["C", "E"]),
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
