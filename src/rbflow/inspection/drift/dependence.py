"""How many rows are worth one independent row, where rows come in groups or follow in time.

That design effect is measured on the training rows, for each thing that is tested. A model without
them measures it on the new rows, and takes its training rows to have been like those.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.features import Matrix
from rbflow.data.uncertainty import Array, company, correlation
from rbflow.model.fitted import Model

BLOCKS = 256  # A longer series is summed into so many, which smooths over its short cycles.
FADED = 0.1  # The sum of two neighbouring autocorrelations at which the rest are left out.
# A slow swing leaves few degrees of freedom, but training's own spread limits how far it can go.
LEAST_FREEDOM = 8
SIGNALS = 16  # Of one test's, those that vary most.
WINDOWS = 10  # Training must be so many times as long as the new rows to show how windows vary.


class Effect(NamedTuple):
    """The design effects in training and now, and the degrees of freedom of their estimate."""

    before: float = 1.0
    now: float = 1.0
    freedom: float = np.inf


class Dependence:
    """Of independent rows. The effects are measured on the `features`."""

    def __init__(self, features: Matrix) -> None:
        self.features = features

    @staticmethod
    def of(
        model: Model, first: Matrix, keys: NDArray[Any] | None, sizes: tuple[int, int]
    ) -> "Dependence":
        """`first` holds the first new rows' features, and `keys` are `keys_of` all new rows."""
        examples, time = model.stored_examples, model.structure.time
        if keys is not None and model.structure.forward:
            if not examples:
                return Series(first, keys[: len(first)], keys, sizes, own=True)
            dated = examples.cells is not None and time in examples.cells
            times = examples.cells[time].to_numpy() if dated else np.arange(sizes[0])  # type: ignore[index]
            return Series(examples.features, times, keys if dated else np.arange(len(keys)), sizes)
        units = None if keys is None else pd.factorize(keys)[0]
        if examples and examples.groups is not None:
            trained = pd.factorize(examples.groups)[0]
            if (before := company(trained)) > 1:
                now = min(before, sizes[1]) if units is None else company(units)
                return Groups(examples.features, trained, before, now)
        if units is None:
            return Dependence(first[:0])
        now = company(units)
        return Groups(first, units[: len(first)], 1 if examples else now, now)

    def effect(self, signals: NDArray[Any]) -> Effect:
        """Of the means of some `signals` (rows, k), which are functions of the `features`."""
        spreads = signals.var(0) if len(signals) else np.zeros(0)
        some = [j for j in np.argsort(-spreads)[:SIGNALS] if spreads[j] > 0]
        if not some:
            return Effect()
        found = np.array([self._effect(signals[:, j].astype(np.float64)) for j in some])
        # The most persistent signals decide how large a sum of squares can get by chance.
        weights = spreads[some] * found[:, 0]
        before, now, inverse = weights @ np.c_[found[:, :2], 1 / found[:, 2]] / weights.sum()
        return Effect(before, now, 1 / inverse)

    def _effect(self, values: Array) -> Effect:
        raise NotImplementedError


class Groups(Dependence):
    """Kish's 1 + correlation (size - 1), with the size of the average row's group on each side."""

    def __init__(self, features: Matrix, units: NDArray[np.intp], *sizes: float) -> None:
        super().__init__(features)
        self.units, self.size, self.sizes = units, company(units), sizes

    def _effect(self, values: Array) -> Effect:
        alike = correlation(values, self.units)
        before, now = (1 + alike * (size - 1) for size in self.sizes)
        return Effect(before, now, max(len(values) / self.size - 1, 1))


class Series(Dependence):
    """The sum of the autocorrelations. New rows that lie further apart in time are less alike."""

    def __init__(
        self, features: Matrix, times: Any, new: Any, sizes: tuple[int, int], own: bool = False
    ) -> None:
        super().__init__(features[pd.Series(times).sort_values(kind="stable").index])
        self.sizes, self.density = sizes, 1.0 if own else _relative_density(times, new)
        self.least_freedom = 1 if own else LEAST_FREEDOM

    def _effect(self, values: Array) -> Effect:
        sums = np.r_[0, np.cumsum((values - values.mean()) / values.std())]
        effect, freedom = _long_run(sums)
        now, window = effect, max(round(self.sizes[1] / self.density), 1)
        if (windows := len(values) / window) >= WINDOWS:
            # Taking out the mean has hidden a part of the windows' variance.
            now = np.square(sums[window:] - sums[:-window]).mean() / window + effect / windows
            freedom = min(freedom, 1.5 * windows)
        before, now = np.clip([effect, 1 + (now - 1) * self.density], 1, self.sizes)
        return Effect(before, now, max(freedom, self.least_freedom))


def _long_run(sums: Array) -> tuple[float, float]:
    """The design effect and its degrees of freedom, from a standardized series' cumulative `sums`.

    Autocovariances are added in pairs until those have faded (after Geyer, 1992).
    """
    rows = len(sums) - 1
    blocks = np.diff(sums[np.linspace(0, rows, min(rows, BLOCKS) + 1).round().astype(int)])
    count = len(blocks)
    covariances = np.correlate(blocks, blocks, "full")[count - 1 :] / rows
    pairs = covariances[: count // 2 * 2].reshape(-1, 2).sum(1)
    kept = max(int(np.r_[pairs <= FADED * covariances[0], True].argmax()), 1)
    span = (4 * kept - 1) / count  # Of all lags. Taking out the mean has removed that share.
    return (2 * pairs[:kept].sum() - covariances[0]) / max(1 - span, 0.25), 1 / span


def _relative_density(before: NDArray[Any], now: NDArray[Any]) -> float:
    """Rows in a unit of time, now over before."""
    if before.dtype.kind not in "fiu":
        return 1.0
    before, now = before[~np.isnan(before)], now[~np.isnan(now)]
    if len(distinct := np.unique(before)) < 2 or not len(now):
        return 1.0
    step = np.ptp(distinct) / (len(distinct) - 1)
    # By the middle half, which a stray date cannot stretch.
    old, new = (
        len(times) / (min(2 * np.ptp(np.quantile(times, [0.25, 0.75])), np.ptp(times)) + step)
        for times in (before, now)
    )
    return float(new / old)
