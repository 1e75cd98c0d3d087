"""Questions about a head's training rows: which stand for a center, which look mislabelled."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.data.splits import make_folds
from rbflow.model.centers import Head
from rbflow.nn.blocks import row_blocks
from rbflow.nn.calibration import best_sharpness
from rbflow.settings import ClusterSettings, TrainSettings
from rbflow.training.centers import place_centers
from rbflow.training.fit import label_doubt, weighted_rows
from rbflow.training.recipes.layered import fit_recipe
from rbflow.training.recipes.registry import Recipe, candidate_recipes

PER_CENTER = 3


@torch.no_grad()
def standing_for_centers(head: Head) -> NDArray[np.int64]:
    """For each center, its class's nearest training rows under its own metric, or -1."""
    layer = head.network.first
    labels = head.training("labels")
    found = np.full((layer.n_centers, PER_CENTER), -1)
    for code in np.unique(head.center_labels):
        members, centers = (
            np.flatnonzero(labels == code),
            np.flatnonzero(head.center_labels == code),
        )
        x = head.tensor(head.training("features")[members])
        distances = layer.distance_function(head.tensor(centers))
        best = x.new_empty(0, len(centers), dtype=torch.float64)
        rows = best.long()
        for block in row_blocks(x, len(centers)):
            r2 = torch.cat([best, distances(x[block].double())])
            candidates = torch.cat(
                [rows, head.tensor(members[block])[:, None].expand(-1, len(centers))]
            )
            best, kept = r2.topk(min(PER_CENTER, len(r2)), dim=0, largest=False)
            rows = candidates.gather(0, kept)
        found[centers, : len(rows)] = rows.T.cpu().numpy()
    return found


def cross_fitted_doubt(head: Head, kind: str) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """`label_doubt` for every training row, from five heads that each leave a fifth out."""
    X, y = head.training("features"), head.training("labels")
    device = head.network.log_scale.device
    if head.recipe and head.recipe["name"] != "taught":
        recipe = Recipe(**head.recipe)
    else:  # without the teachers, or the training of the CNN
        recipe = candidate_recipes(TrainSettings(), kind, X.shape, len(head.classes))[0]
    folds = make_folds(y, n_folds=5)
    # Random centers can outnumber the distinct rows, which k-means refuses.
    count = min(len(head.center_labels), len(np.unique(X[:50_000], axis=0)))
    settings = replace(ClusterSettings(), n_centers=count)
    sets = place_centers(X, y, folds, settings, kind=kind, device=str(device)).sets["given"]
    rows = weighted_rows(X, y, head.classes, None, device)
    scores = rows.x.new_zeros(len(y), len(head.classes))
    for fold, centers in enumerate(sets[:-1]):
        held_out = head.tensor(folds == fold)
        network = fit_recipe(recipe, rows[~held_out], centers, len(head.classes), seed=0)
        scores[held_out] = network.scores(rows.x[held_out]).float()
    doubt, suggested = label_doubt(scores * best_sharpness(scores, rows.y, rows.weights), rows.y)
    return np.where(folds >= 0, doubt, np.nan), np.where(folds >= 0, suggested, -1)
