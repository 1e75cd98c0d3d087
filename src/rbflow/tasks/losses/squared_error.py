"""(output - z)^2, for the target's z-score z. Its minimum is the mean, so totals come out right."""

from typing import TYPE_CHECKING

from rbflow.tasks.losses.base import NumberLoss

if TYPE_CHECKING:
    from torch import Tensor


class SquaredError(NumberLoss):
    name = "squared_error"
    boosting_objective = "squared_error"
    usual = True

    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        return (outputs[:, 0] - self.link(y).to(outputs)).square()
