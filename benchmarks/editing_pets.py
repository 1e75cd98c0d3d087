"""The pets under one frozen backbone, embedded once for the many heads that are fitted on them."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from rbflow.data.images import Images
from rbflow.data.images.embedding import cached_embeddings, fit_encoder
from rbflow.data.images.encoder import Embedded
from rbflow.data.images.manifests import list_images
from rbflow.data.splits import make_folds
from rbflow.model.fitted import Model
from rbflow.settings import EmbedSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model

Table = list[dict[str, Any]]
STRENGTHS = 10, 100, 1000


class Pets:
    """`train` and `test` are positions among the `paths` and their breeds `y`."""

    def __init__(self, data: Path, cache: Path, backbone: str) -> None:
        listed = list_images(data / "pets", cache)
        self.paths, self.y = listed["path"].to_numpy(), listed["label"].to_numpy(str)
        self.train, self.test = (np.flatnonzero(listed["split"] == s) for s in ("train", "test"))
        images = Images(list(self.paths), list(listed["digest"]), cache)
        self.encoder = fit_encoder(images, EmbedSettings(backbone))[0]
        self.embeddings = cached_embeddings(self.encoder, images)
        self.backbone, self.name = backbone, "default" if backbone == "auto" else backbone

    def embedded(self, rows: np.ndarray) -> Embedded:
        return Embedded(list(self.paths[rows]), self.embeddings[rows])

    def fit(self, rows: np.ndarray, labels: np.ndarray | None = None) -> Model:
        """The default fit. The features are centered on these rows alone."""
        encoder = copy.copy(self.encoder)
        encoder.mean = torch.from_numpy(self.embeddings[rows].mean(0))
        targets = Targets.of(self.y[rows] if labels is None else labels, ValidationSettings(), 0)
        features = encoder.transform(self.embedded(rows))
        return fit_model(TrainingSet(encoder, features, targets), Plan())

    def features(self, model: Model, rows: np.ndarray) -> np.ndarray:
        return model.encoder.transform(self.embedded(rows))

    def fives(self, count: int) -> np.ndarray:
        """Disjoint sets of five breeds."""
        return np.random.default_rng(1).permutation(np.unique(self.y))[: 5 * count].reshape(-1, 5)


def softmax(X: np.ndarray, y: np.ndarray, **options: Any) -> LogisticRegression:
    """Logistic regression, whose penalty is chosen on a fifth of the rows."""
    held, settings = make_folds(y, n_folds=1) == 0, {"tol": 1e-3, "max_iter": 300, **options}

    def loss(strength: float) -> float:
        model = LogisticRegression(C=strength, **settings).fit(X[~held], y[~held])
        return log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)

    return LogisticRegression(C=min(STRENGTHS, key=loss), **settings).fit(X, y)


def class_means(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack([X[y == label].mean(0) for label in np.unique(y)])
