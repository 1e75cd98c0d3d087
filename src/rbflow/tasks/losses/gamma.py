"""2 (ln(mean / y) + y / mean - 1), under a log link. It suits amounts whose errors are shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.tasks.losses.tweedie import Tweedie


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = 2.0

    name = "gamma"
    boosting_objective = "gamma"
    domain = "above 0"

    @classmethod
    def allows(cls, y: NDArray[Any]) -> NDArray[np.bool_]:
        return y > 0
