"""The ordinary head, on a frozen backbone or trained with it: what the RBF head is measured by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import cross_entropy

from rbflow.encoders.image.embedding import Matrix, cached_embeddings
from rbflow.encoders.image.encoder import ImageEncoder
from rbflow.image_settings import FineTuneSettings
from rbflow.nn.blocks import row_blocks
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.refine import Epoch, Rows
from rbflow.nn.vision.joint_training import JointModel, JointTraining
from rbflow.progress import progress
from rbflow.training.fine_tuning import (
    TrainingImages,
    budget_for,
    checkpoint_for,
    trained_encoder,
    training_examples,
)
from rbflow.training.fit import weighted_rows

# scikit-learn's C, for rows of unit length. Each fit starts from the one before.
STRENGTHS = (1.0, 10.0, 100.0, 1000.0, 10_000.0)
_UNSEARCHED = 10.0


@dataclass
class _LinearHead:
    linear: nn.Linear
    choice: dict[str, float]
    history: list[Epoch] = field(default_factory=list)

    @property
    def n_parameters(self) -> int:
        return sum(weights.numel() for weights in self.linear.parameters())

    @property
    def size_bytes(self) -> int:
        return 4 * self.n_parameters

    @torch.no_grad()
    def _softmax(self, X: Matrix) -> Matrix:
        return self.linear(to_tensor(X)).softmax(1).numpy()


class Softmax(_LinearHead):
    """Logistic regression on frozen features."""

    def probabilities(self, X: Matrix) -> Matrix:
        return self._softmax(X)


@dataclass
class Twin(_LinearHead):
    """A linear head, and the backbone that was trained under it."""

    encoder: ImageEncoder = field(kw_only=True)

    def probabilities(self, manifest: pd.DataFrame, cache: Path) -> Matrix:
        images, digests = list(manifest["path"]), list(manifest["digest"])
        return self._softmax(_centered(self.encoder, images, digests, cache))


def fit_softmax(
    X: Matrix,
    y: NDArray[np.int64],
    classes: Sequence[Any] | NDArray[Any],
    folds: NDArray[np.integer],
    *,
    class_weight: str | Mapping[Any, float] | None = None,
    device: str = "auto",
) -> Softmax:
    """Choose the penalty by accuracy on `folds`, then by loss, and fit on all rows."""
    rows = weighted_rows(X, y, classes, class_weight, resolve_device(device))
    merits = np.zeros((len(STRENGTHS), 2))
    for fold in progress(range(folds.max() + 1), "Tuning softmax"):
        fitting, held_out = rows[to_tensor(folds != fold)], rows[to_tensor(folds == fold)]
        linear = _blank(rows, len(classes))
        for merit, strength in zip(merits, STRENGTHS, strict=True):
            scores = _regress(linear, fitting, strength)(held_out.x).detach()
            right = held_out.weights[scores.argmax(1) == held_out.y].sum()
            merit += float(right), -float(held_out.loss(scores))
    ranked = zip(merits.tolist(), STRENGTHS, strict=True)
    strength = max(ranked)[1] if folds.max() >= 0 else _UNSEARCHED
    return Softmax(_regress(_blank(rows, len(classes)), rows, strength).cpu(), {"C": strength})


def train_twin(
    encoder: ImageEncoder,
    data: TrainingImages,
    settings: FineTuneSettings,
    cache: Path,
    *,
    class_weight: str | Mapping[Any, float] | None = None,
    seed: int = 0,
    device: str = "auto",
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Twin:
    """`fine_tune` with a linear head: the same start, batches, augmentation and schedule."""
    where, rows = resolve_device(device), ~data.held_out
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        linear = nn.Linear(encoder.n_features, len(data.classes))
    if encoder.pretrained:  # As the RBF head is, it is fitted to the frozen features first.
        X = _centered(encoder, data.images, data.digests, cache)[rows]
        length = float(np.linalg.norm(X, axis=1).mean()) or 1.0
        fitting = weighted_rows(X / length, data.y[rows], data.classes, class_weight, where)
        linear = _regress(_blank(fitting, len(data.classes)), fitting, _UNSEARCHED)
        linear.weight.data /= length
    model = JointModel(encoder.module().backbone, encoder.mean, linear)
    examples = training_examples(encoder, data, class_weight, cache)
    budget = budget_for(settings, encoder, int(rows.sum()), seed, where)
    checkpoint = checkpoint_for(encoder, examples, budget, "softmax", cache)
    history = JointTraining(model, examples, budget, where).run(checkpoint, on_epoch)
    choice = {"epochs": float(len(history))}
    return Twin(linear.cpu(), choice, history, encoder=trained_encoder(encoder, model))


def _centered(
    encoder: ImageEncoder, images: Sequence[Any], digests: Sequence[str], cache: Path
) -> Matrix:
    return cached_embeddings(encoder, images, digests, cache) - encoder.mean.numpy()


def _blank(rows: Rows, n_classes: int) -> nn.Linear:
    linear = nn.utils.skip_init(nn.Linear, rows.x.shape[1], n_classes, device=rows.x.device)
    for weights in linear.parameters():
        nn.init.zeros_(weights)
    return linear


def _regress(linear: nn.Linear, rows: Rows, strength: float) -> nn.Linear:
    """Minimise sum_i w_i cross-entropy_i + |W|^2 / (2 strength), from where `linear` stands."""
    optimiser = torch.optim.LBFGS(
        linear.parameters(),
        max_iter=100,
        history_size=10,
        tolerance_grad=1e-6,
        line_search_fn="strong_wolfe",
    )

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        penalty = linear.weight.square().sum() / (2 * strength * len(rows))
        penalty.backward()
        total = penalty.detach()
        for block in row_blocks(rows.x, linear.out_features):
            part = rows[block]
            losses = cross_entropy(linear(part.x), part.y, reduction="none")
            loss = losses @ part.weights / len(rows)
            loss.backward()
            total = total + loss.detach()
        return total

    optimiser.step(objective)
    return linear
