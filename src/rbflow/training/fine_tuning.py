"""The whole CNN-RBF method: a backbone and its RBF head, trained together."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from rbflow import __version__
from rbflow.data.images.framing import PixelFile
from rbflow.encoders.image.embedding import Matrix, cached_embeddings
from rbflow.encoders.image.encoder import ImageEncoder
from rbflow.image_settings import FineTuneSettings
from rbflow.model.centers import Head
from rbflow.nn.calibration import best_sharpness
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch
from rbflow.nn.vision.augment import Augmentation
from rbflow.nn.vision.backbones import Backbone
from rbflow.nn.vision.inference import has_bfloat16
from rbflow.nn.vision.joint_training import Budget, Examples, JointModel, JointTraining
from rbflow.settings import ClusterSettings, TrainSettings
from rbflow.tasks.classification import row_weights
from rbflow.training.centers import Centers, Placement, place_centers
from rbflow.training.fit import finish_head, weighted_rows
from rbflow.training.recipes.layered import fit_recipe
from rbflow.training.recipes.registry import Recipe, candidate_recipes

# A CNN is too dear to train again on all rows, so it holds out no more than it needs.
MAX_VALIDATION_IMAGES = 3000
_WARM_UP_IMAGES = 20_000  # enough to place centers
_RBF_PACE = 1 / 6  # of a linear head's learning rate: centers that race ahead cost accuracy


@dataclass(frozen=True)
class TrainingImages:
    """Images with their digests, class codes and validation folds. Only fold 0 is held out."""

    images: Sequence[Any]
    digests: Sequence[str]
    y: NDArray[np.int64]
    classes: Sequence[Any] | NDArray[Any]
    folds: NDArray[np.integer]

    @property
    def held_out(self) -> NDArray[np.bool_]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.folds == 0))
        return np.isin(np.arange(len(self.y)), rows[:MAX_VALIDATION_IMAGES])


def fine_tune(
    encoder: ImageEncoder,
    data: TrainingImages,
    X: Matrix,
    placement: Placement,
    cluster: ClusterSettings,
    train: TrainSettings,
    settings: FineTuneSettings,
    cache: Path,
    *,
    seed: int = 0,
    device: str = "auto",
    on_epoch: Callable[[Epoch], None] | None = None,
) -> tuple[ImageEncoder, Head]:
    """A trained copy of `encoder` and its head. X and `placement` come from `encoder` as it is.

    On a pretrained backbone the head is fitted first, so that its early errors do not undo good
    features. An untrained backbone's features mean nothing: one epoch warms it up, and then the
    centers are placed again. A killed run resumes from `cache`.
    """
    where, rows = resolve_device(device), np.flatnonzero(~data.held_out)
    recipe = _head_recipe(train, encoder.pretrained, X.shape, len(data.classes))

    def start(features: Matrix, rows: NDArray[np.intp], centers: Centers) -> RBFNetwork:
        fitting = weighted_rows(features, data.y[rows], data.classes, train.class_weight, where)
        network = fit_recipe(recipe, fitting, centers, len(data.classes), seed)
        if not encoder.pretrained:  # Unfitted, it is up to ten times too sure of itself.
            sharpness = best_sharpness(network.scores(fitting.x), fitting.y, fitting.weights)
            network.log_scale.data += np.log(max(sharpness, 0.1))
        return network

    centers = next(iter(placement.sets.values()))[0]
    network = start(X[rows], rows, centers)
    model = JointModel(encoder.module().backbone, encoder.mean, network)
    model.register_buffer("center_labels", centers.labels.clone())  # so that checkpoints hold them
    examples = training_examples(encoder, data, train.class_weight, cache)
    budget = budget_for(settings, encoder, len(rows), seed, where)
    budget = replace(budget, head_learning_rate=budget.head_learning_rate * _RBF_PACE)
    training = JointTraining(model, examples, budget, where, recipe.kmeans_weight)

    def place_again() -> None:
        sample = np.random.default_rng(seed).permutation(rows)
        sample = sample[: max(_WARM_UP_IMAGES, 20 * len(centers.labels))]
        embeddings = training.embed(to_tensor(sample))
        drift = embeddings.mean(0)
        model.mean += drift
        features = F.normalize(embeddings - drift).cpu().numpy()
        same_count = replace(cluster, n_centers=len(centers.labels))
        no_folds = np.full(len(sample), -1)
        placed = place_centers(
            features, data.y[sample], no_folds, same_count, kind="image", seed=seed, device=device
        )
        [fresh] = placed.sets["given"]
        network.load_state_dict(start(features, sample, fresh).state_dict())
        model.get_buffer("center_labels").copy_(fresh.labels)

    inputs = [asdict(recipe), asdict(cluster), len(centers.labels)]
    checkpoint = checkpoint_for(encoder, examples, budget, inputs, cache)
    history = training.run(checkpoint, on_epoch, None if encoder.pretrained else place_again)

    tuned = trained_encoder(encoder, model)
    features = tuned.normalise(cached_embeddings(tuned, data.images, data.digests, cache))
    held_out = data.held_out
    scores = network.scores(to_tensor(features[held_out], where)) if held_out.any() else None
    labels, folds = model.get_buffer("center_labels"), np.where(held_out, 0, -1)
    head = finish_head(
        network, labels, features, data.y, data.classes, folds, scores, train, history
    )
    return tuned, head


def _head_recipe(
    train: TrainSettings, pretrained: bool, shape: tuple[int, ...], classes: int
) -> Recipe:
    """A pretrained backbone gets the refined head, and an untrained one the paper's, unfitted."""
    paper = {
        "kernel": "quadratic",
        "metric": "euclidean",
        "shared_width": False,
        "kmeans_weight": 0.3,
    }
    filled: dict[str, Any] = {k: v for k, v in paper.items() if getattr(train, k) == "auto"}
    train = replace(train, refine=True, **({} if pretrained else filled))
    recipe = candidate_recipes(train, "image", shape, classes)[0]
    return recipe if pretrained else replace(recipe, epochs=0)


