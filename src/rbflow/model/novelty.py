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

from rbflow.nn.devices import to_tensor
from rbflow.nn.neighbours import neighbours

MAX_REFERENCES = 60_000  # beyond this, a random sample stands for the training rows
MAX_PROBES = 3000


@dataclass(frozen=True)
class Novelty:
    """Thresholds for distances to training rows and, for a model without those, to landmarks."""

    landmarks: NDArray[np.float32]
    row_threshold: float
    landmark_threshold: float
    false_alarm_rate: float
    reference_rows: NDArray[np.int64] | None

    @classmethod
    def fit(
        cls, x: Tensor, folds: NDArray[np.integer], landmarks: list[Tensor], rate: float
    ) -> "Novelty":
        """Measure each fold's rows against the other rows, and against its own `landmarks`."""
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
        row, landmark = (_threshold(torch.cat(found), rate) for found in (to_rows, to_landmarks))
        return cls(landmarks[-1].cpu().numpy(), row, landmark, float(rate), references)

    @property
    def threshold(self) -> float:
        return self.landmark_threshold if self.reference_rows is None else self.row_threshold

    def scores(self, x: Tensor, features: NDArray[np.float32] | None) -> NDArray[np.float64]:
        """`features` are the training rows, or None in a model without them."""
        if features is None or self.reference_rows is None:
            references = self.landmarks
        elif len(self.reference_rows) < len(features):
            references = features[self.reference_rows]
        else:
            references = features
        return neighbours(x, to_tensor(references))[0][:, 0].double().cpu().numpy()

    def without_rows(self) -> "Novelty":
        return replace(self, reference_rows=None)


def _threshold(distances: Tensor, rate: float) -> float:
    """The conformal quantile: a new ordinary row exceeds it with probability at most `rate`."""
    position = min(math.ceil((len(distances) + 1) * (1 - rate)), len(distances))
    return float(distances.sort().values[position - 1])
