"""Training the CNN: Fashion-MNIST from scratch, CIFAR-10 from ImageNet, and the ablation."""

import gzip
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from images_pets import mean_and_spread, retrieval_map

from rbflow import CNNRBFClassifier
from rbflow.comparison.baselines import fit_baseline
from rbflow.comparison.scores import mcnemar
from rbflow.comparison.twin import train_twin
from rbflow.data.images import Images
from rbflow.data.images.manifests import image_digests
from rbflow.data.splits import split_rows
from rbflow.encoders.image.embedding import encode_images, fit_encoder
from rbflow.settings import EmbedSettings, FineTuneSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet

Table = list[dict[str, Any]]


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
        return train_twin(data, Plan(finetune=settings, seed=seed)).probabilities(self.test)

    def compared(self, model: CNNRBFClassifier, softmax: np.ndarray) -> dict[str, str]:
        rbf, other = self.predictions(model), softmax.argmax(1)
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


def cifar_task(data: Path, cache: Path, rows: int) -> Task:
    found: dict[str, list[tuple[str, bytes]]] = {"train": [], "test": []}
    with tarfile.open(data / "cifar10.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                found[member.name.split("/")[1]].append(
                    (member.name, archive.extractfile(member).read())
                )
    parts = []
    for files in map(sorted, found.values()):
        labels = [name.split("/")[2] for name, _ in files]
        parts.append(([image for _, image in files], np.unique(labels, return_inverse=True)[1]))
    (images, y), test = parts
    _, chosen = split_rows(y, test_fraction=rows)
    return Task([images[row] for row in chosen], y[chosen], *test, cache)


def cifar(data: Path, cache: Path) -> Table:
    task, embed = cifar_task(data, cache, 10_000), EmbedSettings("resnet18", image_size=64)
    backbone = {"backbone": embed.backbone, "image_size": embed.image_size}
    frozen = task.compared(task.rbf(**backbone), task.softmax(embed, None))
    model = task.rbf(**backbone, fine_tune=True, epochs=3)
    tuned = task.compared(model, task.softmax(embed, FineTuneSettings(epochs=3)))
    return [{"backbone": "frozen"} | frozen, {"backbone": "fine-tuned"} | tuned]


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
