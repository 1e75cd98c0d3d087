"""The interface of a task. Tasks import torch on demand, as `prepare` and `baselines` need none."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.tasks.losses import Loss

if TYPE_CHECKING:
    from torch import Tensor

    from rbflow.nn.layered.network import RBFNetwork


class ValidationScore(NamedTuple):
    """How good held-out outputs are, once multiplied by the calibrating factor `scale`.

    Candidates are compared by `score`, the mean of each row's `errors`, and lower is better.
    `metrics` are for people to read.
    """

    score: float
    scale: float
    metrics: dict[str, float]
    errors: "Tensor"


class Prediction(NamedTuple):
    """One prediction, and what its explanation splits up: origin + contrast . outputs."""

    label: Any
    runner_up: Any
    confidence: float | None
    contrast: NDArray[np.float64]
    origin: float


class Task(ABC):
    """Everything that depends on the kind of target. `y` always holds coded targets."""

    loss: Loss
    name: ClassVar[str]
    has_classes: ClassVar[bool]
    least_squares_scale: ClassVar[float]  # From least-squares outputs to the task's own.
    flags_extrapolation: ClassVar[bool]  # Whether a row beyond the training range is novel.

    @classmethod
    @abstractmethod
    def fit(cls, targets: NDArray[Any]) -> Self:
        """The task for these training targets, as the user gave them."""

    @staticmethod
    def learned(targets: NDArray[Any], features: NDArray[np.float32] | None) -> NDArray[Any]:
        """The targets to learn: those given, unless one is plainly mistyped."""
        return targets

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def encode(self, targets: NDArray[Any]) -> NDArray[Any]: ...

    def known(self, targets: Any) -> NDArray[Any]:
        """`encode`, for targets from outside training."""
        return self.encode(targets)

    @abstractmethod
    def decode(self, y: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def code(self, label: Any) -> int:
        """The stratum that a user names."""

    @abstractmethod
    def strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        """A group for each row, counted from 0. Each group gets centers."""

    def center_strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        """Finer `strata`, where some rows would otherwise be too few to get a center."""
        return self.strata(y)

    @staticmethod
    @abstractmethod
    def split_labels(targets: Any) -> NDArray[Any]:
        """Labels whose proportions a split keeps, and which it never takes out of training."""

    @abstractmethod
    def row_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float32]:
        """Each row's weight in the loss, with a mean of one."""

    def losses(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        return self.loss(outputs, y)

    @abstractmethod
    def constant_output(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        """The best outputs that take no notice of the input."""

    @abstractmethod
    def offset(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> "Tensor":
        """What to add to all the outputs, so that their level is that of the targets."""

    def mean_output(self, outputs: "Tensor") -> "Tensor":
        """The outputs from which an explanation starts."""
        return outputs.mean(0)

    @abstractmethod
    def directions(self, y: "Tensor") -> "Tensor":
        """(n, outputs): the direction in which each target pulls the outputs."""

    @abstractmethod
    def least_squares_targets(self, y: "Tensor") -> "Tensor":
        """As `RidgeSolver` takes them."""

    @abstractmethod
    def start_weights(self, network: "RBFNetwork", strata: "Tensor", x: "Tensor") -> None:
        """Start the output layer with each center weighted to its stratum. x are some rows."""

    @abstractmethod
    def judge(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> ValidationScore: ...

    @abstractmethod
    def predict(self, outputs: NDArray[np.floating]) -> NDArray[Any]:
        """Coded predictions."""

    @abstractmethod
    def answers(self, outputs: NDArray[np.floating], chosen: NDArray[Any]) -> list[Prediction]:
        """`chosen` are the coded predictions to explain."""

    def outcomes(self, y: NDArray[Any], strata: NDArray[np.int64]) -> NDArray[Any]:
        """How each row turned out, as a number to average, given the stratum of its center."""
        return y

    def typical_targets(self, y: NDArray[Any], rows: list[list[int]]) -> NDArray[Any] | None:
        """A target for each list of rows, or None where their stratum says it all."""
        return None

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self: ...
