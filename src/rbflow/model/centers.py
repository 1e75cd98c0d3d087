"""A trained RBF network over features, with what it remembers of its training."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.errors import RBFlowError
from rbflow.model.novelty import Novelty
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.network import RBFNetwork


@dataclass
class Head:
    """Works on encoded rows (n, d). The network is in float64, so that a row's result does not
    depend on the rows that it is predicted with.

    `examples` holds, for each training row, its `features`, its class code in `labels` and, where
    it was held out, the `doubt` about that label and the `suggested` one.
    """

    classes: NDArray[Any]
    network: RBFNetwork
    center_labels: NDArray[np.int64]
    mean_features: NDArray[np.float64]
    feature_range: NDArray[np.float32]  # (2, d): the lowest and highest training values
    mean_activation: NDArray[np.float64]
    resting_activation: NDArray[np.float64]  # from which explanations measure a center's share
    support: NDArray[np.int64]  # how many training rows are nearest to each center
    detector: Novelty
    examples: dict[str, NDArray[Any]] | None
    history: list[dict[str, float]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    recipe: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)  # as asked for, with each "auto"

    @property
    def centers(self) -> NDArray[np.float32]:
        return self.network.first.centers.detach().float().cpu().numpy()

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    @property
    def warnings(self) -> list[str]:
        centers, classes = len(self.center_labels), len(self.classes)
        if centers >= classes:
            return []
        return [
            f"{classes:,} classes share {centers:,} centers, so some have no prototype and "
            "accuracy may suffer. Raise cluster.n_centers, or leave it at auto."
        ]

    @property
    def choice(self) -> dict[str, Any]:
        """The settings as the data resolved them."""
        layer, recipe = self.network.first, self.recipe
        choice = {
            "recipe": recipe.get("name", "fine-tuned"),
            "n_centers": layer.n_centers,
            "kernel": layer.kernel,
            "metric": layer.metric_name,
            "rank": layer.rank,
            "projection": self.network.config.get("projection"),
            "n_layers": len(self.network.layers),
            "median_width": float(layer.widths.detach().median()),
        }
        if recipe.get("solve"):
            name = "relative_ridge" if recipe["ridge"] is None else "ridge"
            choice[name] = recipe[name]
        if recipe.get("refine"):
            choice["epochs"] = recipe["epochs"]
        return choice

    @property
    def novelty_threshold(self) -> float:
        return self.detector.threshold

    @property
    def has_all_held_out_scores(self) -> bool:
        """Whether every row that could be held out was: a class's only row cannot be."""
        if self.examples is None:
            return False
        labels = self.examples["labels"]
        return bool(((self.examples["suggested"] >= 0) | (np.bincount(labels)[labels] == 1)).all())

    def training(self, part: str) -> NDArray[Any]:
        """One of the arrays in `examples`."""
        if self.examples is None:
            raise RBFlowError(
                "This model was saved without its training examples. Train it again with "
                "train.keep_examples: true, or save it with examples=True."
            )
        return self.examples[part]

    def tensor(self, X: NDArray[Any]) -> Tensor:
        return to_tensor(X, self.network.log_scale.device)

    def scores(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        """Calibrated logits, (n, classes)."""
        return self.network.scores(self.tensor(X)).cpu().numpy()

    def probabilities(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return torch.from_numpy(self.scores(X)).softmax(1).numpy()

    def novelty(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        features = None if self.examples is None else self.examples["features"]
        return self.detector.scores(self.tensor(X).float(), features)

    def shared(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """Coordinates in which the learned distance between two inputs is Euclidean."""
        shared = self.network.first.shared
        blocks = map_blocks(lambda x: shared(x.double()).float(), self.tensor(X), X.shape[1])
        return blocks.cpu().numpy()

    def without_examples(self) -> "Head":
        return replace(self, examples=None, detector=self.detector.without_rows())
