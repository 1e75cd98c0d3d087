"""How unlike the training data an input is: its distance to the nearest training row.

Distances are taken between the features themselves. The learned metric would not do: it is
trained to ignore whatever does not separate the known classes, which is where new inputs differ.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.neighbours import neighbours
from rbflow.nn.threads import threads_for

MAX_REFERENCES = 60_000  # beyond this, a random sample stands for the training rows
MAX_PROBES = 3000
BOUNDS_SHARE = 0.3
LEAST_MARGIN = 0.02  # Of a feature's range.


@dataclass(frozen=True)
class Novelty:
    """Thresholds for distances to training rows and, for a model without those, to landmarks."""

    landmarks: NDArray[np.float32]
    row_threshold: float
    landmark_threshold: float
    false_alarm_rate: float
    reference_rows: NDArray[np.int64] | None
    bounds: NDArray[np.float32] | None = None  # (2, d). A row with a feature beyond them is novel.
    heeds_cells: bool = False  # Whether blank rows and unseen categories are. From format 4.

    @classmethod
    def fit(
        cls,
        x: Tensor,
        folds: NDArray[np.integer],
        landmarks: list[Tensor],
        rate: float,
        bounded: bool = False,
    ) -> "Novelty":
        """Measure each fold's rows against the other rows, and against its own `landmarks`.

        If `bounded`, a part of the false alarms goes to rows beyond the features' training range.
        """
        rng = np.random.default_rng(0)
        references = np.sort(rng.permutation(len(x))[:MAX_REFERENCES])
        validated = folds.max() >= 0
        probes = rng.permutation(np.flatnonzero(folds >= 0) if validated else len(x))[:MAX_PROBES]
        to_rows, to_landmarks = [], []
        for fold in np.unique(folds[probes]):
            queries = x[probes[folds[probes] == fold]]
            others = references[folds[references] != fold] if validated else references
            # Without validation rows, each row is measured against all the others.
            to_rows.append(neighbours(queries, x[others], 1 if validated else 2)[0][:, -1])
            to_landmarks.append(neighbours(queries, landmarks[fold].to(x))[0][:, 0])
        bounds = _bounds(x, rate * BOUNDS_SHARE) if bounded else None
        own = rate * (1 - BOUNDS_SHARE) if bounded else rate
        row, landmark = (_threshold(torch.cat(found), own) for found in (to_rows, to_landmarks))
        return cls(
            landmarks[-1].cpu().numpy(), row, landmark, float(rate), references, bounds, True
        )

    @property
    def threshold(self) -> float:
        return self.landmark_threshold if self.reference_rows is None else self.row_threshold

    def scores(
        self, x: Tensor, features: NDArray[np.float32] | None, unfamiliar: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """`features` are the training rows, or None in a model without them.

        `unfamiliar` rows score at least 1 above the threshold.
        """
        if features is None or self.reference_rows is None:
            references = self.landmarks
        elif len(self.reference_rows) < len(features):
            references = features[self.reference_rows]
        else:
            references = features
        with threads_for(len(x) * references.size):
            distances = neighbours(x, to_tensor(references))[0][:, 0].double().cpu().numpy()
        if self.heeds_cells:
            distances[unfamiliar] = distances[unfamiliar].clip(min=self.threshold + 1)
        if self.bounds is None:
            return distances
        excess = _excess(x, *to_tensor(self.bounds, x.device)).cpu().numpy()
        beyond = np.nextafter(self.threshold * (1 + excess.astype(float)), np.inf)
        return np.where(excess > 0, np.maximum(distances, beyond), distances)

    def without_rows(self) -> "Novelty":
        return replace(self, reference_rows=None)


def _bounds(x: Tensor, rate: float) -> NDArray[np.float32]:
    """The features' ranges, widened until no more than `rate` of the rows would lie beyond the
    ranges of all the others. Only a feature's lowest and highest rows can."""
    (high, top), (low, bottom) = (x.topk(2, 0, largest=end) for end in (True, False))
    span = high[0] - low[0]
    gaps = torch.cat([high[0] - high[1], low[1] - low[0]]) / span.repeat(2).clamp(min=1e-30)
    excess = x.new_zeros(len(x)).scatter_reduce(0, torch.cat([top[0], bottom[0]]), gaps, "amax")
    margin = min(max(_threshold(excess, rate), LEAST_MARGIN), 0.25) * span
    return torch.stack([low[0] - margin, high[0] + margin]).cpu().numpy()


def _excess(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """How far each row's worst feature lies beyond its bounds, as a share of their span."""
    span = (high - low).clamp(min=1e-6)
    return map_blocks(lambda v: (torch.maximum(low - v, v - high) / span).amax(1), x, len(span))


def _threshold(distances: Tensor, rate: float) -> float:
    """The conformal quantile: a new ordinary row exceeds it with probability at most `rate`."""
    position = min(math.ceil((len(distances) + 1) * (1 - rate)), len(distances))
    return float(distances.sort().values[position - 1])
