"""The losses. A new one is a file here, and a line in `LOSSES`."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from rbflow.tasks.losses.base import Loss, NumberLoss
from rbflow.tasks.losses.cross_entropy import CrossEntropy
from rbflow.tasks.losses.one_sided import OneSidedSquaredError
from rbflow.tasks.losses.squared_error import SquaredError

# A task gets the first of its losses that takes the targets.
LOSSES: list[type[Loss]] = [
    CrossEntropy,
    OneSidedSquaredError,
    SquaredError,
]


def fit_loss(task: str, y: NDArray[Any]) -> Any:
    return next(loss.fit(y) for loss in LOSSES if loss.task == task and loss.takes(y))


def load_loss(stored: Mapping[str, Any]) -> Any:
    state = dict(stored)
    return {loss.name: loss for loss in LOSSES}[state.pop("name")](**state)


__all__ = ["LOSSES", "Loss", "NumberLoss", "fit_loss", "load_loss"]
