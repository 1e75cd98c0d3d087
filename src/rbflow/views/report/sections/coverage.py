"""How often the prediction sets or intervals held the test rows' targets."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rbflow.data.uncertainty import Units, share_interval
from rbflow.errors import RBFlowError
from rbflow.inspection.groups.intervals import among
from rbflow.views.report.results import Results

LEVELS = (0.8, 0.9, 0.95)
_ROWS_IN_A_FIFTH = 20


class Coverage(NamedTuple):
    asked: float
    covered: float
    size: float  # The mean width of an interval, or number of classes in a set.
    low: float  # The 95% interval of `covered`.
    high: float

    @classmethod
    def of(cls, asked: float, covered: np.ndarray, sizes: np.ndarray, units: Units) -> "Coverage":
        ends = share_interval(covered, units)
        return cls(asked, float(covered.mean()), float(sizes.mean()), *ends)


def set_coverage(results: Results) -> list[Coverage]:
    """A level that the held-out rows are too few for is left out."""
    y, features = results.y[results.sample], results.features[results.sample]
    found, known = [], np.flatnonzero(y < len(results.model.classes))
    for level in LEVELS:
        with suppress(RBFlowError):
            sets = results.model.sets(features, level, outputs=results.outputs)
            covered = np.zeros(len(y), bool)
            covered[known] = sets[known, y[known]]
            units = among(results.units, results.sample)
            found.append(Coverage.of(level, covered, sets.sum(1), units))
    return found


def interval_coverage(results: Results) -> tuple[list[Coverage], list[tuple]]:
    """At each level, and at 90% within each fifth of the predictions, with its two ends."""
    y, features = results.y[results.sample], results.features[results.sample]
    predicted = results.predictions["rbf"][results.sample]
    found, fifths, units = [], [], among(results.units, results.sample)
    for level in LEVELS:
        with suppress(RBFlowError):
            low, high = results.model.intervals(features, level, results.outputs).T
            covered, widths = (low <= y) & (y <= high), high - low
            found.append(Coverage.of(level, covered, widths, units))
            if level == 0.9 and len(y) >= 5 * _ROWS_IN_A_FIFTH:
                for rows in np.array_split(np.argsort(predicted), 5):
                    own = Coverage.of(level, covered[rows], widths[rows], among(units, rows))
                    fifths.append((predicted[rows[0]], predicted[rows[-1]], own))
    return found, fifths
