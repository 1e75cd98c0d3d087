"""The interface of a task. Tasks import torch on demand, as `prepare` and `baselines` need none."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


class Judgement(NamedTuple):
    """How good held-out outputs are, once multiplied by the calibrating factor `scale`.

    Candidates are compared by `score`, and lower is better. `metrics` are for people to read.
    """

    score: float
    scale: float
    metrics: dict[str, float]


class Task(ABC):
    """Everything that depends on the kind of target. `y` always holds coded targets."""

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, targets: NDArray[Any]) -> Self:
        """The task for these training targets, as the user gave them."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def encode(self, targets: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def decode(self, y: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        """A group for each row. Splits keep the groups' proportions, and each gets centers."""

    @abstractmethod
    def row_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float32]:
        """Each row's weight in the loss, with a mean of one."""

    @abstractmethod
    def losses(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """The training loss of each row."""

    @abstractmethod
    def judge(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> Judgement: ...

    @abstractmethod
    def predict(self, outputs: NDArray[np.floating]) -> NDArray[Any]:
        """Coded predictions."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self: ...
