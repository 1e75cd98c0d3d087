"""A fitted model: an encoder, a network, and what was measured of them in training."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.checks import Encoded, InputChecks, TrainingStatistics
from rbflow.data.features import Encoder, Matrix
from rbflow.data.structure import Structure
from rbflow.errors import RBFlowError, setting
from rbflow.findings import report
from rbflow.model.conformal import Intervals, Sets
from rbflow.model.costs import Costs
from rbflow.model.examples import Examples
from rbflow.model.novelty import Novelty
from rbflow.model.outlooks import Outlook
from rbflow.model.privacy import are_rows, blurred, blurred_range, distinct_rows
from rbflow.model.profile import Profile
from rbflow.model.summary import Summary
from rbflow.nn.base import Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.modes import standard_modes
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
    findings: list[str] = field(default_factory=list)
    chosen_on: int | None = None  # After an edit: how many examples chose the recipe.
    fine_tuned: bool = False  # Whether the encoder was trained on the examples.
    row_centers: int = 0  # In a model without examples: how many centers may be their features.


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
    costs: Costs | None = None  # Without them, the likeliest class is the answer.
    importances: NDArray[np.float64] | None = None  # Of the encoder's groups.
    profile: Profile | None = None
    structure: Structure = field(default_factory=Structure)
    outlooks: Sequence[Outlook] = ()

    def predict(self, X: Any) -> NDArray[Any]:
        return self.task.decode(self.choose(self.outputs(self.encode(X).features)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.probabilities(self.encode(X).features)

    def novelty(self, X: Any) -> NDArray[np.float64]:
        return self.novelty_of(self.encode(X))

    @standard_modes()
    def encode(self, X: Any, checks: InputChecks | None = None) -> Encoded:
        """What is odd about X is reported or, for one block of many, added to the `checks`."""
        encoded = self.encoder.encode(X)
        (own := checks or self.input_checks()).add(encoded)
        if checks is None:
            report(*own.findings())
        return encoded

    def input_checks(self) -> InputChecks:
        return InputChecks(self.statistics)

    @cached_property
    def statistics(self) -> TrainingStatistics:
        return self.encoder.statistics(self.summary.mean_features, self.summary.feature_range)

    @standard_modes()
    def outputs(self, features: Matrix) -> NDArray[np.float64]:
        with threads_for(features.size * len(self.summary.support)):
            return self.network.scores(self.tensor(features)).cpu().numpy()

    def choose(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        """The coded answers: numbers, or the classes of least expected cost."""
        return self.task.predict(self.costs.merits(outputs) if self.costs else outputs)

    def margins(self, outputs: NDArray[np.float64], code: int) -> NDArray[np.float64]:
        """How far a class is ahead of all others, in log-odds. Above 0, it is chosen."""
        merits = self.costs.merits(outputs) if self.costs else outputs
        return merits[:, code] - np.delete(merits, code, axis=1).max(1)

    def intervals(self, features: Matrix, coverage: float, outputs: Any = None) -> NDArray[Any]:
        """`outputs` are those of the features, if the caller has them."""
        assert isinstance(self.task, Regression) and isinstance(self._scores, Intervals)
        predicted = self.task.predict(self.outputs(features) if outputs is None else outputs)
        # Past the exposures of training, chance grows as their root and a wrong rate as they do.
        at = list(self.encoder.roles.exposures)
        beyond = (features[:, at] / self.summary.feature_range[1, at]).prod(1).clip(min=1)
        found = self._scores.predict(features, predicted / beyond, coverage)
        if at:
            steps = (found.T - predicted / beyond) * beyond**0.75
            found = (predicted + steps).clip(min=0).T
        for rows, scores in self._unusual(features):
            with suppress(RBFlowError):  # It has fewer rows, and may not reach the coverage.
                ends = np.c_[found[rows], scores.predict(features[rows], predicted[rows], coverage)]
                found[rows] = np.c_[ends.min(1), ends.max(1)]
        return found

    def quantile(self, features: Matrix, level: float, outputs: Any) -> NDArray[Any]:
        assert isinstance(self._scores, Intervals)
        return self._scores.quantile(features, self.task.predict(outputs), level)

    def sets(
        self, features: Matrix, coverage: float, per_class: bool = False, outputs: Any = None
    ) -> NDArray[np.bool_]:
        assert isinstance(self._scores, Sets)
        p = self.task.loss.expected(self.outputs(features) if outputs is None else outputs)
        found = self._scores.predict(p, coverage, self.classes, per_class)
        for rows, scores in self._unusual(features):
            with suppress(RBFlowError):
                found[rows] |= scores.predict(p[rows], coverage, self.classes, per_class)
        return found

    def _unusual(self, features: Matrix) -> Iterator[tuple[NDArray[np.bool_], Any]]:
        """The rows that each outlook is about, and its conformal scores."""
        for outlook in self.outlooks:
            if (rows := outlook.rows(self.encoder, features)).any():
                yield rows, outlook.conformal

    @property
    def split(self) -> str:
        """How the rows were split, and what to expect where that may flatter."""
        return " ".join([self.structure.sentence, *(one.sentence for one in self.outlooks)])

    @property
    def _scores(self) -> Sets | Intervals:
        if self.conformal is None:
            raise RBFlowError(
                "This model holds no held-out predictions, which a coverage needs. Train it again, "
                f"with {setting('prepare.n_folds')} above 0."
            )
        return self.conformal

    def probabilities(self, features: Matrix) -> NDArray[np.float64]:
        return self.task.loss.expected(self.outputs(features))

    @standard_modes()
    def novelty_of(self, inputs: Encoded | Matrix) -> NDArray[np.float64]:
        """Bare features do not show which cells were missing or unseen."""
        encoded = inputs if isinstance(inputs, Encoded) else Encoded(inputs)
        rows = self.stored_examples.features if self.stored_examples else None
        x = self.tensor(encoded.features).float()
        return self.detector.scores(x, rows, self.statistics.unfamiliar(encoded))

    def shared(self, features: Matrix) -> Matrix:
        """Coordinates in which the learned distance between two inputs is Euclidean."""
        shared, x = self.network.shared, self.tensor(features)
        return map_blocks(lambda rows: shared(rows).float(), x, max(x.shape[1], 256)).cpu().numpy()

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return to_tensor(array, self.network.log_scale.device)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must open on a machine with no GPU."""
        device = self.network.log_scale.device
        network = self.network if device.type == "cpu" else deepcopy(self.network).cpu()
        return vars(self) | {"network": network, "device": str(device)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with suppress(RBFlowError):
            state["network"].to(resolve_device(state.pop("device", "cpu")))
        vars(self).update(state)

    @cached_property
    def row_centers(self) -> int:
        """How many of the network's centers are a training row's features."""
        if (examples := self.stored_examples) is None:
            return self.provenance.row_centers
        if not self.network.holds_centers:
            return 0
        return int(are_rows(self.network.points, to_tensor(examples.features)).sum())

    def check_shareable(self, alternative: str) -> None:
        if self.row_centers:
            recipe = "exemplar" if self.encoder.groups else "refined"
            raise RBFlowError(
                f"{self.row_centers:,} of this model's {len(self.summary.support):,} centers are "
                f"the features of training {self.encoder.noun}s, which a copy would give away. To "
                f"fit a model that can be shared, set {setting('train.recipe')} to {recipe!r} or, "
                "in params.yaml, train.keep_examples to false. Score it again, as it can be much "
                f"less accurate. {alternative}"
            )

    @standard_modes()
    def without_examples(self, *, check: bool = True) -> "Model":
        """A model that predicts the same, in which all else that stood for few rows is blurred."""
        if check:
            self.check_shareable("Or else keep the examples.")
        if (examples := self.stored_examples) is None:
            return replace(self, encoder=self.encoder.anonymous())
        rows, network = distinct_rows(examples.features), self.network
        if not network.holds_centers:
            (network := deepcopy(network)).points.copy_(blurred(network.points, rows))
        landmarks = blurred(to_tensor(self.detector.landmarks), rows).numpy()
        return replace(
            self,
            encoder=self.encoder.anonymous(),
            network=network,
            summary=replace(self.summary, feature_range=blurred_range(rows).numpy()),
            detector=replace(self.detector.without_rows(), landmarks=landmarks),
            stored_examples=None,
            provenance=replace(self.provenance, row_centers=self.row_centers),
        )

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
        return bool((self.examples.held_out | (np.bincount(strata)[strata] == 1)).all())

    def shown(self, rows: Any) -> pd.DataFrame:
        """Some examples' columns in the user's units, rare categories included."""
        cells = self.examples.cells
        return self.encoder.stored(
            cells if cells is None else cells.iloc[rows], self.examples.features[rows]
        )

    @property
    def centers(self) -> Matrix:
        if (examples := self.stored_examples) and examples.center_rows is not None:
            return examples.features[examples.center_rows]
        return self.network.points.float().cpu().numpy()

    @property
    def warnings(self) -> list[str]:
        return self.provenance.findings

    @property
    def choice(self) -> dict[str, Any]:
        """What each "auto" became."""
        recipe = self.provenance.recipe
        choice = {"recipe": recipe.get("name", "fine-tuned"), **self.network.shape}
        if not self.task.has_classes:
            choice["loss"] = self.task.loss.name.removeprefix("one_sided_")
        epochs = recipe.get("stop") or recipe.get("epochs")
        if recipe.get("solve"):
            name = "relative_ridge" if recipe["ridge"] is None else "ridge"
            choice[name] = recipe[name]
        return choice | ({"epochs": epochs} if recipe.get("refine") else {})
