"""Frozen backbones on the pets and a sample of CIFAR-10, and the choice among them."""

import json
from collections import defaultdict
from pathlib import Path
from subprocess import check_call
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

import rbflow
from benchmarks.images.sets import ImageSet, cifar_set, mean_and_spread, pets_set
from benchmarks.images.speed import embedder, in_turns
from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow.settings import EmbedSettings

BACKBONES = {
    "efficientnet_b0": 224,
    "resnet50": 224,
    "inception_v3": 299,
    "convnext_tiny.in12k_ft_in1k": 224,
    "vit_small_patch14_dinov2.lvd142m": 224,
}
HEADS = {"rbf": "RBF", "softmax": "softmax", "svm": "SVM", "knn": "KNN"}


def _sets(run: Run) -> dict[str, ImageSet]:
    return {"pets": pets_set(run), "CIFAR-10": cifar_set(run, 1000, 1000)}


def _part(images: ImageSet, train: np.ndarray, test: np.ndarray) -> ImageSet:
    """Positions count the training images, and then the test images."""
    X, y = [*images.X, *images.X_test], np.append(images.y, images.y_test)
    return ImageSet([X[i] for i in train], y[train], [X[i] for i in test], y[test], images.cache)


def choice(run: Run) -> Table:
    """Speed, and accuracy in cross-validation. No test image has a part in it."""
    sets, folds, table = _sets(run), StratifiedKFold(5, shuffle=True, random_state=0), []
    embedders = {name: embedder(name, size) for name, size in BACKBONES.items()}
    speeds = in_turns(embedders, list(sets["pets"].X[:192]))
    for name, size in BACKBONES.items():
        table.append({"backbone": f"`{name}`", "images a second": f"{speeds[name]:.0f}"})
        for label, images in sets.items():
            parts = (_part(images, *rows) for rows in folds.split(images.y, images.y))
            scores = [p.accuracy(p.rbf(backbone=name, image_size=size, n_folds=1)) for p in parts]
            table[-1][label] = f"{100 * np.mean(scores):.1f}"
    return table


def heads(run: Run) -> Table:
    table = []
    for label, images in _sets(run).items():
        for name, size in BACKBONES.items():
            model = images.rbf(backbone=name, image_size=size)
            softmax = images.softmax(EmbedSettings(name, image_size=size))
            table.append({"data": label, "backbone": f"`{name}`"} | images.compared(model, softmax))
    return table


def pets(run: Run) -> Table:
    """Beside the pipeline's baselines."""
    images, table = pets_set(run), []
    for backbone, size in ("resnet18", 224), ("resnet18", 288), ("resnet50", 224):
        figures = defaultdict(list)
        with TemporaryDirectory() as folder:
            for seed in run.seeds:
                settings = [
                    f"seed={seed}",
                    f"embed.backbone={backbone}",
                    f"embed.image_size={size}",
                ]
                settings.append("baselines.models=[softmax, svm, knn]")
                options = [f"--set={setting}" for setting in settings]
                check_call(["rbflow", "fit", run.file("pets"), "--out", folder, *options])
                metrics = json.loads(Path(folder, "reports/metrics.json").read_bytes())
                model = rbflow.load(Path(folder, "models/rbf"))
                for key, name in HEADS.items():
                    figures[name].append(metrics[key]["accuracy"])
                figures["mAP, learned"].append(images.retrieval(model))
                figures["mAP, cosine"].append(images.retrieval(model, learned=False))
        means = {name: mean_and_spread(values) for name, values in figures.items()}
        table.append({"backbone": backbone, "pixels": size} | means)
    return table


def splits(run: Run) -> Table:
    """The two heads on 20 splits of the pets, since one cannot tell them apart."""
    images, table = pets_set(run), []
    y, halves = (
        [*images.y, *images.y_test],
        StratifiedShuffleSplit(20, test_size=0.5, random_state=0),
    )
    for backbone in "resnet18", "resnet50":
        parts = [_part(images, *rows) for rows in halves.split(y, y)]
        ours = np.array([part.accuracy(part.rbf(backbone=backbone)) for part in parts])
        labels = (np.unique(y)[part.softmax(EmbedSettings(backbone)).argmax(1)] for part in parts)
        theirs = [np.mean(said == part.y_test) for said, part in zip(labels, parts, strict=True)]
        figures = {"RBF": ours, "softmax": theirs, "difference": ours - theirs}
        counts = (str(np.sum(np.sign(ours - theirs) == sign)) for sign in (1, 0, -1))
        table.append(
            {"backbone": backbone}
            | {name: mean_and_spread(values) for name, values in figures.items()}
            | {"ahead, level, behind": ", ".join(counts)}
        )
    return table
