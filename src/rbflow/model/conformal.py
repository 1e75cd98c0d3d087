"""Prediction sets and intervals, from how wrong the held-out predictions were.

A new input's set holds every target that scores no worse than the ceil((n + 1) coverage)-th
lowest of the n held-out scores. These come from the networks of the validation folds, and not from
the final one, so the coverage is approximate (cross-conformal prediction; Vovk, 2015).
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Sets:
    """A score is -ln of the probability that a held-out row's own class was given."""

    scores: Array
    labels: NDArray[np.int64]

    def predict(
        self, probabilities: Array, coverage: float, classes: NDArray[Any], per_class: bool
    ) -> NDArray[np.bool_]:
        limits = [
            quantile(self.scores[self.labels == code], coverage, f" of class {label!r}")
            for code, label in enumerate(classes.tolist() if per_class else ())
        ] or [quantile(self.scores, coverage)]
        # The scores are in float32, and a row that ties with the limit belongs to the set.
        return probabilities >= np.exp(-np.array(limits)) - 1e-7


@dataclass(frozen=True)
class Noise:
    """The size of a row's error, as exp(weights . `terms`), within the `limits` of training."""

    knots: Array  # Quantiles of the held-out predictions.
    mean: Array
    spread: Array
    weights: Array  # The intercept comes last.
    limits: Array

    def terms(self, features: Array, predicted: Array) -> Array:
        """The features' z-scores, and a tent around each knot."""
        tents = [np.interp(predicted, self.knots, peak) for peak in np.eye(len(self.knots))]
        return np.column_stack([((features - self.mean) / self.spread).clip(-3, 3), *tents])

    def of_terms(self, terms: Array) -> Array:
        return np.exp((terms @ self.weights[:-1] + self.weights[-1]).clip(*self.limits))


@dataclass(frozen=True)
class Intervals(Noise):
    """`errors` are the held-out rows' targets less their predictions, over their noise, in order.

    A score is one of them over its side: the `sides` are how far an interval of score 1 reaches
    down, which is negative, and up. No interval reaches past the `ends`.
    """

    errors: Array
    scores: Array
    ends: Array
    sides: Array

    def predict(self, features: Array, predicted: Array, coverage: float) -> Array:
        return self._moved(features, predicted, list(quantile(self.scores, coverage) * self.sides))

    def quantile(self, features: Array, predicted: Array, level: float) -> Array:
        """The number that each target stays under, with the probability `level`."""
        step = float(np.median(self.errors))
        if level != 0.5:
            quantile(self.scores, abs(2 * level - 1))  # It refuses what too few rows cannot show.
            place = math.ceil(round((len(self.errors) + 2) * max(level, 1 - level), 9)) - 1
            step = self.errors[place - 1 if level > 0.5 else -place]
        return self._moved(features, predicted, [step])[:, 0]

    def _moved(self, features: Array, predicted: Array, steps: list[float]) -> Array:
        size, center = 1 + 2**22 // features.shape[1], predicted[:, None]
        blocks = (slice(start, start + size) for start in range(0, max(len(features), 1), size))
        noise = [self.of_terms(self.terms(features[rows], predicted[rows])) for rows in blocks]
        moved = center + np.outer(np.concatenate(noise), steps)
        return moved.clip(center.clip(max=self.ends[0]), center.clip(min=self.ends[1]))


def quantile(scores: Array, coverage: float, whose: str = "") -> float:
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise RBFlowError(f"coverage must be between 0 and 1, such as 0.9; got {coverage!r}.")
    count = len(scores)
    place = max(math.ceil(round((count + 1) * coverage, 9)), 1)
    if place > count:
        needed = math.ceil(round(coverage / (1 - coverage), 9))
        most = math.floor(1000 * count / (count + 1)) / 1000
        lower = f"Ask for at most {most:g}, or train" if count else "Train"
        raise RBFlowError(
            f"A coverage of {coverage:g} needs {needed:,} held-out examples{whose}, and this model "
            f"has {count:,}. {lower} on more examples."
        )
    return float(np.partition(scores, place - 1)[place - 1])
