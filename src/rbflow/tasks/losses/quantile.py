"""The pinball loss, max(q e, (q - 1) e) for an error e. Its minimum is the quantile q."""

from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.settings import TrainSettings
from rbflow.tasks.losses.base import NumberLoss

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Quantile(NumberLoss):
    """Unless some target was `negative`, no prediction is."""

    level: float = 0.5
    negative: bool = True

    name = "quantile"
    measure = "pinball"
    boosting_objective = "quantile"
    predicts_mean = False

    @classmethod
    def fit(cls, y: NDArray[Any], settings: TrainSettings | None = None) -> Self:
        level = settings.quantile if settings and settings.quantile else 0.5
        return replace(super().fit(y), level=level, negative=bool(y.min() < 0))

    @property
    def limits(self) -> tuple[float, float]:
        return -inf if self.negative else 0.0, inf

    @property
    def boosting_settings(self) -> dict[str, Any]:
        return super().boosting_settings | {"quantile": self.level}

    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """Scaled so that its slopes have the same spread at every level."""
        q, errors = self.level, self.link(y).to(outputs) - outputs[:, 0]
        return (q * errors).maximum((q - 1) * errors) / sqrt(q * (1 - q))

    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        numbers = super().inverse_link(outputs)
        return numbers if self.negative else numbers.clamp(min=0)

    def errors(self, y: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.float64]:
        return np.maximum(self.level * (y - predicted), (self.level - 1) * (y - predicted))

    def constant(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        return self._quantile(self.link(y), weights).float()[None]

    def offset(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> float:
        return float(self._quantile(self.link(y) - outputs[:, 0], weights))

    def correction(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> tuple[float, float]:
        return 1.0, self.offset(outputs, y, weights)

    def _quantile(self, values: "Tensor", weights: "Tensor") -> "Tensor":
        values, order = values.sort()
        shares = weights[order].double().cumsum(0)
        return values[(shares < self.level * shares[-1]).sum()]
