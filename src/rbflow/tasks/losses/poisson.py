"""2 (y ln(y / mean) - y + mean), under a log link. It suits counts, and gets totals right."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from rbflow.tasks.losses.tweedie import Tweedie

SKEWED = 0.5  # The skewness from which "auto" tries it.


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = 1.0

    name = "poisson"

    @classmethod
    def is_promising(cls, y: NDArray[Any]) -> bool:
        return bool(((y - y.mean()) ** 3).mean() > SKEWED * y.std() ** 3)
