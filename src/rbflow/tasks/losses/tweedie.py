"""The Tweedie deviance under a log link, for amounts whose variance grows as mean^power.

    prediction = origin * exp(spread * output)

Between the powers 1 and 2 it suits amounts that are often exactly zero, such as a policy's claims.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.settings import TrainSettings
from rbflow.tasks.losses.base import NumberLoss

if TYPE_CHECKING:
    from torch import Tensor

_LARGEST = 25.0  # Of a log ratio in the loss. Beyond it, powers would overflow.
_FLOOR = 0.2  # In `link`, a zero counts as this share of the mean.


@dataclass(frozen=True)
class Tweedie(NumberLoss):
    """`null` is the mean deviance of the mean, so that a constant has a loss of one."""

    power: float = 1.5
    null: float = 1.0

    name = "tweedie"
    measure = "deviance"
    boosting_objective = "poisson"  # scikit-learn's boosting has no Tweedie loss.
    log_link = True
    domain = "0 or more"

    @classmethod
    def allows(cls, y: NDArray[Any]) -> NDArray[np.bool_]:
        return (y >= 0) & y.any()

    @classmethod
    def fit(cls, y: NDArray[Any], settings: TrainSettings | None = None) -> Self:
        loss = super().fit(y)
        if settings and cls is Tweedie:
            loss = replace(loss, power=settings.tweedie_power)
        return replace(loss, null=float(loss.errors(y / loss.origin, np.ones(1)).mean()) or 1.0)

    @property
    def spread(self) -> float:
        """It gives the outputs about the spread of z-scores."""
        return min(self.unit / self.origin, 1.0)

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, inf

    def link(self, y: Any) -> Any:
        ratio = y / self.origin
        ratio = ratio + _FLOOR * (ratio < 1e-12)
        return (ratio.log() if hasattr(ratio, "log") else np.log(ratio)) / self.spread

    def bounded(self, outputs: "Tensor") -> "Tensor":
        return outputs

    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        eta, t, p = self.spread * outputs[:, 0], (y / self.origin).to(outputs), self.power
        eta = eta + (eta.clamp(-_LARGEST, _LARGEST) - eta).detach()
        if p == 1:
            half = t.xlogy(t) - t * (eta + 1) + eta.exp()
        elif p == 2:
            half = eta - t.log() + t * (-eta).exp() - 1
        else:
            half = t.pow(2 - p) / ((1 - p) * (2 - p)) - t * ((1 - p) * eta).exp() / (1 - p)
            half = half + ((2 - p) * eta).exp() / (2 - p)
        return half * (2 / self.null)

    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        z = outputs[:, 0].double()
        return z.new_tensor(self.origin) * (z.new_tensor(self.spread) * z).exp()

    def errors(self, y: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.float64]:
        """Each row's deviance, or NaN for a target that has none."""
        mean, p = predicted.clip(min=1e-6 * min(self.origin, 1)), self.power
        y = np.where((y > 0) | ((y == 0) & (p < 2)), y, np.nan)
        if p == 1:
            return 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
        if p == 2:
            return 2 * (np.log(mean / y) + y / mean - 1)
        own = y ** (2 - p) / ((1 - p) * (2 - p))
        return 2 * (own - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p))

    def correction(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> tuple[float, float]:
        return 1.0, self.offset(outputs, y, weights)
