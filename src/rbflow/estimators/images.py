"""The CNN-RBF for images, as scikit-learn estimators."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from torch import nn

from rbflow.data.images import Images
from rbflow.data.images.decoding import as_images
from rbflow.data.images.depths import check_depths, image_depths
from rbflow.data.images.embedding import DEFAULT_BACKBONE, cached_embeddings, fit_encoder
from rbflow.data.images.encoder import Embedded, ImageEncoder
from rbflow.data.images.manifests import image_digests, list_images
from rbflow.data.images.splits import check_images, given_split
from rbflow.estimators.base import RBFEstimator
from rbflow.estimators.classifier import Classifier
from rbflow.estimators.parameters import documented
from rbflow.estimators.regressor import Regressor
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.settings import EmbedSettings, FineTuneSettings
from rbflow.training.data import TrainingSet
from rbflow.training.editing import BUDGET, add
from rbflow.training.fit import fit_model


@dataclass(repr=False, eq=False)
class ImageEstimator(RBFEstimator):
    """The parameters and the fit, for either task."""

    backbone: str | os.PathLike[str] | nn.Module = "auto"
    n_centers: int | str = "auto"
    kernel: str = "auto"
    metric: str = "auto"
    _: KW_ONLY
    weights: str | os.PathLike[str] = "pretrained"
    image_size: int | str = "auto"
    precision: str = "auto"
    fine_tune: bool | str = "auto"
    unfreeze: int | str = "all"
    augment: str = "auto"
    flip: bool | str = "auto"
    mixed_precision: bool | str = "auto"
    patience: int | str | None = "auto"
    cache: str | os.PathLike[str] | None = None

    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Embed the images and fit the network, with the CNN if that is fine-tuned.

        Parameters
        ----------
        X : folder, or sequence of paths, PIL images or arrays
            Pixels run from 0 to 255, or from 0.0 to 1.0.
        y : array-like of shape (n_samples,), default=None
            The targets. Without them, X is a folder of class folders. As in the pipeline, its
            ``test/`` is left out and ``val/`` validates; with no ``test/``, ``val/`` is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Each example's weight in the loss and in validation. One of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        given = self._stored_parameters() | {"enabled": self.fine_tune}
        budget: dict[str, Any] = {
            name: value for name in BUDGET if (value := given.pop(name)) != "auto"
        }
        plan = self._plan(given | {"class_weight": self.class_weight, "costs": self.costs})
        embed, tuning = EmbedSettings.among(given), FineTuneSettings.among(given | budget)
        with self._working(), self._cache() as cache:
            sources, y, test, folds = _listed(X, y, cache)
            labelled = self._labelled(y, len(sources), None, sample_weight)
            self._task.fit(labelled.values)  # Bad targets should not wait for the CNN.
            kept = labelled.rows if len(labelled.rows) < len(sources) else None
            images = _images(sources, labelled.rows, cache)
            check_images(images, labelled.values.tolist(), test)
            module = self.backbone if isinstance(self.backbone, nn.Module) else None
            run: dict[str, Any] = {"module": module, "seed": plan.seed, "device": self.device}
            encoder, features = fit_encoder(images, embed, **run, high_rate=tuning.high_rate)
            targets = self._targets(y, labelled, plan.seed, folds, features=features)
            if tuning.applies(encoder.pretrained):
                plan = replace(plan, finetune=tuning)
            else:
                plan = replace(plan, train=replace(plan.train, **budget))
            data = TrainingSet(encoder, features, targets, _names(images), images, positions=kept)
            return self._adopt(fit_model(data, plan))

    def _added(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Model:
        encoder = self.model_.encoder
        assert isinstance(encoder, ImageEncoder)
        with self._cache() as cache:
            sources, y, test, _ = _listed(X, y, cache)
            if test is not None and len(test):
                report(f"Left out the {len(test):,} test image(s) of {os.fspath(X)}.")
            rows, values, groups, weights = self._labelled(y, len(sources), groups, sample_weight)
            images = _images(sources, rows, cache)
            check_images(images, values.tolist())
            check_depths(images.sources, image_depths(images), encoder.blueprint.bits)
            embedded = Embedded(images.sources, cached_embeddings(encoder, images))
        return add(self.model_, embedded, values, groups, weights, names=_names(images))

    @contextmanager
    def _cache(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="rbflow-") as scratch:
            yield Path(self.cache or scratch).expanduser()

    def _restore(self, model: Model, given: Mapping[str, Any]) -> Self:
        """A stored model keeps its backbone when it is refitted, whatever "auto" has become."""
        assert isinstance(model.encoder, ImageEncoder)
        plan = model.encoder.blueprint
        super()._restore(model, given)
        if self.backbone == "auto" and plan.library == "timm" and plan.name != DEFAULT_BACKBONE:
            self.backbone = plan.name
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _listed(X: Any, y: Any, cache: Path) -> tuple[Any, Any, Any, Any]:
    """The images and their targets and, for a folder of classes, its test images and folds."""
    if y is not None or not isinstance(X, str | os.PathLike):
        return as_images(X), y, None, None
    listed, test, folds = given_split(list_images(X, cache))
    return as_images(listed["path"]), listed["label"].to_numpy(), test, folds


def _images(sources: Any, rows: Any, cache: Path) -> Images:
    sources = sources if len(rows) == len(sources) else [sources[row] for row in rows]
    return Images(sources, image_digests(sources, cache), cache)


def _names(images: Images) -> Any:
    files = all(isinstance(image, str | os.PathLike) for image in images.sources)
    return np.array([os.fspath(image) for image in images.sources]) if files else None


@documented
class CNNRBFClassifier(Classifier, ImageEstimator):
    """A radial-basis-function network that classifies images by a CNN's embedding.

    By default a pretrained CNN stays frozen, and an untrained one is trained with the network.
    `epochs`, `batch_size`, `learning_rate`, `weight_decay` and `patience` steer the fine-tuning if
    there is any, and otherwise the network alone.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    {attributes}
    """


@documented
class CNNRBFRegressor(Regressor, ImageEstimator):
    """A radial-basis-function network that predicts a number for images, from a CNN's embedding.

    It takes the parameters of `CNNRBFClassifier`, with the same meanings.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """
