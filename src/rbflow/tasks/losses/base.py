"""The interface of a loss. Losses import torch on demand, as `prepare` needs none."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.settings import TrainSettings

if TYPE_CHECKING:
    from torch import Tensor

TOLERANCE = 0.01  # A total may be missed by this much.


@dataclass(frozen=True)
class Loss(ABC):
    """What a network's outputs mean, and how far they are from coded targets.

    Its fields are its saved state.
    """

    name: ClassVar[str]
    task: ClassVar[str]
    boosting_objective: ClassVar[str]  # As scikit-learn's gradient boosting names it.
    usual: ClassVar[bool] = False  # Whether a task may start with it, and every recipe can fit it.

    @classmethod
    def takes(cls, y: NDArray[Any]) -> bool:
        return True

    @classmethod
    def fit(cls, y: NDArray[Any], settings: TrainSettings | None = None) -> Self:
        return cls()

    @property
    def boosting_settings(self) -> dict[str, Any]:
        return {"loss": self.boosting_objective}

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
    measure: ClassVar[str] = "rmse"  # The score that `errors` make: their mean, or else its root.
    log_link: ClassVar[bool] = False
    predicts_mean: ClassVar[bool] = True
    domain: ClassVar[str] = ""  # The targets that it `allows`, in words.

    @classmethod
    def allows(cls, y: NDArray[Any]) -> NDArray[np.bool_]:
        return np.ones(len(y), bool)

    @classmethod
    def is_promising(cls, y: NDArray[Any]) -> bool:
        """Whether "auto" should try it beside the usual loss, on targets that it allows."""
        return False

    @classmethod
    def fit(cls, y: NDArray[Any], settings: TrainSettings | None = None) -> Self:
        return cls(float(y.mean()), float(np.ptp(y) and y.std()) or 1.0)

    @property
    def spread(self) -> float:
        """The step that one unit of output makes: in the number or, under a log link, its log."""
        return self.unit

    @property
    def limits(self) -> tuple[float, float]:
        """Every prediction and every interval lies between these."""
        return -inf, inf

    def link(self, y: Any) -> Any:
        """The output that predicts each of the numbers, which may be an array or a tensor."""
        return (y - self.origin) / self.unit

    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        z = outputs[:, 0].double()
        return z.new_tensor(self.origin) + z.new_tensor(self.unit) * z

    def bounded(self, outputs: "Tensor") -> "Tensor":
        """The outputs that give the same predictions, and lie within the `limits`."""
        return outputs.clamp(*map(self.link, self.limits))

    def errors(self, y: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.float64]:
        """Each row's part in the `measure`."""
        return np.square(predicted - y)

    def constant(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        """The best output (1) that takes no notice of the input."""
        return self.link(weights.to(y) @ y / weights.sum()).float()[None]

    def offset(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> float:
        """What to add to the outputs, so that their level is that of the targets."""
        return float(self.constant(y, weights) - self.constant(self.inverse_link(outputs), weights))

    def correction(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> tuple[float, float]:
        """The factor and the shift of the outputs that take a bias out of the predictions.

        Amounts of one sign are multiplied, since a shift would swamp the small ones.
        """
        found, wanted = float(weights @ self.inverse_link(outputs)), float(weights @ y)
        if abs(found - wanted) <= TOLERANCE * abs(wanted):
            return 1.0, 0.0
        factor = wanted / found if 0 in self.limits and found * wanted > 0 else 1.0
        rest = (wanted - factor * found) / float(weights.sum())
        return factor, self.link(rest) - factor * self.link(0)
