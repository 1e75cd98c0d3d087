"""Five frozen backbones on the pets and a sample of CIFAR-10, and the choice among them."""

from functools import cache as once
from pathlib import Path
from time import process_time

import numpy as np
import torch
from images_training import Table, Task, cifar_task
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

from rbflow.data.images.embedding import (
    DEFAULT_BACKBONE,
    DEFAULT_SIZE,
    cached_embeddings,
    fit_encoder,
)
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import list_images
from rbflow.nn.vision.backbones import load_backbone
from rbflow.settings import EmbedSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model

BACKBONES = {
    "efficientnet_b0": 224,
    "resnet50": 224,
    "inception_v3": 299,
    "convnext_tiny.in12k_ft_in1k": 224,
    DEFAULT_BACKBONE: DEFAULT_SIZE,
}
CIFAR_IMAGES = 1000  # for training, and as many for testing
TURNS, TURN = 4, 32  # The backbones take turns, so that all meet the same machine.


@once
def choice(data: Path, cache: Path) -> Table:
    """Speed, and accuracy in cross-validation. No test image has a part in it."""
    tasks = _tasks(data, cache)
    speeds = _speeds(tasks["pets"].images)
    return [
        {"backbone": f"`{name}`", "images a second": f"{speeds[name]:.0f}"}
        | {
            label: f"{_cross_validated(task, EmbedSettings(name, image_size=size)):.1f}"
            for label, task in tasks.items()
        }
        for name, size in BACKBONES.items()
    ]


def backbones(data: Path, cache: Path) -> Table:
    table = []
    for label, task in _tasks(data, cache).items():
        for name, size in BACKBONES.items():
            model = task.rbf(backbone=name, image_size=size)
            softmax = task.softmax(EmbedSettings(name, image_size=size), None)
            table.append({"data": label, "backbone": f"`{name}`"} | task.compared(model, softmax))
    return table


def shortlist(data: Path, cache: Path) -> Table:
    rows = choice(data, cache)
    [default] = (row for row in rows if DEFAULT_BACKBONE in row["backbone"])
    picks = {
        "fastest": max(rows, key=lambda row: float(row["images a second"])),
        "default": default,
        "most accurate": max(rows, key=lambda row: float(row["pets"]) + float(row["CIFAR-10"])),
    }
    return [
        {"": " and ".join(roles).capitalize()} | row
        for row in rows
        if (roles := [role for role, pick in picks.items() if pick is row])
    ]


@once
def _tasks(data: Path, cache: Path) -> dict[str, Task]:
    manifest = list_images(data / "pets", cache)
    paths, y = manifest["path"], np.unique(manifest["label"], return_inverse=True)[1]
    train = (manifest["split"] == "train").to_numpy()
    pets = Task(list(paths[train]), y[train], list(paths[~train]), y[~train], cache)
    return {"pets": pets, "CIFAR-10": cifar_task(data, cache, CIFAR_IMAGES, CIFAR_IMAGES)}


def _cross_validated(task: Task, embed: EmbedSettings) -> float:
    images, y, right = task.listed(task.images), task.y, []
    encoder, _ = fit_encoder(images, embed)
    embeddings = cached_embeddings(encoder, images)
    for train, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
        X = normalize(embeddings - embeddings[train].mean(0))
        targets = Targets.of(y[train], ValidationSettings(n_folds=1), 0)
        model = fit_model(TrainingSet(encoder, X[train], targets), Plan())
        right += list(model.outputs(X[held_out]).argmax(1) == y[held_out])
    return 100 * float(np.mean(right))


def _speeds(paths: list[str]) -> dict[str, float]:
    encoders, seconds = {}, dict.fromkeys(BACKBONES, 0.0)
    for name, size in BACKBONES.items():
        backbone = load_backbone(name, size=size)
        encoders[name] = ImageEncoder.of(backbone, torch.zeros(backbone.width()), device="cpu")
        encoders[name].embed(paths[:TURN])
    for first in range(0, TURNS * TURN, TURN):
        for name, encoder in encoders.items():
            start = process_time()
            encoder.embed(paths[first : first + TURN])
            seconds[name] += process_time() - start
    return {name: TURNS * TURN / spent for name, spent in seconds.items()}
