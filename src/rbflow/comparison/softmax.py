"""The softmax baseline: the same CNN, fine-tuned under an ordinary linear layer."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

from rbflow.data.features import Matrix
from rbflow.data.images import Images
from rbflow.data.images.embedding import cached_embeddings
from rbflow.data.images.encoder import ImageEncoder
from rbflow.nn.devices import to_tensor
from rbflow.nn.refine import Epoch
from rbflow.training.data import Plan, TrainingSet
from rbflow.training.fine_tuning import Tuning


@dataclass(frozen=True)
class SoftmaxCNN:
    encoder: ImageEncoder
    linear: nn.Linear
    history: list[Epoch]

    @torch.no_grad()
    def outputs(self, images: Images) -> Matrix:
        return self.linear(to_tensor(_centered(self.encoder, images))).numpy()


def train_softmax(data: TrainingSet, plan: Plan) -> SoftmaxCNN:
    """It has the start, batches, augmentation and schedule of `fine_tune`."""
    tuning, task = Tuning(data, plan), data.targets.task
    encoder, rows = tuning.encoder, tuning.examples.training.numpy()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(plan.seed)
        linear = nn.Linear(encoder.n_features, task.n_outputs)
    if encoder.pretrained:  # As the RBF head is, it is fitted to the frozen features first.
        X = _centered(encoder, tuning.images)[rows]
        length = float(np.linalg.norm(X, axis=1).mean()) or 1.0
        weights, y = tuning.examples.weights[rows].numpy(), tuning.examples.y[rows]
        if not task.has_classes:
            frozen, codes = (
                Ridge(0.1).fit(X / length, task.directions(y)[:, 0].numpy(), weights),
                [0],
            )
        else:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                frozen = LogisticRegression(C=10, tol=1e-6).fit(X / length, y.numpy(), weights)
            codes = frozen.classes_[-len(frozen.coef_) :]  # Two classes have one row of weights.
        solution = frozen.coef_ / length, frozen.intercept_
        for parameter, found in zip(linear.parameters(), solution, strict=True):
            parameter.data.zero_()[codes] = torch.as_tensor(found).float()
    training = tuning.training(linear, tuning.budget)
    history = training.run(tuning.checkpoint(training, "softmax"))
    return SoftmaxCNN(tuning.trained_encoder(training), linear.cpu(), history)


def _centered(encoder: ImageEncoder, images: Images) -> Matrix:
    return cached_embeddings(encoder, images) - encoder.mean.numpy()