def budget_for(
    settings: FineTuneSettings,
    encoder: ImageEncoder,
    n_images: int,
    seed: int,
    device: torch.device,
) -> Budget:
    """`settings` with every "auto" filled in."""
    pretrained = encoder.pretrained
    defaults = {
        "epochs": 8 if pretrained else 20,
        "batch_size": 32 if pretrained else int(np.clip(n_images // 40, 16, 128)),
        "learning_rate": 3e-4 if pretrained else 3e-3,
        "augment": "crop" if pretrained else "shift",
        # A mirrored photo shows the same thing. A mirrored digit or letter does not.
        "flip": pretrained and settings.augment != "none",
        "mixed_precision": device.type == "cuda" or has_bfloat16(device),
    }
    chosen: dict[str, Any] = {
        k: defaults[k] if v == "auto" else v for k, v in asdict(settings).items() if k != "enabled"
    }
    moves = {"none": {}, "shift": {"shift": 0.05}, "crop": {"zoom": 0.3}}[chosen["augment"]]
    return Budget(
        epochs=chosen["epochs"],
        batch_size=chosen["batch_size"],
        learning_rate=chosen["learning_rate"],
        head_learning_rate=chosen["learning_rate"] * (5 if pretrained else 1),
        weight_decay=settings.weight_decay,
        unfreeze=None if settings.unfreeze == "all" else settings.unfreeze,
        augmentation=Augmentation(**moves, flip=chosen["flip"]),
        mixed_precision=chosen["mixed_precision"],
        patience=settings.patience,
        seed=seed,
    )


def training_examples(
    encoder: ImageEncoder, data: TrainingImages, class_weight: Any, cache: Path
) -> Examples:
    """The images decoded once into `cache`, with their labels, weights and roles."""
    name = _key(asdict(encoder.framing), list(data.digests))
    file = cache / "pixels" / f"{name}.bin"
    pixels = PixelFile.of(data.images, encoder.framing, file, torch.get_num_threads())
    weights = row_weights(class_weight, data.y, data.classes)
    held_out = data.held_out
    return Examples(
        name,
        pixels.read,
        to_tensor(data.y),
        torch.ones(len(data.y)) if weights is None else to_tensor(weights),
        to_tensor(np.flatnonzero(~held_out)),
        to_tensor(np.flatnonzero(held_out)),
    )


def checkpoint_for(
    encoder: ImageEncoder, examples: Examples, budget: Budget, head: Any, cache: Path
) -> Path:
    """A file named after all that decides the run, so that no other run resumes from it."""
    rows = [part.tolist() for part in (examples.y, examples.weights, examples.validation)]
    name = _key(__version__, encoder.fingerprint, examples.name, rows, asdict(budget), head)
    return cache / "checkpoints" / f"{name}.pt"


def trained_encoder(original: ImageEncoder, model: JointModel) -> ImageEncoder:
    backbone = Backbone(model.backbone.net.cpu(), original.blueprint).requires_grad_(True)
    return ImageEncoder.of(
        backbone, model.mean.cpu(), precision=original.precision, device=original.device
    )


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]
