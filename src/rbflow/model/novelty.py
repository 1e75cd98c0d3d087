"""How unlike the training data an input is: its distance to the nearest training row.

Distances are taken between the features themselves. A learned metric alone would not do: it
ignores whatever does not separate the known classes, which is where new inputs differ. But a new
class of images that is like the known ones lies between them, where that metric is the sharper. So
for a classifier of embeddings,

    novelty = (distance to a row + distance to a landmark) / 2 + (Fisher distance to a landmark) / 4
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from rbflow.data.features import Roles
from rbflow.errors import setting
from rbflow.findings import report
from rbflow.model.privacy import blurred, distinct_rows
from rbflow.nn.blocks import map_blocks
from rbflow.nn.devices import to_tensor
from rbflow.nn.layered.discriminant import discriminant_projection, middle_of_classes
from rbflow.nn.modes import seeded
from rbflow.nn.neighbours import neighbours
from rbflow.nn.threads import threads_for

MAX_REFERENCES = 60_000  # beyond this, a random sample stands for the training rows
MAX_PROBES = 3000  # The rows that set a threshold, unless it takes more for ALARMS to exceed it.
ALARMS = 20
BOUNDS_SHARE = 0.3
LEAST_MARGIN, USUAL_MARGIN = 0.02, 0.25  # Of a feature's range. Only the rate can ask for more.
FISHER_WEIGHT = 0.25
FISHER_ROWS = 10_000  # Enough for a covariance.
FISHER_FEATURES = range(16, 4097)  # Fewer give no useful angle, and more too large a covariance.


@dataclass(frozen=True)
class Novelty:
    """Thresholds for distances to training rows and, for a model without those, to landmarks."""

    landmarks: NDArray[np.float32]
    row_threshold: float
    landmark_threshold: float
    false_alarm_rate: float
    reference_rows: NDArray[np.int64] | None
    bounds: NDArray[np.float32] | None = None  # (2, d). A row with a feature beyond them is novel.
    heeds_cells: bool = True  # Whether blank rows and unseen categories are.
    fisher: NDArray[np.float32] | None = None  # (d, 1 + k): an origin, then Fisher's projection.
    limits: NDArray[np.float32] | None = None  # (2, d). Features are held within them first.

    @classmethod
    def fit(
        cls,
        x: Tensor,
        folds: NDArray[np.integer],
        landmarks: list[Tensor],
        rate: float,
        bounded: bool = False,
        classes: Tensor | None = None,
        roles: Roles | None = None,
    ) -> "Novelty":
        """Measure each fold's rows against the other rows, and against its own `landmarks`.

        If `bounded`, a part of the false alarms goes to rows beyond the features' training range.
        With the rows' `classes`, and folds to measure it on, the score takes in Fisher's metric.
        """
        rng, limits = np.random.default_rng(0), _limits(x, roles or Roles())
        x, landmarks = _held(x, limits), [_held(some, limits) for some in landmarks]
        references = np.sort(rng.permutation(len(x))[:MAX_REFERENCES])
        validated = folds.max() >= 0
        own = rate * (1 - BOUNDS_SHARE) if bounded else rate
        probes = rng.permutation(np.flatnonzero(folds >= 0) if validated else len(x))
        probes = probes[: max(MAX_PROBES, math.ceil(ALARMS / own))]
        if (len(probes) + 1) * own < 1:
            report(
                f"{setting('train.false_alarm_rate')} is {rate:g}, which takes "
                f"{math.ceil(1 / own) - 1:,} held-out examples to measure, and there are "
                f"{len(probes):,}. To keep that rate, only inputs far beyond all of them are "
                "flagged as novel. To flag nearer ones, raise the rate or give more examples."
            )
        classes = classes if validated and x.shape[1] in FISHER_FEATURES else None
        to_rows, to_landmarks, fisher = [], [], None
        for fold in np.unique(folds[probes]):
            queries = x[probes[folds[probes] == fold]]
            others = references[folds[references] != fold] if validated else references
            # Without validation rows, each row is measured against all the others.
            to_row = neighbours(queries, x[others], 1 if validated else 2)[0][:, -1]
            fisher = None if classes is None else _fisher(x, classes, others)
            to_landmark, learned = _to_landmarks(queries, landmarks[fold].to(x), fisher)
            to_rows.append(learned + (to_row if fisher is None else (to_row + to_landmark) / 2))
            shared = blurred(landmarks[fold], distinct_rows(x[others].cpu().numpy()).to(x))
            to_landmarks.append(torch.add(*_to_landmarks(queries, shared.to(x), fisher)))
        bounds = _bounds(x, rate * BOUNDS_SHARE) if bounded else None
        row, landmark = (_threshold(torch.cat(found), own) for found in (to_rows, to_landmarks))
        whole = None if classes is None else _fisher(x, classes, references).cpu().numpy()
        parts = float(rate), references, bounds, True, whole, limits
        return cls(landmarks[-1].cpu().numpy(), row, landmark, *parts)

    @property
    def threshold(self) -> float:
        return self.landmark_threshold if self.reference_rows is None else self.row_threshold

    @property
    def unfamiliar_score(self) -> float:
        """The least for a row that is novel by its cells. Among copies, the threshold is 0."""
        return max(2 * self.threshold, 1e-3)

    def scores(
        self, x: Tensor, features: NDArray[np.float32] | None, unfamiliar: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """`features` are the training rows, or None in a model without them."""
        if features is None or self.reference_rows is None:
            references = self.landmarks
        elif len(self.reference_rows) < len(features):
            references = features[self.reference_rows]
        else:
            references = features
        x = _held(x, self.limits)
        with threads_for(len(x) * references.size):
            found = neighbours(x, _held(to_tensor(references), self.limits))[0][:, 0].double()
            if self.fisher is not None:
                parts = (to_tensor(part, x.device) for part in (self.landmarks, self.fisher))
                to_landmark, learned = _to_landmarks(x.double(), *(p.double() for p in parts))
                found = learned + (found + to_landmark) / 2
        distances = found.cpu().numpy()
        if self.heeds_cells:
            distances[unfamiliar] = distances[unfamiliar].clip(min=self.unfamiliar_score)
        if self.bounds is None:
            return distances
        excess = _excess(x, *to_tensor(self.bounds, x.device)).cpu().numpy()
        beyond = np.nextafter(self.threshold * (1 + excess.astype(float)), np.inf)
        return np.where(excess > 0, np.maximum(distances, beyond), distances)

    def without_rows(self) -> "Novelty":
        return replace(self, reference_rows=None)


def _limits(x: Tensor, roles: Roles) -> NDArray[np.float32] | None:
    """Time passes, and an exposure only scales the answer, so neither makes a row novel."""
    if not ((fixed := [*roles.passing, *roles.exposures]) or roles.dates):
        return None
    limits = np.full((2, x.shape[1]), [[-np.inf], [np.inf]], np.float32)
    limits[1, list(roles.dates)] = x[:, list(roles.dates)].amax(0).cpu().numpy()
    limits[:, fixed] = 0
    return limits


def _held(x: Tensor, limits: NDArray[np.float32] | None) -> Tensor:
    return x if limits is None else x.clamp(*to_tensor(limits).to(x))


def fisher_directions(x: Tensor, fisher: Tensor) -> Tensor:
    return normalize((x - fisher[:, 0]) @ fisher[:, 1:])


def _to_landmarks(x: Tensor, landmarks: Tensor, fisher: Tensor | None) -> tuple[Tensor, Tensor]:
    """The distance to the nearest landmark, and the weighted one under Fisher's metric."""
    plain = neighbours(x, landmarks)[0][:, 0]
    if fisher is None:
        return plain, torch.zeros_like(plain)
    learned = neighbours(fisher_directions(x, fisher), fisher_directions(landmarks, fisher))[0]
    return plain, FISHER_WEIGHT * learned[:, 0]


