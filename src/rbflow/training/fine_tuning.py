"""The whole CNN-RBF method: a backbone and its RBF head, trained together."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from rbflow import __version__
from rbflow.data.features import Matrix
from rbflow.data.images.embedding import encode_images
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.framing import PixelFile
from rbflow.errors import setting
from rbflow.findings import report
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.refine import Epoch
from rbflow.nn.vision.augment import Augmentation
from rbflow.nn.vision.backbones import Backbone
from rbflow.nn.vision.inference import has_bfloat16
from rbflow.nn.vision.joint_training import Budget, Examples, JointModel, JointTraining
from rbflow.settings import FineTuneSettings, TrainSettings
from rbflow.tasks.base import Task
from rbflow.training.centers import Centers, Placement, place_centers
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.recipes.base import Problem, Shape, changed
from rbflow.training.recipes.discriminant import Discriminant
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.selection import Selection

# A CNN is too dear to train again on all rows, so it holds out no more than it needs.
MAX_VALIDATION_IMAGES = 3000
_WARM_UP_IMAGES = 20_000  # enough to place centers
_RBF_PACE = 1 / 6  # of a linear head's learning rate: centers that race ahead cost accuracy


class Tuning:
    """The images and the budget with which a CNN is trained, under an RBF head or a linear one."""

    def __init__(self, data: TrainingSet, plan: Plan) -> None:
        assert isinstance(data.encoder, ImageEncoder) and data.images and plan.finetune
        self.encoder, self.images = data.encoder, data.images
        self.device, self.folds = resolve_device(plan.device), holdout(data.targets.folds)
        name = _key(asdict(self.encoder.framing), list(self.images.digests))
        file, framing = self.images.cache / "pixels" / f"{name}.bin", self.encoder.framing
        pixels = PixelFile.of(self.images.sources, framing, file, torch.get_num_threads())
        rows = data.targets.rows(data.features, plan.train.class_weight, "cpu")
        training, validation = (to_tensor(np.flatnonzero(self.folds == k)) for k in (-1, 0))
        self.examples = Examples(
            name, pixels.read, rows.y, rows.weights, training, validation, rows.losses
        )
        self.budget = _budget(plan.finetune, self.encoder, len(training), plan.seed, self.device)

    def training(
        self, head: RBFNetwork | nn.Linear, budget: Budget, kmeans_weight: float = 0.0
    ) -> JointTraining:
        model = JointModel(self.encoder.module().backbone, self.encoder.mean, head)
        return JointTraining(model, self.examples, budget, self.device, kmeans_weight)

    def checkpoint(self, training: JointTraining, head: Any) -> Path:
        """A file named after all that decides the run, so that no other run resumes from it."""
        examples = self.examples
        rows = [part.tolist() for part in (examples.y, examples.weights, examples.validation)]
        run = self.encoder.fingerprint, examples.name, rows, asdict(training.budget), head
        return self.images.cache / "checkpoints" / f"{_key(__version__, *run)}.pt"

    def trained_encoder(self, training: JointTraining) -> ImageEncoder:
        model, first = training.model, self.encoder
        backbone = Backbone(model.backbone.net.cpu(), first.blueprint).requires_grad_(True)
        mean = model.mean.cpu()
        return ImageEncoder.of(backbone, mean, precision=first.precision, device=first.device)


def holdout(folds: NDArray[np.integer]) -> NDArray[np.int64]:
    """The folds of fine-tuning: only the first, or a part of it, is held out."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(folds == 0))
    return np.where(np.isin(np.arange(len(folds)), rows[:MAX_VALIDATION_IMAGES]), 0, -1)


def fine_tune(
    data: TrainingSet, plan: Plan, placement: Placement, on_epoch: Callable[[Epoch], None] | None
) -> tuple[TrainingSet, Selection]:
    """The data under a trained copy of its encoder, and the network that was trained with it.

    On a pretrained backbone the head is fitted first, so that its early errors do not undo good
    features. An untrained backbone's features mean nothing: one epoch warms it up, and then the
    centers are placed again. A killed run resumes from the cache.
    """
    tuning, task = Tuning(data, plan), data.targets.task
    pretrained, rows = tuning.encoder.pretrained, tuning.examples.training.numpy()
    shape = Shape.of(data.features, task, data.encoder)
    refined = _head_recipe(plan.train, pretrained, shape)
    recipe = (pretrained and _frozen_solution(plan.train, shape)) or refined

    def start(features: Matrix, targets: Targets, centers: Centers) -> RBFNetwork:
        fitting = targets.rows(features, plan.train.class_weight, plan.device)
        network = recipe.fit(Problem(task, fitting, lambda: centers, plan.seed)).network
        assert isinstance(network, RBFNetwork)
        network.float()
        if not (pretrained and recipe is refined):  # Untrained, it is up to ten times too sure.
            scale = task.judge(network.scores(fitting.x), fitting.y, fitting.weights).scale
            network.log_scale.data += np.log(np.clip(scale, 0.1, 1 if pretrained else None))
        return network

    centers = placement.get(recipe.centers)[0]
    network = start(data.features[rows], data.targets.part(rows), centers)
    count = len(centers.labels)
    budget = replace(tuning.budget, head_learning_rate=tuning.budget.head_learning_rate * _RBF_PACE)
    training = tuning.training(network, budget, refined.kmeans_weight)
    labels = centers.labels.to(tuning.device, copy=True)
    training.model.register_buffer("center_labels", labels)  # So that checkpoints hold them.

    def place_again() -> None:
        sample = np.random.default_rng(plan.seed).permutation(rows)
        sample = sample[: max(_WARM_UP_IMAGES, 20 * count)]
        embeddings = training.embed(to_tensor(sample))
        drift = embeddings.mean(0)
        training.model.mean += drift
        features = F.normalize(embeddings - drift).cpu().numpy()
        part = data.targets.part(sample)
        same_count = replace(plan, cluster=replace(plan.cluster, n_centers=count))
        [fresh] = place_centers(features, part, shape.has_columns, same_count).get("given")
        network.load_state_dict(start(features, part, fresh).state_dict())
        labels.copy_(fresh.labels)

    head = [asdict(recipe), refined.kmeans_weight, asdict(plan.cluster), count]
    checkpoint = tuning.checkpoint(training, head)
    validated = tuning.folds == 0
    frozen = network.scores(to_tensor(data.features[validated], tuning.device))
    history = training.run(checkpoint, on_epoch, None if pretrained else place_again)

    encoder = tuning.trained_encoder(training)
    features = encode_images(encoder, tuning.images)
    held_out = network.scores(to_tensor(features[validated], tuning.device))
    if pretrained and validated.sum() > 1:
        _report_harm(task, tuning, frozen, held_out)
    landmarks = [network.first.centers.detach().float().clone()] * 2
    targets = replace(data.targets, folds=tuning.folds)
    from_zero = recipe is refined and replace(refined, solve=not task.has_classes).from_zero
    outputs, strata = held_out if validated.any() else None, labels.cpu().numpy()
    chosen = Selection(network, strata, outputs, tuning.folds, landmarks, from_zero, history)
    return replace(data, encoder=encoder, features=features, targets=targets), chosen


