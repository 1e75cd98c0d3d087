"""The losses. A new one is a file here, and a line in `LOSSES`."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from rbflow.tasks.losses.base import Loss, NumberLoss
from rbflow.tasks.losses.cross_entropy import CrossEntropy
from rbflow.tasks.losses.gamma import Gamma
from rbflow.tasks.losses.one_sided import OneSidedSquaredError
from rbflow.tasks.losses.poisson import Poisson
from rbflow.tasks.losses.quantile import Quantile
from rbflow.tasks.losses.squared_error import SquaredError
from rbflow.tasks.losses.tweedie import Tweedie

# A task starts with the first of its usual losses that takes the targets.
LOSSES: list[type[Loss]] = [
    CrossEntropy,
    OneSidedSquaredError,
    SquaredError,
    Poisson,
    Gamma,
    Tweedie,
    Quantile,
]


def fit_loss(task: str, y: NDArray[Any]) -> Any:
    return next(one.fit(y) for one in LOSSES if one.task == task and one.usual and one.takes(y))


def load_loss(stored: Mapping[str, Any]) -> Any:
    state = dict(stored)
    return {loss.name: loss for loss in LOSSES}[state.pop("name")](**state)


__all__ = ["LOSSES", "Loss", "NumberLoss", "fit_loss", "load_loss"]
