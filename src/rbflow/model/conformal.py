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
    """A score is a held-out row's absolute error, over its noise."""

    scores: Array

    def predict(self, features: Array, predicted: Array, coverage: float, signed: bool) -> Array:
        """Unless the target is `signed`, an interval stops at zero."""
        limit, step = quantile(self.scores, coverage), 1 + 2**22 // features.shape[1]
        blocks = (slice(start, start + step) for start in range(0, max(len(features), 1), step))
        noise = [self.of_terms(self.terms(features[rows], predicted[rows])) for rows in blocks]
        half = limit * np.concatenate(noise)
        least = -np.inf if signed else predicted.clip(max=0)
        return np.column_stack([np.maximum(predicted - half, least), predicted + half])


CONFORMAL: dict[str, type[Sets] | type[Intervals]] = {
    "classification": Sets,
    "regression": Intervals,
}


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
