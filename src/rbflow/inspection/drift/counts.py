"""What drift needs to know of the new inputs, gathered block by block."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.checks import InputChecks, TrainingStatistics
from rbflow.data.features import Matrix
from rbflow.data.units import keys_of
from rbflow.inspection.drift.calendar import Undated
from rbflow.inspection.drift.dependence import Dependence
from rbflow.model.fitted import Model
from rbflow.model.profile import Profile, amounts, histogram, nearest_counts
from rbflow.nn.threads import threads_for

FIRST_CELLS = 20_000_000  # Of the first rows' features, which are kept to see how alike rows are.
FAR = 0.1  # Of the training range's width, beyond either end.


class Counts(InputChecks):
    """What a `Profile` holds, and more, summed over blocks of inputs.

    `novel` and `undated_prototypes` are counted with all dates made the same.
    """

    def __init__(self, model: Model, profile: Profile) -> None:
        super().__init__(TrainingStatistics())
        self.model, self.profile, self.undated = model, profile, Undated(model)
        groups, found = model.encoder.groups, amounts(model.encoder)
        self.amounts = {(column.name, feature): j for j, (column, feature) in enumerate(found)}
        self.places = [groups[name].start + feature for name, feature in self.amounts]
        low, high = model.summary.feature_range[:, self.places, None]
        ends = np.where(profile.edges < 0, np.nextafter(low, -np.inf), high)
        self.edges = np.sort(np.where(np.isinf(profile.edges), ends, profile.edges))
        self.counts, self.totals = np.zeros_like(profile.counts), np.zeros_like(profile.totals)
        self.far = np.zeros((len(found), 2), np.int64)  # The values far below, and far above.
        self.prototypes, self.undated_prototypes = np.zeros((2, len(profile.prototypes)), np.int64)
        self.novel = 0
        self.first: list[Matrix] = []
        self.keys: list[NDArray[Any]] = []

    def read(self, X: Any) -> None:
        model, block = self.model, self.model.encoder.encode(X)
        if not len(features := block.features):
            return
        for (name, _), j in self.amounts.items():
            values = features[:, self.places[j]]
            known = values[~block.missing[name]] if name in block.missing else values
            self.counts[j] += histogram(known, self.edges[j])
            low, high = self.edges[j, [0, -1]]
            reach = FAR * (high - low)
            self.far[j] += np.sum(known < low - reach), np.sum(known > high + reach)
        self.totals += features[:, : len(self.totals)].sum(0, np.float64)
        room = max(FIRST_CELLS // features.shape[1] - self.rows, 0)
        if (keys := keys_of(model.structure, model.encoder, X, self.rows)) is not None:
            self.keys.append(keys)
            self.first.append(features[:room].copy())
        self.add(block)
        undated = replace(block, features=self.undated(features))
        with threads_for(features.size * len(self.prototypes)):
            self.prototypes += nearest_counts(model.network, features)
            if self.undated.places:
                self.undated_prototypes += nearest_counts(model.network, undated.features)
        self.novel += int((self.undated.model.novelty_of(undated) > model.detector.threshold).sum())

    @property
    def sizes(self) -> tuple[int, int]:
        """The rows of training, and those counted here."""
        return int(self.profile.prototypes.sum()), self.rows

    @cached_property
    def dependence(self) -> Dependence:
        """Once all blocks are read."""
        none = np.zeros((0, len(self.model.summary.mean_features)), np.float32)
        keys = np.concatenate(self.keys) if self.keys else None
        return Dependence.of(self.model, np.concatenate([none, *self.first]), keys, self.sizes)
