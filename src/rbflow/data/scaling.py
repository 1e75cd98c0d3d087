"""How one numeric column becomes a feature, and back."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError

Scaling = Literal["auto", "zscore", "none"]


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
        return cls(float(values.mean()), float(values.std()) or 1.0)

    def apply(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.knee is not None:
            values = np.arcsinh((values - self.origin) / self.knee)
        return (values - self.mean) / self.std

    def invert(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        values = features * self.std + self.mean
        return values if self.knee is None else np.sinh(values) * self.knee + self.origin
