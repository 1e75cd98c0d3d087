"""The sets of images, and the RBF head and the softmax head on them."""

import gzip
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.metrics import average_precision_score, pairwise_distances

from benchmarks.run import Run
from benchmarks.tables import sample
from rbflow import CNNRBFClassifier
from rbflow.comparison.baselines import fit_baseline
from rbflow.comparison.scores import mcnemar
from rbflow.comparison.softmax import train_softmax
from rbflow.data.images import Images
from rbflow.data.images.embedding import cached_embeddings, encode_images, fit_encoder
from rbflow.data.images.encoder import Embedded
from rbflow.data.images.manifests import image_digests
from rbflow.settings import EmbedSettings, FineTuneSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet


@dataclass
class ImageSet:
    X: Sequence[Any]
    y: np.ndarray
    X_test: Sequence[Any]
    y_test: np.ndarray
    cache: Path

    def rbf(self, **parameters: Any) -> CNNRBFClassifier:
        return CNNRBFClassifier(cache=self.cache, **parameters).fit(self.X, self.y)

    def test(self, model: CNNRBFClassifier) -> Embedded:
        """The test images with their cached embeddings, which a model takes in their place."""
        embeddings = cached_embeddings(model.model_.encoder, self._listed(self.X_test))
        return Embedded(self.X_test, embeddings)

    def accuracy(self, model: CNNRBFClassifier) -> float:
        return np.mean(model.predict(self.test(model)) == self.y_test)

    def softmax(
        self, embed: EmbedSettings, tuning: FineTuneSettings | None = None, seed: int = 0
    ) -> np.ndarray:
        """Test probabilities, on the RBF head's folds. Without `tuning`, the CNN is frozen."""
        images, test = self._listed(self.X), self._listed(self.X_test)
        targets = Targets.of(self.y, ValidationSettings(), seed)
        encoder, X = fit_encoder(images, embed, seed=seed)
        if tuning is None:
            head = fit_baseline("softmax", X, targets, kind="image")
            return head.probabilities(encode_images(encoder, test))
        data = TrainingSet(encoder, X, targets, images=images)
        return softmax(train_softmax(data, Plan(finetune=tuning, seed=seed)).outputs(test), 1)

    def compared(self, model: CNNRBFClassifier, probabilities: np.ndarray) -> dict[str, str]:
        rbf, other = model.predict(self.test(model)), model.classes_[probabilities.argmax(1)]
        return {
            "RBF head": f"{100 * np.mean(rbf == self.y_test):.2f}",
            "softmax head": f"{100 * np.mean(other == self.y_test):.2f}",
            "p (McNemar)": f"{mcnemar(self.y_test, rbf, other):.2f}",
        }

    def retrieval(self, model: CNNRBFClassifier, learned: bool = True) -> float:
        """The mAP of ranking the training images for 1,000 test images. Their class is right."""
        head = model.model_
        parts = head.encoder.transform(self.test(model))[:1000], head.examples.features
        # Features have unit length, so their Euclidean order is the cosine's.
        distances = pairwise_distances(*(map(head.shared, parts) if learned else parts))
        ranked = zip(self.y_test, distances, strict=False)
        return np.mean([average_precision_score(self.y == y, -far) for y, far in ranked])

    def _listed(self, images: Sequence[Any]) -> Images:
        return Images(list(images), image_digests(list(images), self.cache), self.cache)


def mean_and_spread(shares: Sequence[float]) -> str:
    return f"{100 * np.mean(shares):.1f} ± {100 * np.std(shares, ddof=1):.1f}"


def pets_set(run: Run) -> ImageSet:
    parts = []
    for part in "train", "test":
        files = sorted(run.file(f"pets/{part}").glob("*/*"), key=Path.as_posix)
        parts += [np.array(list(map(str, files))), np.array([f.parent.name for f in files])]
    return ImageSet(*parts, run.own_cache)


def idx_images(run: Run, stem: str) -> tuple[list[np.ndarray], np.ndarray]:
    pixels = gzip.decompress(run.file(f"{stem}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress(run.file(f"{stem}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
    return list(images), np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def fashion_set(run: Run, rows: int | None = None) -> ImageSet:
    X, y = idx_images(run, "fashion-mnist/train")
    return ImageSet(X[:rows], y[:rows], *idx_images(run, "fashion-mnist/t10k"), run.own_cache)


def cifar_set(run: Run, rows: int = 50_000, test_rows: int = 10_000) -> ImageSet:
    """Stratified samples of the training and test images."""
    with tarfile.open(run.file("cifar10.tar.xz")) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    parts = []
    for part, count in ("train", rows), ("test", test_rows):
        names = np.array(sorted(name for name in files if name.split("/")[1] == part))
        y = np.array([name.split("/")[2] for name in names])
        chosen = sample(y, count)
        parts += [[files[name] for name in names[chosen]], y[chosen]]
    return ImageSet(*parts, run.own_cache)
