"""-ln softmax(outputs)[y], for classes."""

from typing import TYPE_CHECKING

from rbflow.tasks.losses.base import Loss

if TYPE_CHECKING:
    from torch import Tensor


class CrossEntropy(Loss):
    name = "cross_entropy"
    task = "classification"
    boosting_objective = "log_loss"
    usual = True

    def __call__(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """`y` may also hold probabilities, as in distillation."""
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, y, reduction="none")

    def inverse_link(self, outputs: "Tensor") -> "Tensor":
        return outputs.softmax(1)