def _report_harm(task: Task, tuning: Tuning, before: Tensor, after: Tensor) -> None:
    """Too high a rate wipes out pretrained features without diverging."""
    examples, rows = tuning.examples, tuning.examples.validation
    truth = examples.y[rows], examples.weights[rows]
    old, new = (task.judge(outputs.cpu(), *truth) for outputs in (before, after))
    if new.score - old.score > 3 * float((new.errors - old.errors).std()) / len(rows) ** 0.5 + 0.01:
        report(
            f"Fine-tuning made the model worse: its validation loss rose from "
            f"{old.metrics['loss']:.3g} to {new.metrics['loss']:.3g}. Lower "
            f"{setting('finetune.learning_rate')} (now {tuning.budget.learning_rate:g}), or "
            "leave the backbone frozen."
        )


def _frozen_solution(train: TrainSettings, shape: Shape) -> Discriminant | None:
    """The head of a frozen model, unless the settings ask for another.

    A CNN learns more under it than under the refined head, whose kernels are narrower.
    """
    if not shape.has_classes or train.recipe not in ("auto", Discriminant.name):
        return None
    train = replace(train, kmeans_weight="auto")
    return Discriminant.propose(train, shape) if Discriminant.accepts(changed(train)) else None


def _head_recipe(train: TrainSettings, pretrained: bool, shape: Shape) -> Refined:
    """A pretrained backbone gets the refined head, and an untrained one the paper's, unfitted."""
    kernel = "quadratic" if train.kernel == "auto" and not pretrained else train.kernel
    recipe = RefinedEmbeddings.propose(replace(train, refine=True, kernel=kernel), shape)
    return recipe if pretrained else replace(recipe, epochs=0)


def _budget(
    settings: FineTuneSettings,
    encoder: ImageEncoder,
    n_images: int,
    seed: int,
    device: torch.device,
) -> Budget:
    """`settings` with every "auto" filled in."""
    pretrained = encoder.pretrained
    # Transformers, and the CNNs that copy their layer norm, lose their features at a ResNet's rate.
    delicate = any(isinstance(part, nn.LayerNorm) for part in encoder.backbone.modules())
    usual = 3e-4 if pretrained else 3e-3
    defaults = {
        "epochs": 8 if pretrained else 20,
        "batch_size": 32 if pretrained else int(np.clip(n_images // 40, 16, 128)),
        "learning_rate": 2e-5 if pretrained and delicate else usual,
        "augment": "crop" if pretrained else "shift",
        # A mirrored image shows the same thing. A mirrored digit or letter does not.
        "flip": pretrained and settings.augment != "none",
        "mixed_precision": device.type == "cuda" or has_bfloat16(device),
    }
    chosen: dict[str, Any] = {
        k: defaults[k] if v == "auto" else v for k, v in asdict(settings).items() if k != "enabled"
    }
    moves: dict[str, dict[str, Any]] = {
        "none": {},
        "shift": {"shift": 0.05},
        "crop": {"zoom": 0.3},
        "autoaugment": {"zoom": 0.3, "policy": "imagenet"}
        if pretrained
        else {"shift": 0.05, "policy": "cifar10"},
    }
    head_rate = usual if settings.learning_rate == "auto" else settings.learning_rate
    return Budget(
        epochs=chosen["epochs"],
        batch_size=chosen["batch_size"],
        learning_rate=chosen["learning_rate"],
        head_learning_rate=head_rate * (5 if pretrained else 1),
        weight_decay=settings.weight_decay,
        unfreeze=None if settings.unfreeze == "all" else settings.unfreeze,
        augmentation=Augmentation(**moves[chosen["augment"]], flip=chosen["flip"]),
        mixed_precision=chosen["mixed_precision"],
        patience=settings.patience,
        seed=seed,
    )


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]
