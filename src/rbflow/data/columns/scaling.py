"""How one numeric column becomes a feature, and back."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError

Scaling = Literal["auto", "zscore", "none"]

HEAVY_TAIL = 8  # usual spreads from the median, past which "auto" bends a column with asinh
LARGEST_SCORE = 5  # or a column that is nearly constant would outweigh the rest when it is not


@dataclass(frozen=True)
class Scale:
    """feature = (t - mean) / std, where t = asinh((x - origin) / knee), or x without a knee.

    asinh is linear within the knee and logarithmic beyond it, so that a few huge values do not
    squeeze all the others onto one point.
    """

    mean: float = 0.0
    std: float = 1.0
    origin: float = 0.0
    knee: float | None = None

    @classmethod
    def fit(cls, values: NDArray[np.float64], scaling: Scaling = "auto") -> "Scale":
        """The scale for `values`, which are finite training values."""
        if scaling not in get_args(Scaling):
            raise RBFlowError(f"scaling must be 'auto', 'zscore' or 'none'; got {scaling!r}.")
        if scaling == "none" or len(values) == 0:
            return cls()
        if scaling == "zscore" or np.ptp(values) == 0:
            return cls(float(values.mean()), float(np.ptp(values) and values.std()) or 1.0)
        low, origin, high = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
        usual = (high - low) / 3.3  # a normal column's standard deviation
        if np.abs(values - origin).max() <= HEAVY_TAIL * usual:
            bent = cls()
        else:
            bent = cls(
                origin=origin,
                knee=usual or float(np.median(np.abs(values - origin)[values != origin])),
            )
        values = bent.apply(values)
        mean = float(values.mean())
        std = max(values.std(), np.abs(values - mean).max() / LARGEST_SCORE)
        return replace(bent, mean=mean, std=float(std) or 1.0)

    def apply(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.knee is not None:
            values = np.arcsinh((values - self.origin) / self.knee)
        return (values - self.mean) / self.std

    def invert(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        values = features * self.std + self.mean
        return values if self.knee is None else np.sinh(values) * self.knee + self.origin
