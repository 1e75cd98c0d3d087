"""What to expect of rows that a random split does not test: later dates, and unseen values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.features import Encoder, Matrix
from rbflow.errors import setting
from rbflow.model.conformal import Intervals, Sets


@dataclass(frozen=True)
class Outlook:
    """For dates after the feature `latest` or, without that, for new values of the `column`.

    `scores` are of `count` training rows that were held out so, and `usual` of those held out at
    random. Both have "accuracy" or the loss's measure and, for a mean, "rmse" and "r2".
    """

    column: str
    latest: float | None
    count: int
    scores: dict[str, float]
    usual: dict[str, float]
    conformal: Sets | Intervals

    @property
    def facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "conformal"}

    def rows(self, encoder: Encoder, features: Matrix) -> NDArray[np.bool_]:
        own = features[:, encoder.groups[self.column]]
        if self.latest is not None:
            return own[:, 0] > self.latest
        column = next(c for c in getattr(encoder, "used", ()) if c.name == self.column)
        return column.is_new(own)

    @property
    def sentence(self) -> str:
        if self.latest is None:
            rows, key = f"values of {self.column!r} that the model has not seen", "group"
        else:
            rows, key = f"later dates in {self.column!r}", "time"
        return (
            f"For {rows}, expect {_worded(self.scores)}, against {_worded(self.usual)} otherwise. "
            f"Their {'sets' if isinstance(self.conformal, Sets) else 'intervals'} allow for that. "
            f"If most new rows are such, set {setting(f'prepare.{key}')} to {self.column!r}."
        )


def _worded(scores: dict[str, float]) -> str:
    if "accuracy" in scores:
        return f"an accuracy of {scores['accuracy']:.1%}"
    if "rmse" not in scores:
        return " and ".join(f"a {name} loss of {score:.3g}" for name, score in scores.items())
    rmse = f"{scores['rmse']:,.0f}" if scores["rmse"] >= 1000 else f"{scores['rmse']:.3g}"
    return f"an RMSE of {rmse} (R² {scores['r2']:.2f})"
