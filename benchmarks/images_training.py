"""Training the CNN: Fashion-MNIST from scratch, CIFAR-10 from ImageNet, and the ablation."""

import gzip
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from images_pets import mean_and_spread, retrieval_map
from scipy.special import softmax

from rbflow import CNNRBFClassifier
from rbflow.comparison.baselines import fit_baseline
from rbflow.comparison.scores import mcnemar
from rbflow.comparison.twin import train_twin
from rbflow.data.images import Images
from rbflow.data.images.embedding import encode_images, fit_encoder
from rbflow.data.images.manifests import image_digests
from rbflow.data.splits import split_rows
from rbflow.settings import EmbedSettings, FineTuneSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet

Table = list[dict[str, Any]]

CIFAR_IMAGES = 4000
# Amirian and Schwenker (2020), on CIFAR-10. Their Inception is version 2.
PUBLISHED = {"efficientnet_b0": 97.5, "inception_v3": 97.7, "resnet50": 94.2}


@dataclass
class Task:
    """Labelled images, on which the RBF head and the softmax head are given the same folds."""

    images: list[Any]
    y: np.ndarray
    test_images: list[Any]
    test_y: np.ndarray
    cache: Path

    def __post_init__(self) -> None:
        self.test = self.listed(self.test_images)

    def listed(self, images: list[Any]) -> Images:
        return Images(images, image_digests(images, self.cache), self.cache)

    def rbf(self, **parameters: Any) -> CNNRBFClassifier:
        return CNNRBFClassifier(cache=self.cache, **parameters).fit(self.images, self.y)

    def features(self, model: CNNRBFClassifier) -> np.ndarray:
        return encode_images(model.model_.encoder, self.test)

    def predictions(self, model: CNNRBFClassifier) -> np.ndarray:
        return model.model_.outputs(self.features(model)).argmax(1)

    def softmax(
        self, embed: EmbedSettings, settings: FineTuneSettings | None, seed: int = 0
    ) -> np.ndarray:
        """The test probabilities of the twin or, without `settings`, of the frozen softmax."""
        images, targets = self.listed(self.images), Targets.of(self.y, ValidationSettings(), seed)
        encoder, X = fit_encoder(images, embed, seed=seed)
        if settings is None:
            features = encode_images(encoder, self.test)
            return fit_baseline("softmax", X, targets, kind="image").probabilities(features)
        data = TrainingSet(encoder, X, targets, images=images)
        return softmax(train_twin(data, Plan(finetune=settings, seed=seed)).outputs(self.test), 1)

    def compared(self, model: CNNRBFClassifier, twin: np.ndarray) -> dict[str, str]:
        rbf, other = self.predictions(model), twin.argmax(1)
        return {
            "RBF head": f"{100 * np.mean(rbf == self.test_y):.2f}",
            "softmax head": f"{100 * np.mean(other == self.test_y):.2f}",
            "p (McNemar)": f"{mcnemar(self.test_y, rbf, other):.2f}",
        }


def idx_images(folder: Path, part: str) -> tuple[list[np.ndarray], np.ndarray]:
    pixels = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    return list(images), np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def fashion_task(data: Path, cache: Path, rows: int | None = None) -> Task:
    images, y = idx_images(data / "fashion-mnist", "train")
    return Task(images[:rows], y[:rows], *idx_images(data / "fashion-mnist", "t10k"), cache)


def fashion(data: Path, cache: Path) -> Table:
    task = fashion_task(data, cache)
    model, twin = task.rbf(), task.softmax(EmbedSettings(), FineTuneSettings())
    run = {"centers": len(model.centers_), "epochs": len(model.history_)}
    return [run | task.compared(model, twin)]


def cifar_task(data: Path, cache: Path, rows: int | None, test_rows: int | None = None) -> Task:
    """Stratified samples of the training and test images, or with None all of them."""
    found: dict[str, list[tuple[str, bytes]]] = {"train": [], "test": []}
    with tarfile.open(data / "cifar10.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                found[member.name.split("/")[1]].append(
                    (member.name, archive.extractfile(member).read())
                )
    parts = []
    for files, count in (sorted(found["train"]), rows), (sorted(found["test"]), test_rows):
        y = np.unique([name.split("/")[2] for name, _ in files], return_inverse=True)[1]
        chosen = np.arange(len(y)) if count is None else split_rows(y, test_fraction=count)[1]
        parts += [[files[row][1] for row in chosen], y[chosen]]
    return Task(*parts, cache)


def cifar(data: Path, cache: Path) -> Table:
    task, embed = cifar_task(data, cache, CIFAR_IMAGES), EmbedSettings("resnet18", image_size=64)
    backbone, table = {"backbone": embed.backbone, "image_size": embed.image_size}, []
    for seed in range(3):
        model = task.rbf(**backbone, fine_tune=True, epochs=3, random_state=seed)
        twin = task.softmax(embed, FineTuneSettings(epochs=3), seed)
        table.append({"seed": seed} | task.compared(model, twin))
    means = {
        head: mean_and_spread([float(row[head]) / 100 for row in table])
        for head in ("RBF head", "softmax head")
    }
    return [*table, {"seed": "mean", **means, "p (McNemar)": ""}]


def paper(data: Path, cache: Path, trial: bool = False) -> Table:
    """The paper's backbones, fine-tuned under AutoAugment. A `trial` only shows that this runs."""
    task = cifar_task(data, cache, *((200, 100) if trial else (None, None)))
    size, epochs, table = 80 if trial else "auto", 1 if trial else "auto", []
    for name, published in PUBLISHED.items():
        tuning = {"epochs": epochs, "augment": "autoaugment"}
        model = task.rbf(backbone=name, image_size=size, fine_tune=True, **tuning)
        twin = task.softmax(EmbedSettings(name, image_size=size), FineTuneSettings(**tuning))
        table.append({"backbone": name} | task.compared(model, twin) | {"the paper": published})
    return table


def ablation(data: Path, cache: Path) -> Table:
    task, table = fashion_task(data, cache, 8000), []
    for name, change in {
        "the method: k-means, lambda 0.3, quadratic": {},
        "centers at random training images": {"center_init": "sample"},
        "centers drawn from a standard normal": {"center_init": "random"},
        "lambda 0": {"kmeans_weight": 0.0},
        "Gaussian kernel": {"kernel": "gaussian"},
    }.items():
        accuracies, maps = [], []
        for seed in range(3):
            model = task.rbf(n_centers=30, epochs=6, random_state=seed, **change)
            head = model.model_
            accuracies.append(np.mean(task.predictions(model) == task.test_y))
            queries, stored = task.features(model)[:1000], head.examples.features
            maps.append(
                retrieval_map(head.shared(queries), task.test_y[:1000], head.shared(stored), task.y)
            )
        figures = {"accuracy": mean_and_spread(accuracies), "retrieval mAP": mean_and_spread(maps)}
        table.append({"variant": name} | figures)
    return table
