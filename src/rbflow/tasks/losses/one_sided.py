"""(output - z)^2 - (output - its limit)^2, for targets that never change sign.

Predictions stop at zero. Past that limit the loss goes on as a straight line, so its slope is
always 2 (prediction - target): a row of zero costs nothing there, and totals still come out right.
"""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from rbflow.settings import TrainSettings
from rbflow.tasks.losses.squared_error import SquaredError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class OneSidedSquaredError(SquaredError):
    negative: bool = False

    name = "one_sided_squared_error"

    @classmethod
    def takes(cls, y: NDArray[Any]) -> bool:
        return bool(y.min() >= 0 or y.max() <= 0)

    @classmethod
    def fit(cls, y: NDArray[Any], settings: TrainSettings | None = None) -> Self:
        return cls(**vars(SquaredError.fit(y)), negative=bool(y.min() < 0))

    @property
    def limits(self) -> tuple[float, float]:
        return (-inf, 0.0) if self.negative else (0.0, inf)

    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        beyond = outputs[:, 0] - self.bounded(outputs[:, 0].detach())
        return super().__call__(outputs, y) - beyond.square()

    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        numbers = super().inverse_link(outputs)
        return numbers.clamp(max=0) if self.negative else numbers.clamp(min=0)
