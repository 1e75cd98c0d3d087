"""One class for each input. Outputs are logits, and targets are positions among the classes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.data.limits import MAX_CLASSES
from rbflow.errors import RBFlowError, setting, suggestion
from rbflow.findings import report
from rbflow.tasks.base import Prediction, Task, ValidationScore
from rbflow.tasks.losses import Loss, fit_loss, load_loss

if TYPE_CHECKING:
    from torch import Tensor

    from rbflow.nn.layered.network import RBFNetwork


@dataclass(frozen=True, eq=False)
class Classification(Task):
    classes: NDArray[Any]
    loss: Loss = field(default_factory=lambda: fit_loss("classification", np.arange(2)))

    name = "classification"
    has_classes = True
    least_squares_scale = 8.0  # Those outputs lie near 0 and 1, which is too flat for a softmax.
    flags_extrapolation = False

    @classmethod
    def fit(cls, targets: NDArray[Any]) -> Self:
        import pandas as pd

        classes = pd.factorize(targets, sort=True)[1]
        if len(classes) < 2:
            name = setting("The training set", "y, apart from any rows of weight 0,")
            splitting = " Check prepare.ordered, prepare.group and prepare.test_size."
            raise RBFlowError(
                f"{name} holds only one class, and a classifier needs two.{setting(splitting, '')}"
            )
        if len(classes) > MAX_CLASSES:
            raise RBFlowError(f"y holds {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return cls(classes)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, targets: NDArray[Any]) -> NDArray[np.int64]:
        return np.searchsorted(self.classes, targets).astype(np.int64)

    def known(self, targets: Any) -> NDArray[np.int64]:
        """A label that is no class gets the position after the last."""
        import pandas as pd

        rows, labels = pd.factorize(np.asarray(targets), use_na_sentinel=False)
        codes = np.array([self._positions.get(x, self._positions.get(str(x), -1)) for x in labels])
        if len(unknown := labels[codes < 0].tolist()):
            report(
                f"The model has no class {unknown[0]!r}, so those rows count as errors."
                + self._hint(unknown[0])
            )
        return np.where(codes < 0, self.n_outputs, codes)[rows]

    @cached_property
    def _positions(self) -> dict[Any, int]:
        labels = self.classes.tolist()
        return {
            name: code for names in (map(str, labels), labels) for code, name in enumerate(names)
        }

    def decode(self, y: NDArray[Any]) -> NDArray[Any]:
        return self.classes[y]

    def code(self, label: Any) -> int:
        """The position of a class, given as itself or, as on a command line, as text."""
        for wanted in (label, str(label)) if isinstance(label, Hashable) else ():
            if wanted in self._positions:
                return self._positions[wanted]
        raise RBFlowError(f"The model has no class {label!r}.{self._hint(label)}")

    def _hint(self, label: Any) -> str:
        known = self.classes.tolist()
        some = ", ".join(map(repr, known[:8])) + (", ..." if len(known) > 8 else "")
        return suggestion(label, known) or f" Its classes are {some}."

    def strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        return y

    @staticmethod
    def split_labels(targets: Any) -> NDArray[Any]:
        return np.asarray(targets)

    def class_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float64]:
        """A class that a mapping leaves out weighs one."""
        weights, name = np.ones(len(self.classes)), setting("train.class_weight")
        if class_weight == "balanced":
            weights *= len(y) / len(weights) / np.bincount(y, minlength=len(weights)).clip(min=1)
        for label, weight in class_weight.items() if isinstance(class_weight, Mapping) else ():
            if not isinstance(weight, Real) or not 0 <= float(weight) < inf:
                raise RBFlowError(f"{name} for {label!r} must be 0 or more; got {weight!r}.")
            try:
                weights[self.code(label)] = weight
            except RBFlowError:  # A rare class may be missing from a fold of a search.
                report(
                    f"{name} names {label!r}, which is not a class of the training rows, so that "
                    f"weight is not used.{self._hint(label)}"
                )
        if not weights.any():
            raise RBFlowError(f"{name} is 0 for every class. Give at least one a weight.")
        return weights

    def row_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float32]:
        weights = self.class_weights(y, class_weight)[y]
        return (weights / weights.mean()).astype(np.float32)

    def constant_output(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        counts = y.cpu().bincount(weights.cpu(), self.n_outputs).to(weights) + 0.5
        return (counts / counts.sum()).log()

    def offset(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> "Tensor":
        wanted = self.constant_output(y, weights)
        found = wanted * 0
        for _ in range(4):
            counts = weights @ (outputs + found).softmax(1).to(weights) + 0.5
            found = found + wanted - (counts / counts.sum()).log()
        return found

    def directions(self, y: "Tensor") -> "Tensor":
        from torch.nn.functional import one_hot

        return one_hot(y, self.n_outputs) - 1 / self.n_outputs

    def least_squares_targets(self, y: "Tensor") -> "Tensor":
        return y

    def start_weights(self, network: "RBFNetwork", strata: "Tensor", x: "Tensor") -> None:
        network.start_at_classes(strata)

    def judge(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> ValidationScore:
        """By the Brier score, at the best temperature.

        It follows accuracy, but with much less noise on a few hundred rows, and unlike log loss it
        is not ruled by a few mislabelled ones.
        """
        import torch

        from rbflow.nn.calibration import inverse_temperature

        scale = inverse_temperature(outputs, y, weights)
        logits = outputs * scale
        p = logits.softmax(1)
        brier = p.square().sum(1) - 2 * p.gather(1, y[:, None])[:, 0] + 1
        rows = torch.stack([brier, self.losses(logits, y), p.argmax(1) == y])
        means = ((rows * weights).sum(1) / weights.sum().clamp(min=1e-30)).tolist()
        errors = brier * weights / weights.mean().clamp(min=1e-30)
        return ValidationScore(means[0], scale, {"loss": means[1], "accuracy": means[2]}, errors)

    def predict(self, outputs: NDArray[np.floating]) -> NDArray[np.int64]:
        return outputs.argmax(1)

    def answers(self, outputs: NDArray[np.floating], chosen: NDArray[Any]) -> list[Prediction]:
        """What is explained is the chosen class's lead over the likeliest other, in log-odds."""
        labels, found = self.classes.tolist(), []
        likeliest = (-outputs).argsort(1, "stable")[:, :2]
        for row, first, (top, next_) in zip(outputs, chosen, likeliest, strict=True):
            contrast, second = np.zeros(len(row)), next_ if top == first else top
            contrast[[first, second]] = 1, -1
            confidence = float(np.exp(row[first] - row[top]) / np.exp(row - row[top]).sum())
            found.append(Prediction(labels[first], labels[second], confidence, contrast, 0.0))
        return found

    def outcomes(self, y: NDArray[Any], strata: NDArray[np.int64]) -> NDArray[Any]:
        return y == strata

    def to_dict(self) -> dict[str, Any]:
        classes = {"classes": self.classes.tolist(), "classes_dtype": self.classes.dtype.str}
        return classes | {"loss": self.loss.to_dict()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(np.array(stored["classes"], stored["classes_dtype"]), load_loss(stored["loss"]))
