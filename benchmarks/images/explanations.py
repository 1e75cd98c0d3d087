"""Whether an image model's reasons can be believed."""

import numpy as np
import torch

from benchmarks.dense.explanations import agreement
from benchmarks.images.sets import pets_set
from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow import CNNRBFClassifier

GRID, MASKED_CELLS = 7, 10


def faithfulness(run: Run) -> Table:
    pets, table = pets_set(run), []
    for kernel in "auto", "quadratic":
        model = pets.rbf(backbone="resnet18", kernel=kernel)
        hottest, random, borrowed = _changed_by_masking(model, pets.X_test[::2])
        table.append(
            {
                "head": f"default ({model.choice_['kernel']})" if kernel == "auto" else kernel,
                **agreement(model, pets.X_test),
                "changed by masking the hottest cells": f"{hottest:.1%}",
                "by masking random cells": f"{random:.1%}",
                "ratio": f"{hottest / random:.1f}",
                "by masking another image's hottest cells": f"{borrowed:.1%}",
            }
        )
    return table


def _changed_by_masking(estimator: CNNRBFClassifier, paths: np.ndarray) -> tuple[float, ...]:
    """How often gray changes the label: over the hottest cells, random ones, or another image's.

    The last shows how much is owed to masking one patch near the middle, where pets tend to be.
    """
    model = estimator.model_
    rng, features, changed = np.random.default_rng(0), model.encoder.module(), []
    side = model.encoder.framing.size // GRID
    rankings = [
        np.argsort(-one.heat_map.reshape(GRID, side, GRID, side).mean((1, 3)).ravel())
        for one in estimator.explain(paths, top=1)
    ]
    others = np.roll(rankings, len(paths) // 2, axis=0)
    for path, own, other in zip(paths, rankings, others, strict=True):
        view = np.asarray(model.encoder.framing.view(path), np.float32) / 255
        versions = [view]
        for cells in own, rng.permutation(GRID**2), other:
            mask = np.isin(np.arange(GRID**2), cells[:MASKED_CELLS]).reshape(GRID, GRID, 1)
            versions.append(np.where(mask.repeat(side, 0).repeat(side, 1), np.float32(0.5), view))
        with torch.no_grad():
            X = features(torch.from_numpy(np.stack(versions)).permute(0, 3, 1, 2)).numpy()
        labels = model.outputs(X).argmax(1)
        changed.append(labels[1:] != labels[0])
    return tuple(np.mean(changed, axis=0))
