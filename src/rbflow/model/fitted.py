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
from rbflow.model.conformal import Intervals, Sets
from rbflow.model.decisions import decide
from rbflow.model.examples import Examples
from rbflow.model.novelty import Novelty
from rbflow.model.summary import Summary
from rbflow.nn.base import Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.threads import threads_for
from rbflow.tasks.base import Task
from rbflow.tasks.classification import Classification
from rbflow.tasks.regression import Regression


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
    task: Task
    network: Network
    summary: Summary
    detector: Novelty
    stored_examples: Examples | None
    provenance: Provenance
    target: str | None = None
    conformal: Sets | Intervals | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        return self.task.decode(self.task.predict(self.outputs(self.encoder.transform(X))))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.probabilities(self.encoder.transform(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        return self.novelty_of(self.encoder.transform(X))

    def decide(self, X: Any, **rules: Any) -> pd.DataFrame:
        return decide(self, X, **rules)

    def outputs(self, features: Matrix) -> NDArray[np.float64]:
        with threads_for(features.size * len(self.summary.support)):
            return self.network.scores(self.tensor(features)).cpu().numpy()

    def intervals(self, features: Matrix, coverage: float) -> NDArray[np.floating]:
        assert isinstance(self.task, Regression) and isinstance(self._scores, Intervals)
        predicted = self.task.predict(self.outputs(features))
        return self._scores.predict(features, predicted, coverage, self.task.signed)

    def sets(self, features: Matrix, coverage: float, per_class: bool = False) -> NDArray[np.bool_]:
        assert isinstance(self._scores, Sets)
        return self._scores.predict(self.probabilities(features), coverage, self.classes, per_class)

    @property
    def _scores(self) -> Sets | Intervals:
        if self.conformal is None:
            raise RBFlowError(
                "This model holds no held-out predictions, which a coverage needs. Train it again, "
                f"with {setting('prepare.n_folds')} above 0."
            )
        return self.conformal

    def probabilities(self, features: Matrix) -> NDArray[np.float64]:
        return torch.from_numpy(self.outputs(features)).softmax(1).numpy()

    def novelty_of(self, features: Matrix) -> NDArray[np.float64]:
        rows = self.stored_examples.features if self.stored_examples else None
        return self.detector.scores(self.tensor(features).float(), rows)

    def shared(self, features: Matrix) -> Matrix:
        """Coordinates in which the learned distance between two inputs is Euclidean."""
        shared, x = self.network.shared, self.tensor(features)
        return map_blocks(lambda rows: shared(rows).float(), x, max(x.shape[1], 256)).cpu().numpy()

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
        assert isinstance(self.task, Classification)
        return self.task.classes

    @property
    def all_held_out(self) -> bool:
        """Whether every example that could be held out was: a stratum's only one cannot be."""
        strata = self.task.strata(self.examples.labels)
        return bool((np.isfinite(self.examples.doubt) | (np.bincount(strata)[strata] == 1)).all())

    @property
    def centers(self) -> Matrix:
        if (examples := self.stored_examples) and examples.center_rows is not None:
            return examples.features[examples.center_rows]
        return self.network.points.float().cpu().numpy()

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
        recipe = self.provenance.recipe
        choice = {"recipe": recipe.get("name", "fine-tuned"), **self.network.shape}
        epochs = recipe.get("stop") or recipe.get("epochs")
        if recipe.get("solve"):
            name = "relative_ridge" if recipe["ridge"] is None else "ridge"
            choice[name] = recipe[name]
        return choice | ({"epochs": epochs} if recipe.get("refine") else {})
