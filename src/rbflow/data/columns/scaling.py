"""How one numeric column becomes a feature, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError

Scaling = Literal["auto", "zscore", "none"]

HEAVY_TAIL = 8  # usual spreads from the median, past which "auto" bends a column with asinh
LARGEST_SCORE = 5  # or a column that is nearly constant would outweigh the rest when it is not
FAR_STEP = 2  # standard deviations from the other values to a far one, and on to the next


@dataclass(frozen=True)
class Scale:
    """feature = (t - mean) / std, where t = asinh((x - origin) / knee), or x without a knee.

    asinh is linear within the knee and logarithmic beyond it, so that a few huge values do not
    squeeze all the others onto one point. Where far values recur, the line through the `knots`
    then draws them in. Each lies apart and in its order, which suits a code such as -9999 as well
    as a real price of 9999.
    """

    mean: float = 0.0
    std: float = 1.0
    origin: float = 0.0
    knee: float | None = None
    knots: Sequence[Sequence[float]] = ()  # Pairs of a score and its feature.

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

    def drawing_in(self, far: Sequence[float], others: NDArray[np.float64]) -> "Scale":
        """With the `far` values, which are in order, at equal steps beyond the `others`."""
        scores, (low, high) = self.apply(np.array(far)), self.apply(np.sort(others)[[0, -1]])
        below, above = scores[scores < low], scores[scores > high]
        features = [
            *(low - FAR_STEP * np.arange(len(below), -1, -1)),
            *(high + FAR_STEP * np.arange(len(above) + 1)),
        ]
        return replace(self, knots=np.c_[[*below, low, high, *above], features].tolist())

    def apply(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.knee is not None:
            values = np.arcsinh((values - self.origin) / self.knee)
        scores = (values - self.mean) / self.std
        return _along(scores, *np.transpose(self.knots)) if self.knots else scores

    def invert(self, features: NDArray[np.float64]) -> NDArray[np.float64]:
        scores = _along(features, *np.transpose(self.knots)[::-1]) if self.knots else features
        values = scores * self.std + self.mean
        return values if self.knee is None else np.sinh(values) * self.knee + self.origin


def _along(values: NDArray[np.float64], x: NDArray, y: NDArray) -> NDArray[np.float64]:
    """`np.interp`, with the outer segments extended."""
    at = np.searchsorted(x[1:-1], values, "right")
    return y[at] + (values - x[at]) * (np.diff(y) / np.diff(x))[at]
