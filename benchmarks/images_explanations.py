"""Whether an image model's reasons, novelty scores and label suspects can be believed."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from images_training import Table, Task, fashion_task, idx_images
from sklearn.metrics import roc_auc_score

from rbflow import CNNRBFClassifier
from rbflow.data.images.manifests import list_images
from rbflow.encoders.image.embedding import encode_images
from rbflow.inspection.explanations import Explainer
from rbflow.model.fitted import Model
from rbflow.settings import EmbedSettings, FineTuneSettings

BACKBONES = "resnet18", "resnet50"
CATS = (
    "abyssinian bengal birman bombay british_shorthair egyptian_mau maine_coon persian ragdoll "
    "russian_blue siamese sphynx"
)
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


def novelty(data: Path, cache: Path) -> Table:
    clothes = fashion_task(data, cache)
    digits, _ = idx_images(data / "mnist", "t10k")
    strange = np.repeat([False, True], [len(clothes.test_images), len(digits)])
    both = Task(clothes.images, clothes.y, clothes.test_images + digits, strange, cache)
    twin = both.softmax(EmbedSettings(), FineTuneSettings())
    table = [_separation("Fashion-MNIST against MNIST, small CNN", both, both.rbf(), twin)]

    pets = list_images(data / "pets", cache)
    cat = pets["label"].str.lower().isin(CATS.split())
    dogs = _pets_task(pets[~cat | (pets["split"] == "test")], cache)
    dogs.test_y = cat[pets["split"] == "test"].to_numpy()
    for backbone in BACKBONES:
        model, softmax = dogs.rbf(backbone=backbone), dogs.softmax(EmbedSettings(backbone), None)
        table.append(_separation(f"dogs against cats, {backbone}", dogs, model, softmax))
    return table


def _separation(
    name: str, task: Task, model: CNNRBFClassifier, softmax: np.ndarray
) -> dict[str, Any]:
    """The task's test labels say which images are out of distribution."""
    head, strange = model.model_, task.test_y
    features = encode_images(model.model_.encoder, task.test)
    scores = head.novelty_of(features)
    flagged = scores > head.detector.threshold
    return {
        "known against unknown": name,
        "novelty AUROC": f"{roc_auc_score(strange, scores):.3f}",
        "maximum softmax probability": f"{roc_auc_score(strange, -softmax.max(1)):.3f}",
        "false alarms": f"{flagged[~strange].mean():.1%}",
        "unknown images flagged": f"{flagged[strange].mean():.1%}",
    }


def suspects(data: Path, cache: Path) -> Table:
    task, table = _pets_task(list_images(data / "pets", cache), cache), []
    n, classes = len(task.y), task.y.max() + 1
    for backbone in BACKBONES:
        found = []
        for seed in range(3):
            rng, y = np.random.default_rng(seed), task.y.copy()
            flipped = rng.choice(n, round(0.05 * n), replace=False)
            y[flipped] = (y[flipped] + rng.integers(1, classes, len(flipped))) % classes
            model = replace(task, y=y).rbf(backbone=backbone, random_state=seed)
            found += list(np.isin(flipped, model.suspects(round(0.1 * n))["index"]))
        share = f"{sum(found)} of {len(found)} ({np.mean(found):.1%})"
        table.append({"backbone": backbone, "flips in the top 10%": share})
    return table


def _pets_task(manifest: pd.DataFrame, cache: Path) -> Task:
    train, test = (manifest[manifest["split"] == part] for part in ("train", "test"))
    classes, y = np.unique(train["label"], return_inverse=True)
    test_y = pd.Index(classes).get_indexer(test["label"])
    return Task(list(train["path"]), y, list(test["path"]), test_y, cache)