def _fisher(x: Tensor, classes: Tensor, rows: NDArray[np.int64]) -> Tensor:
    """Of the network's own kind, but it must be there whichever recipe wins."""
    some = to_tensor(np.random.default_rng(0).permutation(rows)[:FISHER_ROWS], x.device)
    x, classes = x[some], classes[some]
    with seeded(0, x.device):
        size = min(x.shape[1], max(64, len(classes.unique()) + 16))
        projection = discriminant_projection(x, classes, size).nan_to_num(0, 0, 0)
    return torch.cat([middle_of_classes(x, classes)[:, None], projection], 1)


def _bounds(x: Tensor, rate: float) -> NDArray[np.float32]:
    """The features' ranges, widened until no more than `rate` of the rows would lie beyond the
    ranges of all the others. Only a feature's lowest and highest rows can."""
    (high, top), (low, bottom) = (x.topk(2, 0, largest=end) for end in (True, False))
    span = high[0] - low[0]
    steps = torch.cat([high[0] - high[1], low[1] - low[0]]) / span.repeat(2).clamp(min=1e-30)
    excess = x.new_zeros(len(x)).scatter_reduce(0, torch.cat([top[0], bottom[0]]), steps, "amax")
    needed = float(excess.kthvalue(max(int(len(x) * (1 - rate)), 1)).values)
    if len(x) * rate < BOUNDS_SHARE:  # Too few rows for the whole rate, of which this is a share.
        needed = _threshold(excess, rate)
    margin = max(min(max(_quantile(excess, rate), LEAST_MARGIN), USUAL_MARGIN), needed) * span
    margin = torch.where(span > 0, margin, USUAL_MARGIN)  # As for a flag that training never set.
    return torch.stack([low[0] - margin, high[0] + margin]).cpu().numpy()


def _excess(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """How far each row's worst feature lies beyond its bounds, as a share of their span."""
    span = (high - low).clamp(min=1e-6)
    return map_blocks(lambda v: (torch.maximum(low - v, v - high) / span).amax(1), x, len(span))


def _quantile(values: Tensor, rate: float) -> float:
    """The conformal quantile, or the highest value if there are too few for that."""
    position = min(math.ceil((len(values) + 1) * (1 - rate)), len(values))
    return float(values.kthvalue(position).values)


def _threshold(distances: Tensor, rate: float) -> float:
    """A new ordinary row exceeds it with probability at most `rate`.

    It would exceed the farthest of n `distances` once in n + 1 times. For a lower rate, their range
    is stretched in proportion, which is enough for any tail that falls as fast as 1 / distance.
    """
    stretch = max(1 / ((len(distances) + 1) * rate) - 1, 0)
    return _quantile(distances, rate) + stretch * (float(distances.max() - distances.min()) or 1.0)
