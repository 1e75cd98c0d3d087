"""A fitted model: an encoder, a network, and what was measured of them in training."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.encoders.base import Encoder, Matrix
from rbflow.errors import RBFlowError, setting
from rbflow.model.decisions import decide
from rbflow.model.examples import Examples
from rbflow.model.novelty import Novelty
from rbflow.model.summary import Summary
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.network import RBFNetwork
from rbflow.tasks.classification import Classification


@dataclass(frozen=True)
class Provenance:
    """How a model came about, as plain JSON. `parameters` are as asked for, with each "auto"."""

    recipe: dict[str, Any] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    """Built once, by a fit or by loading. Arguments named X are raw inputs.

    The network is calibrated, and in float64, so that a row's result does not depend on the rows
    that it is predicted with.
    """

    encoder: Encoder
    task: Classification
    network: RBFNetwork
    summary: Summary
    detector: Novelty
    stored_examples: Examples | None
    provenance: Provenance
    target: str | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        return self.task.decode(self.task.predict(self.outputs(self.encoder.transform(X))))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.probabilities(self.encoder.transform(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        return self.novelty_of(self.encoder.transform(X))

    def decide(self, X: Any, **rules: Any) -> pd.DataFrame:
        """See `decisions.decide`. A frame's index is kept."""
        features = self.encoder.transform(X)
        found = self.probabilities(features), self.novelty_of(features), self.detector.threshold
        decisions = decide(self.task, *found, **rules)
        return decisions.set_axis(X.index) if isinstance(X, pd.DataFrame) else decisions

    def outputs(self, features: Matrix) -> NDArray[np.float64]:
        return self.network.scores(self.tensor(features)).cpu().numpy()

    def probabilities(self, features: Matrix) -> NDArray[np.float64]:
        return torch.from_numpy(self.outputs(features)).softmax(1).numpy()

    def novelty_of(self, features: Matrix) -> NDArray[np.float64]:
        rows = self.stored_examples.features if self.stored_examples else None
        return self.detector.scores(self.tensor(features).float(), rows)

    def shared(self, features: Matrix) -> Matrix:
        """Coordinates in which the learned distance between two inputs is Euclidean."""
        shared, x = self.network.first.shared, self.tensor(features)
        return map_blocks(lambda rows: shared(rows.double()).float(), x, x.shape[1]).cpu().numpy()

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return to_tensor(array, self.network.log_scale.device)

    def without_examples(self) -> "Model":
        return replace(self, stored_examples=None, detector=self.detector.without_rows())

    @property
    def has_examples(self) -> bool:
        return self.stored_examples is not None

    @property
    def examples(self) -> Examples:
        if self.stored_examples is None:
            raise RBFlowError(
                "This model was saved without its training examples. Train it again, and "
                f"{setting('set train.keep_examples to true', 'save it with examples=True')}."
            )
        return self.stored_examples

    @property
    def classes(self) -> NDArray[Any]:
        return self.task.classes

    @property
    def centers(self) -> Matrix:
        return self.network.first.centers.detach().float().cpu().numpy()

    @property
    def warnings(self) -> list[str]:
        centers, classes = len(self.summary.support), self.task.n_outputs
        message = (
            f"{classes:,} classes share {centers:,} centers, so some have no prototype and "
            f"accuracy may suffer. Raise {setting('cluster.n_centers')}, or leave it at auto."
        )
        return [message] if centers < classes else []

    @property
    def choice(self) -> dict[str, Any]:
        """What each "auto" became."""
        layer, recipe = self.network.first, self.provenance.recipe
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
        return choice | ({"epochs": recipe["epochs"]} if recipe.get("refine") else {})
