"""The interface of a loss. Losses import torch on demand, as `prepare` needs none."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Loss(ABC):
    """What a network's outputs mean, and how far they are from coded targets.

    Its fields are its saved state.
    """

    name: ClassVar[str]
    task: ClassVar[str]
    boosting_objective: ClassVar[str]  # As scikit-learn's gradient boosting names it.

    @classmethod
    def takes(cls, y: NDArray[Any]) -> bool:
        return True

    @classmethod
    def fit(cls, y: NDArray[Any]) -> Self:
        return cls()

    @abstractmethod
    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Each row's loss. The outputs lie along the second axis."""

    @abstractmethod
    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        """The probabilities or the numbers that the outputs stand for.

        The ONNX file is traced through it, so constants must be tensors, or they become float32.
        """

    def expected(self, outputs: NDArray[np.floating]) -> NDArray[Any]:
        """`inverse_link`, for arrays."""
        import torch

        return self.inverse_link(torch.tensor(outputs)).numpy()

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class NumberLoss(Loss):
    """`origin` and `unit` are the targets' mean and standard deviation."""

    origin: float
    unit: float

    task = "regression"

    @classmethod
    def fit(cls, y: NDArray[Any]) -> Self:
        return cls(float(y.mean()), float(np.ptp(y) and y.std()) or 1.0)

    @property
    def limits(self) -> tuple[float, float]:
        """Every prediction and every interval lies between these."""
        return -inf, inf

    def link(self, y: Any) -> Any:
        """The output that predicts each of the numbers, which may be an array or a tensor."""
        return (y - self.origin) / self.unit
