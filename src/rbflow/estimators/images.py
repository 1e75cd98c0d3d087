"""The CNN-RBF for photos, as a scikit-learn estimator."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from torch import nn

from rbflow.data.images.decoding import as_images
from rbflow.data.images.manifests import image_digests, list_images
from rbflow.data.images.splits import require_readable
from rbflow.data.splits import make_folds
from rbflow.encoders.image.embedding import fit_encoder
from rbflow.estimators.base import RBFEstimator, S
from rbflow.image_settings import EmbedSettings, FineTuneSettings
from rbflow.model.fitted import Model
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.training.centers import place_centers
from rbflow.training.fine_tuning import TrainingImages, fine_tune
from rbflow.training.fit import train_head

# These steer whatever is trained: the whole CNN when it is fine-tuned, and otherwise the head.
_BUDGET = ("epochs", "batch_size", "learning_rate", "weight_decay", "patience")


class CNNRBFClassifier(RBFEstimator):
    """An RBF network on a CNN's embedding of paths, PIL images or arrays of pixels.

    `backbone` is a timm name, "torchvision:NAME", a weights file, "small" or an nn.Module, which is
    copied. By default a pretrained one stays frozen and an untrained one is trained; `fine_tune`
    overrules that. `cache` is a folder for embeddings and checkpoints: with one, another head does
    not embed again and a killed `fit` resumes. docs/photos.md describes the other parameters.
    """

    def __init__(
        self,
        backbone: str | os.PathLike[str] | nn.Module = "auto",
        n_centers: int | str = "auto",
        kernel: str = "auto",
        metric: str = "auto",
        *,
        weights: str | os.PathLike[str] = "pretrained",
        image_size: int | str = "auto",
        precision: str = "auto",
        fine_tune: bool | str = "auto",
        unfreeze: int | str = "all",
        augment: str = "auto",
        flip: bool | str = "auto",
        mixed_precision: bool | str = "auto",
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        weight_decay: float | str = "auto",
        patience: int | str | None = "auto",
        kmeans_weight: float | str = "auto",
        center_init: str = "kmeans",
        classwise: bool = True,
        rank: int | str = "auto",
        projection: int | str | None = "auto",
        width: float | str = "auto",
        shared_width: bool | str = "auto",
        n_layers: int = 1,
        solve: bool | str = "auto",
        ridge: float | str = "auto",
        refine: bool | str = "auto",
        output_init: str = "class",
        noise: float | str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        calibrate: bool = True,
        false_alarm_rate: float = 0.05,
        n_folds: int | str = "auto",
        validation_fraction: float = 0.2,
        cache: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
    ) -> None:
        self.backbone = backbone
        self.n_centers = n_centers
        self.kernel = kernel
        self.metric = metric
        self.weights = weights
        self.image_size = image_size
        self.precision = precision
        self.fine_tune = fine_tune
        self.unfreeze = unfreeze
        self.augment = augment
        self.flip = flip
        self.mixed_precision = mixed_precision
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.patience = patience
        self.kmeans_weight = kmeans_weight
        self.center_init = center_init
        self.classwise = classwise
        self.rank = rank
        self.projection = projection
        self.width = width
        self.shared_width = shared_width
        self.n_layers = n_layers
        self.solve = solve
        self.ridge = ridge
        self.refine = refine
        self.output_init = output_init
        self.noise = noise
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.false_alarm_rate = false_alarm_rate
        self.n_folds = n_folds
        self.validation_fraction = validation_fraction
        self.cache = cache
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Without y, X is a folder of class folders. Its test/ images are left out."""
        with TemporaryDirectory(prefix="rbflow-") as scratch:
            cache = Path(self.cache or scratch).expanduser()
            if y is None and isinstance(X, str | os.PathLike):
                listed = list_images(X, cache).query("split != 'test'")
                X, y = listed["path"], listed["label"]
            return self._adopt(self._train(as_images(X), y, cache))

    def _train(self, images: Sequence[Any], y: Any, cache: Path) -> Model:
        given = self._stored_parameters() | {"enabled": self.fine_tune}
        budget: dict[str, Any] = {
            name: value for name in _BUDGET if (value := given.pop(name)) != "auto"
        }
        given["class_weight"] = self.class_weight
        embed, train = _made(EmbedSettings, given), _made(TrainSettings, given)
        cluster, tuning = _made(ClusterSettings, given), _made(FineTuneSettings, given | budget)
        validation, seed = _made(ValidationSettings, given), self._seed()
        classes, codes = self._labels(y, len(images))
        digests = image_digests(images, cache)
        require_readable(images, digests, cache)

        module = self.backbone if isinstance(self.backbone, nn.Module) else None
        run: dict[str, Any] = {"seed": seed, "device": self.device}
        encoder, X = fit_encoder(images, digests, embed, cache, module=module, **run)
        folds = make_folds(codes, **vars(validation), seed=seed)
        placement = place_centers(X, codes, folds, cluster, kind="image", **run)
        if tuning.applies(encoder.pretrained):
            data = TrainingImages(images, digests, codes, classes, folds)
            encoder, head = fine_tune(
                encoder, data, X, placement, cluster, train, tuning, cache, **run
            )
        else:
            train = replace(train, **budget)
            head = train_head(X, codes, classes, folds, placement, train, kind="image", **run)
        files = all(isinstance(image, str | os.PathLike) for image in images)
        model = Model(encoder, head, [os.fspath(image) for image in images] if files else None)
        model.remember_pictures(images)
        return model

    def _stored_parameters(self) -> dict[str, Any]:
        return {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in super()._stored_parameters().items()
        }


def _made(kind: type[S], given: Mapping[str, Any]) -> S:
    return kind(**{part.name: given[part.name] for part in fields(kind) if part.name in given})
