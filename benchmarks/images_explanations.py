"""Whether an image model's reasons can be believed."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from images_training import Table, Task

from rbflow.data.images.manifests import list_images
from rbflow.inspection.explanations import Explainer
from rbflow.model.fitted import Model

GRID, MASKED_CELLS = 7, 10


def faithfulness(data: Path, cache: Path) -> Table:
    task, table = _pets_task(list_images(data / "pets", cache), cache), []
    for kernel in "auto", "quadratic":
        fitted = task.rbf(backbone="resnet18", kernel=kernel)
        model, features = fitted.model_, task.features(fitted)
        hottest, random, borrowed = _changed_by_masking(model, task.test_images[::2])
        table.append(
            {
                "head": f"default ({fitted.choice_['kernel']})" if kernel == "auto" else kernel,
                "top prototype is of the predicted class": _agreement(model, features),
                "with shuffled output weights": _agreement(_shuffled(model), features),
                "changed by masking the hottest cells": f"{hottest:.1%}",
                "by masking random cells": f"{random:.1%}",
                "ratio": f"{hottest / random:.1f}",
                "by masking another image's hottest cells": f"{borrowed:.1%}",
            }
        )
    return table


def _agreement(model: Model, features: np.ndarray) -> str:
    found = Explainer(model).explain_features(features, top=1)
    return f"{np.mean([one.reasons[0].prototype.label == one.label for one in found]):.1%}"


def _shuffled(model: Model) -> Model:
    network = copy.deepcopy(model.network)
    order = torch.randperm(network.first.n_centers, generator=torch.Generator().manual_seed(0))
    network.output.weight.data = network.output.weight.data[:, order]
    return replace(model, network=network)


def _changed_by_masking(model: Model, paths: list[str]) -> tuple[float, ...]:
    """How often gray changes the label: over the hottest cells, random ones, or another image's.

    The last shows how much is owed to masking one patch near the middle, where pets tend to be.
    """
    rng, features, changed = np.random.default_rng(0), model.encoder.module(), []
    side = model.encoder.framing.size // GRID
    rankings = [
        np.argsort(-one.heat_map.reshape(GRID, side, GRID, side).mean((1, 3)).ravel())
        for one in Explainer(model).explain(paths, top=1)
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


def _pets_task(manifest: pd.DataFrame, cache: Path) -> Task:
    train, test = (manifest[manifest["split"] == part] for part in ("train", "test"))
    classes, y = np.unique(train["label"], return_inverse=True)
    test_y = pd.Index(classes).get_indexer(test["label"])
    return Task(list(train["path"]), y, list(test["path"]), test_y, cache)
